// The order in which the CPU multiplies quantised weights.
//
// Each four lanes of a vector have one block, and each lane the columns of one word of its codes. A *chain*
// takes these in 8 steps, or two chains in 4 steps each if a group is half a block. It sums code *
// activation, starting from -centre * the sum of its activations, and is then scaled once. So a weight costs
// a mask, a conversion and a multiply-add. A code stays in its byte of the word, and its activation is
// divided by that byte's power of 256.
//
// A weight is scale * (code - centre) + bias. Layouts whose zero is not the centre, or that have offsets,
// also add the product of the biases with the sums of each group's activations.
#ifndef TYCHO_BACKEND_CPU_GEMM_QUANTIZED_CHAINS_H
#define TYCHO_BACKEND_CPU_GEMM_QUANTIZED_CHAINS_H

#include "backend/cpu/simd/levels.h"

enum { BLOCK_STEPS = 8, VECTOR_BLOCKS = FLOATS_LANES / 4 };

// The lanes of one block.
typedef uint32_t FourWords __attribute__((vector_size(16)));
typedef float FourFloats __attribute__((vector_size(16)));

PORTABLE int chains_per_block(QuantizedLayout layout) {
  return layout.group == QUANTIZED_BLOCK / 2 ? 2 : 1;
}

PORTABLE int centre_of(QuantizedLayout layout) {
  return layout.float8 ? 0 : 1 << (layout.bits - 1);
}

PORTABLE bool has_biases(QuantizedLayout layout) {
  return layout.has_offsets || layout.has_zeros || layout.zero != centre_of(layout);
}

// A row of activations has, for each chain, the start of its sum and then a vector for each step. The sums of
// its groups follow. This is the number of floats before a block whose lanes come first, or before those
// sums.
PORTABLE int64_t chain_floats(int chains, int64_t blocks) {
  return (blocks + VECTOR_BLOCKS - 1) / VECTOR_BLOCKS * (BLOCK_STEPS + chains) * FLOATS_LANES;
}

// A lane's codes are the bytes of two words: the even and the odd nibbles, or the two halves of an 8-bit
// block.
typedef struct Step {
  int word, byte;
  int column;  // in the first lane of a block; each further lane has 2 more
} Step;

PORTABLE Step step_of(int kind, int chains, int step) {
  if (kind >= 8) return (Step){step / 4, step % 4, 8 * (step / 2) + step % 2};
  int word = chains == 1 ? step / 4 : step % 2, byte = chains == 1 ? step % 4 : step / 4 + (step & 2);
  int nibble = 2 * byte + word;
  return (Step){word, byte, 8 * (nibble % 4) + nibble / 4};
}

// What a step's activations are multiplied by.
PORTABLE float step_factor(int kind, Step step) {
  bool is_shifted = kind == E4M3_CODES || (kind == 8 && step.byte == 3);
  return is_shifted ? 1 : 1 / (float)(1 << 8 * step.byte);
}

// The blocks of a vector, of which `count` or all are in the row. The others get any finite codes, and meet
// zeros.
typedef struct Blocks {
  const char *codes, *high;
  int64_t count;
} Blocks;

// Lane i gets word `picks[i]`.
PORTABLE FloatsBits pick_words(const void *words, int count, FloatsBits picks) {
#if defined(TYCHO_SIMD_AVX512)
  __m512i all = count <= 4 ? _mm512_castsi128_si512(_mm_loadu_si128(words))
                           : _mm512_castsi256_si512(_mm256_loadu_si256(words));
  return (FloatsBits)_mm512_permutexvar_epi32((__m512i)picks, all);
#elif defined(TYCHO_SIMD_AVX2)
  __m128i all = count <= 2 ? _mm_loadl_epi64(words) : _mm_loadu_si128(words);
  return (FloatsBits)_mm256_permutevar8x32_epi32(_mm256_castsi128_si256(all), (__m256i)picks);
#else
  uint32_t all[2];
  memcpy(all, words, (size_t)count * sizeof *all);
  return (FloatsBits){all[picks[0]], all[picks[1]], all[picks[2]], all[picks[3]]};
#endif
}

// A further plane of at least 16 bytes follows the codes and the high bits, so that much may be read past
// them.
PORTABLE FloatsBits load_nibbles(Blocks blocks) {
#ifdef TYCHO_SIMD_AVX512
  return (FloatsBits)_mm512_maskz_loadu_epi32(
      (__mmask16)(blocks.count < 4 ? (1 << 4 * blocks.count) - 1 : -1), blocks.codes);
#else
  return (FloatsBits)floats_load(blocks.codes);
#endif
}

// One half of each block of 8-bit codes.
PORTABLE FloatsBits load_bytes(Blocks blocks, int64_t half) {
  FourWords own[VECTOR_BLOCKS];
  UNROLLED for (int64_t i = 0; i < VECTOR_BLOCKS; i++) memcpy(
      &own[i], blocks.codes + (i && i < blocks.count ? i : 0) * QUANTIZED_BLOCK + half * 16, sizeof *own);
#if defined(TYCHO_SIMD_AVX512)
  __m512i all = _mm512_inserti32x4(_mm512_castsi128_si512((__m128i)own[0]), (__m128i)own[1], 1);
  return (FloatsBits)_mm512_inserti32x4(_mm512_inserti32x4(all, (__m128i)own[2], 2), (__m128i)own[3], 3);
#elif defined(TYCHO_SIMD_AVX2)
  return (FloatsBits)_mm256_set_m128i((__m128i)own[1], (__m128i)own[0]);
#else
  return own[0];
#endif
}

// One of a lane's two words. With 4 bits, its bytes have another code in their high halves.
PORTABLE FloatsBits code_word(int kind, Blocks blocks, int word) {
  if (kind >= 8) return load_bytes(blocks, word);
  FloatsBits low = load_nibbles(blocks) >> 4 * word, lane = columns_of(0);
  if (kind == 4) return low;
  FloatsBits high = kind == 5 ? pick_words(blocks.high, VECTOR_BLOCKS, lane / 4) >> lane % 4
                              : pick_words(blocks.high, 2 * VECTOR_BLOCKS, lane / 2) >> 2 * (lane % 2);
  return (low & 0x0F0F0F0F) | (high << 4 * (1 - word) & (kind == 5 ? 0x10101010U : 0x30303030U));
}

PORTABLE Floats step_levels(int kind, FloatsBits word, int byte) {
  if (kind == E4M3_CODES) return e4m3_levels(word << 8 * (3 - byte));
  FloatsBits code = kind == 8 && byte == 3 ? word >> 24 : word & (kind == 4 ? 0xFU : 0xFFU) << 8 * byte;
  return __builtin_convertvector((FloatsMask)code, Floats);
}

// Calls a PORTABLE function with the kind and the number of chains as constant first arguments.
#define WITH_CHAINS(kind, chains, function, ...)                  \
  ((chains) == 1 ? WITH_CODE_KIND(kind, function, 1, __VA_ARGS__) \
                 : WITH_CODE_KIND(kind, function, 2, __VA_ARGS__))

#endif
