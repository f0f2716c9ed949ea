// What each elementwise operation computes, on every backend.
//
// An entry is X(operation, arity, formula). The formula sees its operands as `a`, `b` and `c`, and their type
// as `Value`. Its math functions go by that type: through <tgmath.h> in C, and by overloading in CUDA.
#ifndef TYCHO_BACKEND_FORMULAS_H
#define TYCHO_BACKEND_FORMULAS_H

#include "backend/activation.h"
#include "tycho/elementwise.h"

// A NaN on either side wins.
#define SMALLER(x, y) ((x) <= (y) || (x) != (x) ? (x) : (y))
#define LARGER(x, y) ((x) >= (y) || (x) != (x) ? (x) : (y))

// Wraps. A negative exponent gives the true result, truncated.
PORTABLE uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1, square = (uint64_t)base;
  for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square) {
    if (bits & 1) result *= square;
  }
  return result;
}

// clang-format off
// GELU goes through erfc because 1 + erf cancels for negative `a`.
#define FOR_EACH_FLOAT_FORMULA(X)                                                                \
  X(ADD, 2, a + b)                                                                               \
  X(SUB, 2, a - b)                                                                               \
  X(MUL, 2, a * b)                                                                               \
  X(DIV, 2, a / b)                                                                               \
  X(POW, 2, b == 2 ? a * a : pow(a, b))                                                          \
  X(NEG, 1, -a)                                                                                  \
  X(ABS, 1, fabs(a))                                                                             \
  X(RELU, 1, a < 0 ? 0 : a)                                                                      \
  X(EXP, 1, exp(a))                                                                              \
  X(LOG, 1, log(a))                                                                              \
  X(SQRT, 1, sqrt(a))                                                                            \
  X(TANH, 1, tanh(a))                                                                            \
  X(SIGMOID, 1, 1 / (1 + exp(-a)))                                                               \
  X(GELU, 1, GATED(a) * (Value)0.5 * erfc(a * (Value)-M_SQRT1_2))                                \
  X(GELU_TANH, 1, GATED(a) / (1 + exp(GELU_EXPONENT(Value, a))))                                 \
  X(SILU, 1, GATED(a) / (1 + exp(-a)))

// Unsigned, since signed overflow is undefined. Integers are divided as float64.
#define FOR_EACH_INTEGER_FORMULA(X)                \
  X(ADD, 2, (uint64_t)a + (uint64_t)b)             \
  X(SUB, 2, (uint64_t)a - (uint64_t)b)             \
  X(MUL, 2, (uint64_t)a * (uint64_t)b)             \
  X(POW, 2, integer_power(a, b))                   \
  X(NEG, 1, 0 - (uint64_t)a)                       \
  X(ABS, 1, a < 0 ? 0 - (uint64_t)a : (uint64_t)a) \
  X(RELU, 1, a < 0 ? 0 : a)

#define FOR_EACH_SELECTION(X)           \
  X(MINIMUM, 2, SMALLER(a, b))          \
  X(MAXIMUM, 2, LARGER(a, b))           \
  X(CLAMP, 3, SMALLER(LARGER(a, b), c)) \
  X(WHERE, 3, a != 0 ? b : c)

#define FOR_EACH_COMPARISON(X) \
  X(EQ, 2, a == b)             \
  X(NE, 2, a != b)             \
  X(LT, 2, a < b)              \
  X(LE, 2, a <= b)             \
  X(GT, 2, a > b)              \
  X(GE, 2, a >= b)
// clang-format on

// Whether one of those lists has the operation, which must be a valid one.
#define FORMULA_BIT(name, arity, formula) | (uint64_t)1 << TYCHO_ELEMENTWISE_##name
#define IS_LISTED(operation, LIST) (((0 LIST(FORMULA_BIT)) >> (operation)&1) != 0)

// 0 for a value that is no operation.
PORTABLE int formula_arity(tycho_elementwise operation) {
#define ARITY_IF_EQUAL(name, arity, formula) \
  if (operation == TYCHO_ELEMENTWISE_##name) return arity;
  FOR_EACH_FLOAT_FORMULA(ARITY_IF_EQUAL)
  FOR_EACH_SELECTION(ARITY_IF_EQUAL)
  FOR_EACH_COMPARISON(ARITY_IF_EQUAL)
#undef ARITY_IF_EQUAL
  return 0;
}

#endif
