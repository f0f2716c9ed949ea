// Evaluating an elementwise formula that is chosen at run time.
#ifndef TYCHO_BACKEND_CUDA_EVALUATE_CUH
#define TYCHO_BACKEND_CUDA_EVALUATE_CUH

#include <type_traits>

#include "backend/elementwise.h"
#include "backend/formulas.h"

// Applies the operation to each lane, with one branch for them all. It must be one that `Group::includes`,
// since only those are compiled.
template <class Group, class Value, int LANES>
__device__ __forceinline__ void evaluate(tycho_elementwise operation, Value (&results)[LANES],
                                         const Value (&operands)[ELEMENTWISE_MAX_ARITY][LANES]) {
  constexpr bool IS_INTEGER = std::is_integral_v<Value>;
  using Scalar [[maybe_unused]] = Value;
  using Unsigned [[maybe_unused]] = std::conditional_t<sizeof(Value) == 8, uint64_t, uint32_t>;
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
