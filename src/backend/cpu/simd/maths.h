// The functions of <math.h> on vectors: floats_sin, doubles_pow and so on.
//
// They are glibc's vector maths (libmvec), which errs by 4 units in the last place at most, and needs no
// further package. With a C library that lacks it they go lane by lane.
#ifndef TYCHO_BACKEND_CPU_SIMD_MATHS_H
#define TYCHO_BACKEND_CPU_SIMD_MATHS_H

#include "backend/activation.h"
#include "backend/cpu/simd/vectors.h"

// How the vector function ABI starts the names of functions on Floats and on Doubles.
#if defined(__x86_64__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 235
#if VECTOR_BYTES == 64
#define FLOATS_ABI "_ZGVeN16"
#define DOUBLES_ABI "_ZGVeN8"
#elif VECTOR_BYTES == 32
#define FLOATS_ABI "_ZGVdN8"
#define DOUBLES_ABI "_ZGVdN4"
#else
#define FLOATS_ABI "_ZGVbN4"
#define DOUBLES_ABI "_ZGVbN2"
#endif
#elif defined(__aarch64__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 240
#define FLOATS_ABI "_ZGVnN4"
#define DOUBLES_ABI "_ZGVnN2"
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names
#ifdef FLOATS_ABI
#define UNARY_FUNCTION(Vector, function, abi, libm) Vector function(Vector x) __asm__(abi "v_" #libm);
#define BINARY_FUNCTION(Vector, function, abi, libm) \
  Vector function(Vector x, Vector y) __asm__(abi "vv_" #libm);
#else
#define UNARY_FUNCTION(Vector, function, abi, libm) \
  PORTABLE Vector function(Vector x) {              \
    RETURN_BY_LANES(Vector, libm(x[i]));            \
  }
#define BINARY_FUNCTION(Vector, function, abi, libm) \
  PORTABLE Vector function(Vector x, Vector y) {     \
    RETURN_BY_LANES(Vector, libm(x[i], y[i]));       \
  }
#endif

#define FOR_BOTH_TYPES(FUNCTION, name) \
  FUNCTION(Floats, floats_##name, FLOATS_ABI, name##f) FUNCTION(Doubles, doubles_##name, DOUBLES_ABI, name)
#define UNARY(name) FOR_BOTH_TYPES(UNARY_FUNCTION, name)
#define BINARY(name) FOR_BOTH_TYPES(BINARY_FUNCTION, name)
// clang-format off
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) BINARY(atan2) BINARY(hypot)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(erf) UNARY(erfc)
UNARY(cbrt) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(log2) BINARY(pow)
UNARY_FUNCTION(Doubles, doubles_exp, DOUBLES_ABI, exp)
UNARY_FUNCTION(Floats, floats_log10, FLOATS_ABI, log10f)
#undef UNARY
#undef BINARY
    // clang-format on
    // NOLINTEND(bugprone-macro-parentheses)

    // The vector version is inexact at some powers of ten, where programs count digits by it.
    PORTABLE Doubles doubles_log10(Doubles x) {
  RETURN_BY_LANES(Doubles, log10(x[i]));
}

// The coefficients start with that of the highest power.
PORTABLE Floats floats_polynomial(Floats x, const float *coefficients, int degree) {
  Floats sum = floats_splat(coefficients[0]);
#pragma GCC unroll 8
  for (int i = 1; i <= degree; i++) sum = floats_multiply_add(sum, x, floats_splat(coefficients[i]));
  return sum;
}

// glibc's leaves for scalar code whenever a lane underflows, which is the rule in a masked softmax. This
// has no branch, and errs by about 1 unit in the last place: exp(x) is 2^n exp(r), with |r| <= log(2)
// / 2.
PORTABLE Floats floats_exp(Floats x) {
  // The result is infinite above the one, and 0 below the other. Those lanes compute exp(0) instead, since
  // an underflow is slow on some processors.
  FloatsMask vanishes = x < -104;
  x = floats_select(x > 89, floats_splat(89), floats_select(vanishes, (Floats){0}, x));
  Floats rounder = floats_splat(0x1.8p23F);  // adding it leaves a whole number in the low bits
  Floats shifted = floats_multiply_add(x, floats_splat((float)M_LOG2E), rounder), n = shifted - rounder;
  Floats r = floats_multiply_add(n, floats_splat(-0x1.62e4p-1F), x);  // log(2) in two parts
  r = floats_multiply_add(n, floats_splat(-0x1.7f7d1cp-20F), r);
  static const float TAYLOR[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
  Floats sum = floats_polynomial(r, TAYLOR, 7);
#ifdef TYCHO_SIMD_AVX512
  Floats result = _mm512_maskz_scalef_ps(UINT16_MAX, sum, n);
#else
  // 2^n may lie outside float32 while the result does not, so it is applied in two halves.
  FloatsMask whole = (FloatsMask)((FloatsBits)shifted - (FloatsBits)rounder), half = whole >> 1;
  Floats result =
      sum * (Floats)((FloatsBits)(half + 127) << 23) * (Floats)((FloatsBits)(whole - half + 127) << 23);
#endif
  return floats_select(vanishes, (Floats){0}, result);
}

// The standard normal distribution function, without the call and the special cases of erfc. The tail counts
// as 0 where it would be subnormal, so the exponential is simply 2^n 2^r, with |r| <= 1 / 2. EXP2 is a
// minimax fit.
PORTABLE Floats floats_normal_cdf(Floats x) {
  static const float P[] = {NORMAL_TAIL_COEFFICIENTS};
  static const float EXP2[] = {0.00132647273F, 0.00967151299F, 0.0555073358F, 0.240222424F, 0.693147004F, 1};
  FloatsMask has_tail = floats_fabs(x) < 12.94F;
  Floats z = floats_select(has_tail, floats_fabs(x), (Floats){0}), reciprocal = 1 / (z + 4);
  Floats scale = floats_splat((float)(-M_LOG2E / 2)), rounder = floats_splat(0x1.8p23F);
  Floats shifted = floats_multiply_add(z * z, scale, rounder);
  Floats r = floats_multiply_add(z * z, scale, rounder - shifted);
  Floats gaussian = (Floats)((FloatsBits)floats_polynomial(r, EXP2, 5) + ((FloatsBits)shifted << 23));
  Floats tail =
      floats_select(has_tail, floats_polynomial(z * reciprocal, P, 8) * reciprocal * gaussian, (Floats){0});
  return floats_select(x < 0, tail, 1 - tail);
}

// The exact remainder, as fmod gives it. While the quotient is a whole number that the type holds, one fused
// multiply-add finds it. The division may have rounded that quotient up by one.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DEFINE_FMOD(prefix, Vector, limit, libm)                                                 \
  PORTABLE Vector prefix##_fmod(Vector x, Vector y) {                                            \
    Vector dividend = prefix##_fabs(x), divisor = prefix##_fabs(y);                              \
    Vector quotient = prefix##_trunc(dividend / divisor);                                        \
    if (!HAS_FUSED_MULTIPLY_ADD || prefix##_any(~((quotient < limit) & (divisor < INFINITY)))) { \
      RETURN_BY_LANES(Vector, libm(x[i], y[i]));                                                 \
    }                                                                                            \
    Vector rest = prefix##_multiply_add(-quotient, divisor, dividend);                           \
    return prefix##_copysign(prefix##_select(rest < 0, rest + divisor, rest), x);                \
  }
DEFINE_FMOD(floats, Floats, 0x1p24F, fmodf)
DEFINE_FMOD(doubles, Doubles, 0x1p53, fmod)
// NOLINTEND(bugprone-macro-parentheses)

#endif
