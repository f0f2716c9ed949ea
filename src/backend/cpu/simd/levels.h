// The codes of a quantised block as vectors of floats, in the order of their columns. Like the products'
// kernels, this knows the order of bits in backend/quantized.h.
#ifndef TYCHO_BACKEND_CPU_SIMD_LEVELS_H
#define TYCHO_BACKEND_CPU_SIMD_LEVELS_H

#include "backend/cpu/simd/vectors.h"
#include "backend/quantized.h"

enum { BLOCK_VECTORS = QUANTIZED_BLOCK / FLOATS_LANES };

// A kind of code is its bits, or this.
enum { E4M3_CODES = 9 };

PORTABLE int code_kind(QuantizedLayout layout) {
  return layout.float8 ? E4M3_CODES : layout.bits;
}

PORTABLE QuantizedLayout layout_of_kind(int kind) {
  return (QuantizedLayout){.bits = kind == E4M3_CODES ? 8 : kind};
}

// Calls a PORTABLE function with the kind as a constant first argument.
#define WITH_CODE_KIND(kind, function, ...) \
  ((kind) == 4   ? function(4, __VA_ARGS__) \
   : (kind) == 5 ? function(5, __VA_ARGS__) \
   : (kind) == 6 ? function(6, __VA_ARGS__) \
   : (kind) == 8 ? function(8, __VA_ARGS__) \
                 : function(E4M3_CODES, __VA_ARGS__))

// Within their block.
PORTABLE FloatsBits columns_of(int vector) {
#if VECTOR_BYTES == 64
  FloatsBits lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#elif VECTOR_BYTES == 32
  FloatsBits lanes = {0, 1, 2, 3, 4, 5, 6, 7};
#else
  FloatsBits lanes = {0, 1, 2, 3};
#endif
  return lanes + (uint32_t)(vector * FLOATS_LANES);
}

// Of 4-bit codes, the 16 bits number c % 8 have column c in their nibble c / 8.
PORTABLE FloatsBits nibbles_of(const char *codes, int vector) {
  Halves halves;
#if VECTOR_BYTES == 64
  halves = (Halves)_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)codes));
  return halves_extend(halves) >> columns_of(vector) / 8 * 4;
#else
  memcpy(&halves, codes + (size_t)vector * sizeof halves % 16, sizeof halves);
  return halves_extend(halves) >> vector * FLOATS_LANES / 8 * 4;
#endif
}

// The high bits of each column, from bit 4 on. Other bits are set too.
PORTABLE FloatsBits high_bits_of(int bits, const char *high, int vector) {
  uint32_t words[2] = {0};
  memcpy(words, high, bits == 5 ? 4 : 8);
  FloatsBits columns = columns_of(vector), word = columns / 2 % 4, own = words[0] + (FloatsBits){0};
  if (bits == 6) own = (FloatsBits)floats_select(word < 2, (Floats)own, (Floats)(words[1] + (FloatsBits){0}));
  own >>= 16 * (columns % 2) + (bits == 5 ? word : 2 * (word % 2));
#if VECTOR_BYTES == 64
  return own << 4 >> columns / 8 * 4;
#else
  int nibble = vector * FLOATS_LANES / 8;
  return nibble ? own >> 4 * (nibble - 1) : own << 4;
#endif
}

// Each 8-bit code as byte `place` of its lane, whose other bytes are 0.
PORTABLE FloatsBits bytes_of(const char *codes, int vector, int place) {
  FloatsBits columns = columns_of(vector), byte = columns / 2 % 4 * 4 + columns / 8 % 2 * 2 + columns % 2;
  const char *half = codes + (int64_t)vector * FLOATS_LANES / 16 * 16;
#if defined(X86) || defined(__aarch64__)
  FloatsBits picks = byte << 8 * place | (0x80808080U & ~(0xFFU << 8 * place));
#endif
#if defined(TYCHO_SIMD_AVX512)
  return (FloatsBits)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)half)),
                                         (__m512i)picks);
#elif defined(TYCHO_SIMD_AVX2)
  return (FloatsBits)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)half)),
                                         (__m256i)picks);
#elif defined(__aarch64__)
  return (FloatsBits)vqtbl1q_u8(vld1q_u8((const uint8_t *)half), (uint8x16_t)picks);
#else
  RETURN_BY_LANES(FloatsBits, (uint32_t)(uint8_t)half[byte[i]] << 8 * place);
#endif
}

// E4M3's sign, exponent and mantissa in their places of a float32 are 2^-120 of its value.
PORTABLE Floats e4m3_levels(FloatsBits top_bytes) {
  FloatsBits bits = (FloatsBits)((FloatsMask)top_bytes >> 4) & 0x87F00000;
  FloatsBits is_nan = (FloatsBits)((top_bytes & 0x7F000000) == 0x7F000000);
  return (Floats)((FloatsBits)((Floats)bits * 0x1p120F) | is_nan);
}

// `bits` and `vector` must be constants.
PORTABLE FloatsBits block_codes(int bits, const char *codes, const char *high, int vector) {
  if (bits == 8) return bytes_of(codes, vector, 0);
  FloatsBits low = nibbles_of(codes, vector) & 15;
  return bits == 4 ? low : low | (high_bits_of(bits, high, vector) & (bits == 5 ? 0x10U : 0x30U));
}

// Integer codes, without their zero, or the values of E4M3.
PORTABLE Floats block_levels(int kind, const char *codes, const char *high, int vector) {
  if (kind == E4M3_CODES) return e4m3_levels(bytes_of(codes, vector, 3));
  return __builtin_convertvector((FloatsMask)block_codes(kind, codes, high, vector), Floats);
}

#endif
