// Counter-based random numbers: a value depends on its seed and position alone, so any thread can make it.
#ifndef TYCHO_BASE_RANDOM_H
#define TYCHO_BASE_RANDOM_H

#include <math.h>
#include <stdint.h>

#include "base/minifloat.h"

#define PHILOX_ROUNDS 10
#define PHILOX_MULTIPLIER_0 0xD2511F53U
#define PHILOX_MULTIPLIER_1 0xCD9E8D57U
#define PHILOX_KEY_STEP_0 0x9E3779B9U
#define PHILOX_KEY_STEP_1 0xBB67AE85U

typedef struct RandomWords {
  uint32_t words[4];
} RandomWords;

// nvcc follows a plain 64-bit product with an addition of zero.
PORTABLE uint64_t wide_product(uint32_t a, uint32_t b) {
#ifdef __CUDA_ARCH__
  uint64_t product;
  asm("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
  return product;
#else
  return (uint64_t)a * b;
#endif
}

// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011). Each `sequence` of
// a seed is independent of the others.
PORTABLE RandomWords random_words(uint64_t seed, uint64_t position, uint32_t sequence) {
  uint32_t c0 = (uint32_t)position, c1 = (uint32_t)(position >> 32), c2 = sequence, c3 = 0;
  uint32_t k0 = (uint32_t)seed, k1 = (uint32_t)(seed >> 32);
  for (int round = 0; round < PHILOX_ROUNDS; round++) {
    uint64_t p0 = wide_product(c0, PHILOX_MULTIPLIER_0), p1 = wide_product(c2, PHILOX_MULTIPLIER_1);
    c0 = (uint32_t)(p1 >> 32) ^ c1 ^ k0;
    c1 = (uint32_t)p1;
    c2 = (uint32_t)(p0 >> 32) ^ c3 ^ k1;
    c3 = (uint32_t)p0;
    k0 += PHILOX_KEY_STEP_0;
    k1 += PHILOX_KEY_STEP_1;
  }
  RandomWords result = {{c0, c1, c2, c3}};
  return result;
}

PORTABLE uint64_t join_words(uint32_t high, uint32_t low) {
  return (uint64_t)high << 32 | low;
}

typedef struct RandomBits {
  uint64_t first, second;
} RandomBits;

// Sequence 0, as two halves.
PORTABLE RandomBits random_bits(uint64_t seed, uint64_t position) {
  RandomWords r = random_words(seed, position, 0);
  RandomBits bits = {join_words(r.words[0], r.words[1]), join_words(r.words[2], r.words[3])};
  return bits;
}

// Uniform in (0, 1].
PORTABLE double random_unit(uint64_t bits) {
  return (double)((bits >> 11) + 1) * 0x1p-53;
}

// Standard normal, by the Box-Muller transform.
PORTABLE double random_normal(RandomBits bits) {
  return sqrt(-2 * log(random_unit(bits.first))) * cos(6.283185307179586 * random_unit(bits.second));
}

// Uniform in [1, 2), without a conversion from an integer.
PORTABLE double random_mantissa(uint64_t bits) {
  return double_from_bits(bits >> 12 | double_to_bits(1.0));
}

#ifdef __CUDA_ARCH__
// These two refine the hardware's estimate in one step of third order. The library's versions branch for
// extreme operands, which keeps the compiler from interleaving several values.
PORTABLE double plain_quotient(double a, double b) {
  double estimate;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(b));
  double error = 1 - b * estimate, quotient = a * estimate;
  return quotient + quotient * (error + error * error);
}

PORTABLE double plain_root(double x) {
  double estimate;
  asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(x));
  double root = x * estimate, error = 1 - root * estimate;
  return root + root * (error * (0.5 + 0.375 * error));
}
#else
PORTABLE double plain_quotient(double a, double b) {
  return a / b;
}

PORTABLE double plain_root(double x) {
  return sqrt(x);
}
#endif

// -2 log(x) for a normal x, to 3e-14: with x = m 2^e and m near 1, log(m) is 2 atanh((m - 1) / (m + 1)).
PORTABLE double minus_twice_log(double x) {
  const uint32_t root_of_half = 0x3FE6A09E;  // its upper word
  uint64_t bits = double_to_bits(x);
  int32_t e = (int32_t)((uint32_t)(bits >> 32) - root_of_half) >> 20;
  double m = double_from_bits(bits - ((uint64_t)(uint32_t)e << 52));
  double s = plain_quotient(m - 1, m + 1), z = s * s;
  double p = -0.3921619127950611 * z - 0.4434849982015498;
  p = p * z - 0.5714433229175145;
  p = p * z - 0.7999998978366476;
  p = p * z - 1.3333333335915851;
  p = p * z - 3.9999999999998943;
  return p * s - 1.3862943611198906 * e;
}

// sin(2 pi x) for |x| <= 1/4, to 1e-13. Both polynomials interpolate at Chebyshev nodes.
PORTABLE double sine_of_turns(double x) {
  double z = x * x;
  double p = 3.6658551595639612 * z - 15.081483206893;
  p = p * z + 42.058134871372054;
  p = p * z - 76.70584754377326;
  p = p * z + 81.60524914901583;
  p = p * z - 41.341702239903675;
  p = p * z + 6.28318530717927;
  return p * x;
}

// random_normal to about 12 digits. It has no branch and no table, so it vectorises.
PORTABLE double normal_estimate(RandomBits bits) {
  double radius = plain_root(minus_twice_log(random_mantissa(bits.first) - (1 - 0x1p-53)));
  return radius * sine_of_turns(fabs(random_mantissa(bits.second) - 1.5) - 0.25);
}

// Whether the estimate might round to float32, or to a narrower float, otherwise than random_normal does.
// That is so for one in a thousand: where it lies within 7e-12 of a tie, and where the last bit of a draw,
// which the estimate leaves out, weighs more than that.
PORTABLE bool normal_is_in_doubt(RandomBits bits, double estimate) {
  const uint32_t near_tie = 1 << 16, near_end = 1 << 16, near_zero = 1 << 19;
  uint32_t radius = (uint32_t)(bits.first >> 32), angle = (uint32_t)(bits.second >> 32);
  return (((uint32_t)double_to_bits(estimate) + near_tie) % (1U << 28) < 2 * near_tie) |
         (radius + near_end < 2 * near_end) | ((angle + (1U << 30) + near_zero) % (1U << 31) < 2 * near_zero);
}

#endif
