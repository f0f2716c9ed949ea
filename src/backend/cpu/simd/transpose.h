// Transposing words of 32 bits as they are loaded. Loads cross the 128-bit lanes of a vector, so that all
// shuffles stay within them.
#ifndef TYCHO_BACKEND_CPU_SIMD_TRANSPOSE_H
#define TYCHO_BACKEND_CPU_SIMD_TRANSPOSE_H

#include "backend/cpu/simd/vectors.h"

enum { QUAD = 4 };  // the words in 128 bits

// Takes a quad from every `stride`th of the rows, that many bytes into it.
PORTABLE Floats load_quads(const char *const *rows, int64_t stride, int64_t offset) {
#define QUAD_OF(number) (const float *)(rows[(number)*stride] + offset)
#if defined(X86)
  __m256 low = _mm256_loadu2_m128(QUAD_OF(1), QUAD_OF(0));
#if defined(TYCHO_SIMD_AVX512)
  return _mm512_insertf32x8(_mm512_castps256_ps512(low), _mm256_loadu2_m128(QUAD_OF(3), QUAD_OF(2)), 1);
#else
  return low;
#endif
#else
  return floats_load(QUAD_OF(0));
#endif
#undef QUAD_OF
}

// Repeats one quad.
PORTABLE Floats splat_quad(const void *data) {
#if defined(TYCHO_SIMD_AVX512)
  return _mm512_broadcast_f32x4(_mm_loadu_ps(data));
#elif defined(TYCHO_SIMD_AVX2)
  return _mm256_set_m128(_mm_loadu_ps(data), _mm_loadu_ps(data));
#else
  return floats_load(data);
#endif
}

// Interleaves the first or the second half of each quad of `x` and `y`.
PORTABLE Floats interleave(Floats x, Floats y, bool second) {
#if defined(X86)
  return second ? X86(unpackhi_ps)(x, y) : X86(unpacklo_ps)(x, y);
#else
  return second ? (Floats){x[2], y[2], x[3], y[3]} : (Floats){x[0], y[0], x[1], y[1]};
#endif
}

// Lane j of words[i] becomes word i of rows[j], from `offset` bytes on.
PORTABLE void gather_transposed(Floats words[QUAD], const char *const *rows, int64_t offset) {
  Floats quads[QUAD];
  UNROLLED for (int j = 0; j < QUAD; j++) quads[j] = load_quads(rows + j, QUAD, offset);
  UNROLLED for (int i = 0; i < QUAD; i++) words[i] =
      interleave(interleave(quads[0], quads[2], i / 2), interleave(quads[1], quads[3], i / 2), i % 2);
}

// The same for rows that are `pitch` bytes apart.
PORTABLE void load_transposed(Floats words[QUAD], const char *data, int64_t pitch) {
  const char *rows[FLOATS_LANES];
  UNROLLED for (int j = 0; j < FLOATS_LANES; j++) rows[j] = data + j * pitch;
  gather_transposed(words, rows, 0);
}

// Each quad of the result is the first or the second four elements of a half type in that quad of `words`.
PORTABLE Floats floats_from_quads(Floats words, tycho_dtype dtype, bool second) {
  if (dtype == TYCHO_FLOAT32) return words;
#if defined(TYCHO_SIMD_AVX512)
  __m512i zeros = {0}, codes = (__m512i)words;
  __m512i places = {second, 2 + second, 4 + second, 6 + second};
  if (dtype == TYCHO_FLOAT16)
    return _mm512_cvtph_ps(_mm512_castsi512_si256(_mm512_permutexvar_epi64(places, codes)));
#elif defined(TYCHO_SIMD_AVX2)
  __m256i zeros = {0}, codes = (__m256i)words;
  if (dtype == TYCHO_FLOAT16) {
    __m256i moved = second ? _mm256_permute4x64_epi64(codes, 0x0D) : _mm256_permute4x64_epi64(codes, 0x08);
    return _mm256_cvtph_ps(_mm256_castsi256_si128(moved));
  }
#endif
#ifdef X86
  return (Floats)(second ? X86(unpackhi_epi16)(zeros, codes) : X86(unpacklo_epi16)(zeros, codes));
#else
  return floats_load_as((const char *)&words + (second ? VECTOR_BYTES / 2 : 0), dtype);
#endif
}

// The float32 in each word, or the first or second of its two elements of a half type.
PORTABLE Floats floats_from_words(Floats words, tycho_dtype dtype, bool second) {
  if (dtype == TYCHO_FLOAT32) return words;
  if (dtype == TYCHO_BFLOAT16) return floats_load_alternate(&words, second);
  Halves codes = halves_truncate(second ? (FloatsBits)words >> 16 : (FloatsBits)words & UINT16_MAX);
  return floats_load_as(&codes, dtype);
}

#endif
