// Evaluating an elementwise formula that is chosen at run time.
#ifndef TYCHO_BACKEND_CUDA_EVALUATE_CUH
#define TYCHO_BACKEND_CUDA_EVALUATE_CUH

#include <cfloat>
#include <type_traits>

#include "backend/elementwise.h"
#include "backend/formulas.h"

inline __device__ double normal_cdf(double x) {
  return NORMAL_CDF_BY_ERFC(double, x);
}

// Half the instructions of erfcf, which would hold GELU of a half type below the speed of memory. Every
// rounding is spelled out, so that each kernel gives the same bits.
inline __device__ float normal_cdf(float x) {
  constexpr float P[] = {NORMAL_TAIL_COEFFICIENTS};
  float z = fminf(fabsf(x), 20), reciprocal = __fdividef(1, z + 4), s = __fmul_rn(z, reciprocal), sum = P[0];
#pragma unroll
  for (size_t i = 1; i < sizeof P / sizeof *P; i++) sum = fmaf(sum, s, P[i]);
  float gaussian = exp2f(__fmul_rn(__fmul_rn(z, z), static_cast<float>(-M_LOG2E / 2)));
  float tail = __fmul_rn(__fmul_rn(sum, reciprocal), gaussian);
  return x < 0 ? tail : __fsub_rn(1, tail);
}

inline __device__ __noinline__ float unusual_power(float x, float y) {
  return powf(x, y);
}

// powf spends a third of its instructions on special cases. Told that there are none, the compiler drops
// them.
inline __device__ float power(float x, float y) {
  if (!((x >= FLT_MIN) & (x <= FLT_MAX) & (x != 1) & (fabsf(y) <= FLT_MAX) & (y != 0)))
    return unusual_power(x, y);
  __builtin_assume(x != 0);
  __builtin_assume(x != 1);
  __builtin_assume(x != -1);
  __builtin_assume(y != 0);
  __builtin_assume(!(x < 0));
  __builtin_assume(!(fabsf(x) < FLT_MIN));
  __builtin_assume(fabsf(x) != INFINITY);
  __builtin_assume(fabsf(y) != INFINITY);
  __builtin_assume(fabsf(x) <= INFINITY);
  __builtin_assume(fabsf(y) <= INFINITY);
  return powf(x, y);
}

inline __device__ double power(double x, double y) {
  return pow(x, y);
}

// Applies the operation to each lane, with one branch for them all. It must be one that `Group::includes`,
// since only those are compiled.
template <class Group, class Value, int LANES>
__device__ __forceinline__ void evaluate(tycho_elementwise operation, Value (&results)[LANES],
                                         const Value (&operands)[ELEMENTWISE_MAX_ARITY][LANES]) {
  constexpr bool IS_INTEGER = std::is_integral_v<Value>;
  using Scalar [[maybe_unused]] = Value;
  using Unsigned [[maybe_unused]] = std::conditional_t<sizeof(Value) == 8, uint64_t, uint32_t>;
  [[maybe_unused]] auto pow = [](auto x, auto y) { return power(x, y); };
#define EVALUATE_LANES(formula)                                                              \
  _Pragma("unroll") for (int i = 0; i < LANES; i++) {                                        \
    [[maybe_unused]] Value a = operands[0][i], b = operands[1][i], c = operands[2][i], t, u; \
    results[i] = static_cast<Value>(formula);                                                \
  }                                                                                          \
  return;
#define EVALUATE(constant, name, arity, rule, summary, cost, float_formula, integer_formula) \
  case TYCHO_ELEMENTWISE_##constant:                                                         \
    if constexpr (!Group::includes(TYCHO_ELEMENTWISE_##constant)) {                          \
    } else if constexpr (IS_INTEGER && rule_computes_integers(RULE_##rule)) {                \
      EVALUATE_LANES(integer_formula)                                                        \
    } else if constexpr (!IS_INTEGER && rule_computes_floats(RULE_##rule)) {                 \
      EVALUATE_LANES(float_formula)                                                          \
    }                                                                                        \
    break;
  switch (operation) { FOR_EACH_ELEMENTWISE(EVALUATE) }
#undef EVALUATE
#undef EVALUATE_LANES
  __builtin_unreachable();
}

#endif
