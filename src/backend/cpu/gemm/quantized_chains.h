// The order in which the CPU multiplies quantised weights.
//
// A *chain* is what one lane sums of one group: code * activation, starting from -centre * the sum of its
// activations. It is then scaled once, so a weight costs only a mask, a conversion and a multiply-add. A code
// stays in its byte of a word, and its activation is divided by that byte's power of 256. A *unit* is the
// blocks that fill the lanes.
//
//   steps  a lane has                           where
//   16     two of the four words of a block     as long as whole units remain
//   8      one word                             for the rest of a row
//   4      half a word, and then the other      if a group is half a block
//
// A weight is scale * (code - centre) + bias. Layouts whose zero is not the centre, or that have offsets,
// also add the product of the biases with the sums of each group's activations.
#ifndef TYCHO_BACKEND_CPU_GEMM_QUANTIZED_CHAINS_H
#define TYCHO_BACKEND_CPU_GEMM_QUANTIZED_CHAINS_H

#include "backend/cpu/simd/levels.h"

enum { LONG_CHAIN = 16, WORD_CHAIN = 8, HALF_CHAIN = 4, VECTOR_BLOCKS = FLOATS_LANES / 4, CACHE_LINE = 64 };

// For a loop that would spill registers, or take long to compile, if it were unrolled.
#define ROLLED _Pragma("GCC unroll 1")

// The lanes of one block.
typedef uint32_t FourWords __attribute__((vector_size(16)));
typedef float FourFloats __attribute__((vector_size(16)));

PORTABLE int groups_per_block(QuantizedLayout layout) {
  return layout.group == QUANTIZED_BLOCK / 2 ? 2 : 1;
}

PORTABLE int centre_of(QuantizedLayout layout) {
  return layout.float8 ? 0 : 1 << (layout.bits - 1);
}

PORTABLE bool has_biases(QuantizedLayout layout) {
  return layout.has_offsets || layout.has_zeros || layout.zero != centre_of(layout);
}

PORTABLE int unit_blocks(int steps) {
  return (steps == LONG_CHAIN ? 2 : 1) * VECTOR_BLOCKS;
}

PORTABLE int chain_words(int steps) {
  return steps == LONG_CHAIN ? 2 : 1;
}

PORTABLE int unit_chains(int steps) {
  return steps == HALF_CHAIN ? 2 : 1;
}

// Some blocks from the start of a span on: those in long chains, and the steps of the others.
typedef struct Chains {
  int64_t long_blocks;
  int other_steps;
  int64_t long_vectors, vectors;  // each chain has one for each step, and one more
} Chains;

PORTABLE Chains chains_in(QuantizedLayout layout, int64_t blocks) {
  int groups = groups_per_block(layout);
  int64_t units = groups == 1 ? blocks / unit_blocks(LONG_CHAIN) : 0, taken = units * unit_blocks(LONG_CHAIN);
  int64_t vectors = units * (LONG_CHAIN + 1), others = (blocks - taken + VECTOR_BLOCKS - 1) / VECTOR_BLOCKS;
  return (Chains){taken, groups == 1 ? WORD_CHAIN : HALF_CHAIN, vectors,
                  vectors + others * (WORD_CHAIN + groups)};
}

// A word's 8 columns are the bytes of two registers: its even and odd nibbles, or its part of each half of an
// 8-bit block. A long chain takes an even word, and then the odd one after it.
typedef struct Step {
  int parity, source, byte;
  int column;  // for the first word of a block; each further word has 2 more
} Step;

// `own` counts through a word.
PORTABLE Step step_of(int kind, int steps, int parity, int own) {
  if (kind >= 8) return (Step){parity, own / 4, own % 4, 8 * (own / 2) + own % 2};
  int source = steps == HALF_CHAIN ? own % 2 : own / 4,
      byte = steps == HALF_CHAIN ? own / 4 + (own & 2) : own % 4;
  int nibble = 2 * byte + source;
  return (Step){parity, source, byte, 8 * (nibble % 4) + nibble / 4};
}

PORTABLE Floats load_up_to(const char *data, tycho_dtype dtype, int64_t count) {
  return count >= FLOATS_LANES ? floats_load_as(data, dtype) : floats_load_some_as(data, dtype, count);
}

// Within its unit.
PORTABLE FloatsBits block_of_lanes(int steps) {
  FloatsBits lane = columns_of(0);
  return steps == LONG_CHAIN ? lane / 4 + lane / 2 % 2 * VECTOR_BLOCKS : lane / 4;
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

// Lane i gets word `picks[i]`. For high bits it may read up to 16 bytes of the plane after them.
PORTABLE FloatsBits pick_words(const void *words, int count, FloatsBits picks) {
#if defined(TYCHO_SIMD_AVX512)
  __m512i all = count <= 4   ? _mm512_castsi128_si512(_mm_loadu_si128(words))
                : count <= 8 ? _mm512_castsi256_si512(_mm256_loadu_si256(words))
                             : _mm512_loadu_si512(words);
  return (FloatsBits)_mm512_permutexvar_epi32((__m512i)picks, all);
#elif defined(TYCHO_SIMD_AVX2)
  __m256i all = count <= 4
                    ? _mm256_castsi128_si256(count <= 2 ? _mm_loadl_epi64(words) : _mm_loadu_si128(words))
                    : _mm256_loadu_si256(words);
  return (FloatsBits)_mm256_permutevar8x32_epi32(all, (__m256i)picks);
#else
  uint32_t all[4];
  memcpy(all, words, (size_t)count * sizeof *all);
  return (FloatsBits){all[picks[0]], all[picks[1]], all[picks[2]], all[picks[3]]};
#endif
}

// 16 bytes of each of a vector's blocks, which are `size` bytes apart. Those from `count` on repeat the
// first.
PORTABLE FloatsBits load_blocks(const char *codes, int64_t size, int64_t count) {
  FourWords own[VECTOR_BLOCKS];
  UNROLLED for (int64_t i = 0; i < VECTOR_BLOCKS; i++)
      memcpy(&own[i], codes + (i && i < count ? i : 0) * size, sizeof *own);
#if defined(TYCHO_SIMD_AVX512)
  __m512i all = _mm512_inserti32x4(_mm512_castsi128_si512((__m128i)own[0]), (__m128i)own[1], 1);
  return (FloatsBits)_mm512_inserti32x4(_mm512_inserti32x4(all, (__m128i)own[2], 2), (__m128i)own[3], 3);
#elif defined(TYCHO_SIMD_AVX2)
  return (FloatsBits)_mm256_set_m128i((__m128i)own[1], (__m128i)own[0]);
#else
  return own[0];
#endif
}

// Each lane's word of the plane of codes. A further plane follows it, so a word past its end may be read.
PORTABLE FloatsBits load_words(int kind, int steps, Blocks blocks, Step step) {
  int64_t size = quantized_code_bytes(layout_of_kind(kind));
  const char *codes = blocks.codes + (kind >= 8 ? step.source * size / 2 : 0);
  if (steps != LONG_CHAIN) return load_blocks(codes, size, blocks.count);
  Floats both[2];
  UNROLLED for (int64_t i = 0; i < 2; i++) {
    const char *own = codes + i * VECTOR_BLOCKS * size + step.parity * (int64_t)sizeof(uint32_t);
    both[i] = kind >= 8 ? (Floats)load_blocks(own, size, VECTOR_BLOCKS) : floats_load(own);
  }
#ifdef X86
  return (FloatsBits)X86(shuffle_ps)(both[0], both[1], 0x88);
#else
  return (FloatsBits)__builtin_shufflevector(both[0], both[1], 0, 2, 4, 6);
#endif
}

// The register that has a step's codes. With 4 bits, its bytes have another code in their high halves.
PORTABLE FloatsBits step_source(int kind, int steps, Blocks blocks, Step step) {
  FloatsBits low = load_words(kind, steps, blocks, step), lane = columns_of(0), block = block_of_lanes(steps);
  if (kind >= 8) return low;
  low >>= 4 * step.source;
  if (kind == 4) return low;
  FloatsBits word = steps == LONG_CHAIN ? lane % 2 * 2 + (uint32_t)step.parity : lane % 4;
  FloatsBits high = kind == 5 ? pick_words(blocks.high, unit_blocks(steps), block) >> word
                              : pick_words(blocks.high, 2 * unit_blocks(steps),
                                           2 * block + (steps == LONG_CHAIN ? lane % 2 : word / 2)) >>
                                    2 * (word % 2);
  return (low & 0x0F0F0F0F) | (high << 4 * (1 - step.source) & (kind == 5 ? 0x10101010U : 0x30303030U));
}

PORTABLE Floats step_levels(int kind, FloatsBits word, int byte) {
  if (kind == E4M3_CODES) return e4m3_levels(word << 8 * (3 - byte));
  FloatsBits code = kind == 8 && byte == 3 ? word >> 24 : word & (kind == 4 ? 0xFU : 0xFFU) << 8 * byte;
  return __builtin_convertvector((FloatsMask)code, Floats);
}

#endif
