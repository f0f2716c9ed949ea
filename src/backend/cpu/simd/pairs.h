// Multiplying words of 32 bits that hold a pair of 16-bit numbers. One instruction then does twice as many
// multiplications as with floats. The words and the sums travel as Floats, whatever their bits stand for.
#ifndef TYCHO_BACKEND_CPU_SIMD_PAIRS_H
#define TYCHO_BACKEND_CPU_SIMD_PAIRS_H

#include "backend/cpu/simd/vectors.h"

typedef enum Arithmetic {
  ARITHMETIC_FLOATS,
  ARITHMETIC_BFLOAT16,  // needs SIMD_BF16, and flushes subnormals to zero
  ARITHMETIC_WIDENED,   // the same pairs, without either
  ARITHMETIC_INT16,     // into int32
  ARITHMETIC_VNNI,      // the same, with SIMD_VNNI
} Arithmetic;

// Whether the instruction set may have SIMD_BF16 and SIMD_VNNI.
enum { HAS_EXTENSIONS = VECTOR_BYTES == 64 };

typedef int16_t Shorts __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t UnsignedShorts __attribute__((vector_size(VECTOR_BYTES)));

// Unlike floats_splat, it keeps the bits of a signalling NaN.
PORTABLE Floats words_splat(const void *word) {
  uint32_t bits;
  memcpy(&bits, word, sizeof bits);
  return (Floats)((FloatsBits){0} + bits);
}

PORTABLE FloatsBits multiply_int16_pairs(Floats x, Floats y) {
#if defined(TYCHO_SIMD_AVX512)
  return (FloatsBits)_mm512_madd_epi16((__m512i)x, (__m512i)y);
#elif defined(TYCHO_SIMD_AVX2)
  return (FloatsBits)_mm256_madd_epi16((__m256i)x, (__m256i)y);
#elif defined(__x86_64__)
  return (FloatsBits)_mm_madd_epi16((__m128i)x, (__m128i)y);
#elif defined(__aarch64__)
  int16x8_t a = (int16x8_t)x, b = (int16x8_t)y;
  return (FloatsBits)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#else
  Shorts a = (Shorts)x, b = (Shorts)y;
  RETURN_BY_LANES(FloatsBits, (uint32_t)(a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1]));
#endif
}

// GCC would keep a sum both as floats and as integers, and run out of registers.
PORTABLE Floats add_int32(Floats sum, FloatsBits terms) {
#ifdef X86
  __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(terms));
  return sum;
#else
  return (Floats)((FloatsBits)sum + terms);
#endif
}

// The two extensions are written in assembly, so that the compiler may use them nowhere else.
PORTABLE Floats words_multiply_add(Arithmetic arithmetic, Floats x, Floats y, Floats sum) {
#ifdef TYCHO_SIMD_AVX512
  if (arithmetic == ARITHMETIC_BFLOAT16) __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
  if (arithmetic == ARITHMETIC_VNNI) __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
  if (arithmetic == ARITHMETIC_BFLOAT16 || arithmetic == ARITHMETIC_VNNI) return sum;
#endif
  if (arithmetic == ARITHMETIC_FLOATS) return floats_multiply_add(x, y, sum);
  if (arithmetic >= ARITHMETIC_INT16) return add_int32(sum, multiply_int16_pairs(x, y));
  sum = floats_multiply_add(floats_load_alternate(&x, true), floats_load_alternate(&y, true), sum);
  return floats_multiply_add(floats_load_alternate(&x, false), floats_load_alternate(&y, false), sum);
}

// Has set bits in each word with a bfloat16 that is not zero but below 2^-56. All others are multiples of
// 2^-63, so that no sum of their products is subnormal.
PORTABLE FloatsBits find_tiny_bfloat16(Floats words) {
  enum { LEAST = (127 - 56) << 7 };
  Shorts magnitudes = (Shorts)words & HALF_MAGNITUDE;
  return (FloatsBits)((magnitudes < LEAST) & magnitudes);
}

// Widens the even or the odd int8 of each word to a pair of int16.
PORTABLE Floats pairs_from_int8(Floats words, bool odd) {
  return (Floats)((Shorts)(odd ? (UnsignedShorts)words : (UnsignedShorts)words << 8) >> 8);
}

#endif
