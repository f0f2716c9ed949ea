// Rounding a group of weights to symmetric codes.
//
// With 8 bits the largest magnitude gets the largest code. With 4, the *extreme*, which is the weight of that
// magnitude, goes to the side of -8. A few steps around extreme / -8 are tried, each gets its least-squares
// scale, and the one with the least squared error wins. So the error is at most that of plain rounding.
//
// A group with a weight that is not finite gets a NaN for its scale.
#ifndef TYCHO_BACKEND_QUANTIZE_H
#define TYCHO_BACKEND_QUANTIZE_H

#include "backend/quantized_tasks.h"

// A GPU keeps an array in registers only if the loops over it are gone. GCC vectorises only a loop that is
// still there.
#ifdef __CUDACC__
#define GPU_UNROLLED WHOLE_BLOCK
#define CPU_VECTORISED
#else
#define GPU_UNROLLED
#define CPU_VECTORISED _Pragma("GCC unroll 1")
#endif

enum { SCALE_TRIALS = 8, INT4_LOWEST = -8, INT4_HIGHEST = 7, INT8_HIGHEST = 127, E4M3_HIGHEST = 448 };

#define FLOAT16_HIGHEST 65504.0F
#define BFLOAT16_HIGHEST 0x1.FEp127F

// Orders weights by magnitude, NaNs last, and then by sign.
PORTABLE uint32_t magnitude_rank(float weight) {
  uint32_t bits = (uint32_t)float_to_bits(weight);
  return bits << 1 | bits >> 31;
}

PORTABLE float weight_of_rank(uint32_t rank) {
  return float_from_bits((int32_t)(rank >> 1 | rank << 31));
}

PORTABLE uint32_t greatest_rank(uint32_t rank, const float weights[QUANTIZED_BLOCK]) {
  for (int i = 0; i < QUANTIZED_BLOCK; i++) {
    uint32_t other = magnitude_rank(weights[i]);
    rank = other > rank ? other : rank;
  }
  return rank;
}

// Adding this rounds to an integer, which is then in the low bits. They are clamped as integers, since
// compilers make a slow job of that for floats. A NaN gives one of the two ends.
#define WITHOUT_FRACTION 0x1.8p23F

PORTABLE float nearest_level(float value, int lowest, int highest) {
  int32_t bits = float_to_bits(value + WITHOUT_FRACTION), zero = float_to_bits(WITHOUT_FRACTION);
  bits = bits > zero + lowest ? bits : zero + lowest;
  bits = bits < zero + highest ? bits : zero + highest;
  return float_from_bits(bits) - WITHOUT_FRACTION;
}

// A product that is not fused with a later sum, so that a GPU chooses the scales that a CPU does.
PORTABLE float rounded_product(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

// For each trial, the sums of weight / extreme * level and of the squared levels.
typedef struct Trials {
  float products[SCALE_TRIALS], squares[SCALE_TRIALS];
} Trials;

PORTABLE void trials_add(Trials *trials, const float weights[QUANTIZED_BLOCK], float extreme) {
  const float level_of_extreme[SCALE_TRIALS] = {-8, -7, -7.35F, -7.7F, -8.3F, -8.6F, -9, -9.6F};
  float shares[QUANTIZED_BLOCK];
  GPU_UNROLLED for (int i = 0; i < QUANTIZED_BLOCK; i++) shares[i] = weights[i] / extreme;
  GPU_UNROLLED for (int i = 0; i < QUANTIZED_BLOCK; i++) {
    float share = shares[i];
    CPU_VECTORISED for (int t = 0; t < SCALE_TRIALS; t++) {
      float level = nearest_level(rounded_product(share, level_of_extreme[t]), INT4_LOWEST, INT4_HIGHEST);
      trials->products[t] += rounded_product(share, level);
      trials->squares[t] += level * level;
    }
  }
}

PORTABLE float best_trial(const Trials *trials) {
  float best = 0, best_gain = 0;
  for (int t = 0; t < SCALE_TRIALS; t++) {
    float scale = trials->products[t] / trials->squares[t], gain = scale * trials->products[t];
    best = gain > best_gain ? scale : best;
    best_gain = gain > best_gain ? gain : best_gain;
  }
  return best;
}

// Only 4 bits use the trials. The scale is kept so small that no level overflows the weights' dtype.
PORTABLE float ideal_scale(QuantizedLayout q, tycho_dtype dtype, const Trials *trials, float extreme) {
  if (extreme == 0) return 0;
  if (!(fabsf(extreme) < INFINITY)) return NAN;
  if (q.float8) return fabsf(extreme) / E4M3_HIGHEST;
  float scale = q.bits == 8 ? fabsf(extreme) / INT8_HIGHEST : best_trial(trials) * extreme;
  float most = (dtype == TYCHO_FLOAT16 ? FLOAT16_HIGHEST : BFLOAT16_HIGHEST) / (float)q.zero;
  return copysignf(fminf(fabsf(scale), most), scale);
}

// The bits of the stored scale. A subnormal one is so coarse that it is rounded away from 0, to clip no
// weight.
PORTABLE uint32_t encode_scale(tycho_dtype dtype, float ideal, float *stored) {
  if (dtype == TYCHO_FLOAT32) return (uint32_t)float_to_bits(*stored = ideal);
  int exponent_bits = dtype == TYCHO_FLOAT16 ? 5 : 8, mantissa_bits = 15 - exponent_bits;
  uint32_t code = minifloat_narrow(ideal, exponent_bits, mantissa_bits);
  bool is_subnormal = (code & 0x7FFF) >> mantissa_bits == 0;
  code += is_subnormal && fabsf(minifloat_widen(code, exponent_bits, mantissa_bits)) < fabsf(ideal);
  *stored = minifloat_widen(code, exponent_bits, mantissa_bits);
  return code;
}

PORTABLE uint32_t nearest_code(QuantizedLayout q, float weight, float scale) {
  float level = scale == 0 ? 0 : weight / scale;
  if (q.float8) return minifloat_narrow(level, 4, 3);
  return (uint32_t)((int)nearest_level(level, -q.zero, q.zero - 1) + q.zero);
}

// The blocks of each group but a short last one.
PORTABLE int blocks_of_group(QuantizedLayout q, int k) {
  return q.group ? q.group / QUANTIZED_BLOCK : quantized_blocks(k);
}

#endif
