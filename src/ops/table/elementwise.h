// The list of elementwise functions. To add one, add its row here and its constant to tycho/elementwise.h.
//
// A row is X(CONSTANT, name, arity, dtype rule, summary, cost, formula for floats, formula for integers).
// backend/formulas.h says what a formula may use. A COSTLY one takes dozens of instructions: the GPU keeps it
// out of the kernels of the CHEAP ones, and the CPU spreads it over threads sooner.
#ifndef TYCHO_OPS_TABLE_ELEMENTWISE_H
#define TYCHO_OPS_TABLE_ELEMENTWISE_H

// The operands are first promoted to one dtype. The rule says which dtypes are taken, and what comes of them.
typedef enum ElementwiseRule {
  RULE_ARITHMETIC,  // gives that dtype, which may be any but a float8
  RULE_NUMERIC,     // the same, but not bool
  RULE_FLOAT,       // gives that float, or float32 for integers and bool
  RULE_DIVISION,    // the same, but float64 for integers of 32 bits or more
  RULE_BITWISE,     // gives that integer dtype, or bool
  RULE_SHIFT,       // gives that integer dtype
  RULE_SELECTION,   // gives that dtype, which may be any
  RULE_CHOICE,      // the same, but the first operand is a bool condition and is not promoted
  RULE_COMPARISON,  // takes any dtype, and gives bool
  RULE_LOGICAL,     // the same, and only asks whether each operand is zero
} ElementwiseRule;

// clang-format off
#define FOR_EACH_ELEMENTWISE(X)                                                                              \
  X(ADD, add, 2, ARITHMETIC, "The sum `a + b`", CHEAP, a + b, (Unsigned)a + (Unsigned)b)                     \
  X(SUB, sub, 2, NUMERIC, "The difference `a - b`", CHEAP, a - b, (Unsigned)a - (Unsigned)b)                 \
  X(MUL, mul, 2, ARITHMETIC, "The product `a * b`", CHEAP, a * b, (Unsigned)a * (Unsigned)b)                 \
  X(DIV, div, 2, DIVISION, "The quotient `a / b`", CHEAP, a / b, ABSENT)                                     \
  X(POW, pow, 2, NUMERIC, "The power `a ^ b`", COSTLY, FLOAT_POWER(a, b), INTEGER_POWER(a, b))               \
  X(NEG, neg, 1, NUMERIC, "The negative `-x`", CHEAP, -a, 0 - (Unsigned)a)                                   \
  X(ABS, abs, 1, ARITHMETIC, "The absolute value",                                                           \
    CHEAP, fabs(a), IS_NEGATIVE(a) ? 0 - (Unsigned)a : (Unsigned)a)                                          \
  X(RELU, relu, 1, ARITHMETIC, "`maximum(x, 0)`", CHEAP, AT_LEAST(a, 0), IS_NEGATIVE(a) ? 0 : a)             \
  X(EXP, exp, 1, FLOAT, "The exponential", COSTLY, exp(a), ABSENT)                                           \
  X(LOG, log, 1, FLOAT, "The natural logarithm", COSTLY, log(a), ABSENT)                                     \
  X(SQRT, sqrt, 1, FLOAT, "The square root", CHEAP, sqrt(a), ABSENT)                                         \
  X(TANH, tanh, 1, FLOAT, "The hyperbolic tangent", COSTLY, tanh(a), ABSENT)                                 \
  X(SIGMOID, sigmoid, 1, FLOAT, "`1 / (1 + exp(-x))`", COSTLY, 1 / (1 + exp(-a)), ABSENT)                    \
  X(GELU, gelu, 1, FLOAT, "`x / 2 * (1 + erf(x / sqrt(2)))`",                                                \
    COSTLY, GATE_INPUT(a) * normal_cdf(a), ABSENT)                                                           \
  X(GELU_TANH, gelu_tanh, 1, FLOAT, "The approximation of GELU by `tanh`",                                   \
    COSTLY, GATE_INPUT(a) / (1 + exp(GELU_EXPONENT(Scalar, a))), ABSENT)                                     \
  X(SILU, silu, 1, FLOAT, "`x * sigmoid(x)`", COSTLY, GATE_INPUT(a) / (1 + exp(-a)), ABSENT)                 \
  X(MINIMUM, minimum, 2, SELECTION, "The smaller of `a` and `b`", CHEAP, SMALLER(a, b), SMALLER(a, b))       \
  X(MAXIMUM, maximum, 2, SELECTION, "The larger of `a` and `b`", CHEAP, LARGER(a, b), LARGER(a, b))          \
  X(CLAMP, clamp, 3, SELECTION, "`minimum(maximum(x, low), high)`",                                          \
    CHEAP, SMALLER(LARGER(a, b), c), SMALLER(LARGER(a, b), c))                                               \
  X(WHERE, where, 3, CHOICE, "`a` where the condition is true, and `b` elsewhere",                           \
    CHEAP, SELECT(a != 0, b, c), a != 0 ? b : c)                                                             \
  X(EQ, eq, 2, COMPARISON, "Whether `a` equals `b`", CHEAP, a == b, a == b)                                  \
  X(NE, ne, 2, COMPARISON, "Whether `a` differs from `b`", CHEAP, a != b, a != b)                            \
  X(LT, lt, 2, COMPARISON, "Whether `a` is less than `b`", CHEAP, a < b, a < b)                              \
  X(LE, le, 2, COMPARISON, "Whether `a` is at most `b`", CHEAP, a <= b, a <= b)                              \
  X(GT, gt, 2, COMPARISON, "Whether `a` is greater than `b`", CHEAP, a > b, a > b)                           \
  X(GE, ge, 2, COMPARISON, "Whether `a` is at least `b`", CHEAP, a >= b, a >= b)                             \
  X(SIN, sin, 1, FLOAT, "The sine", COSTLY, sin(a), ABSENT)                                                  \
  X(COS, cos, 1, FLOAT, "The cosine", COSTLY, cos(a), ABSENT)                                                \
  X(TAN, tan, 1, FLOAT, "The tangent", COSTLY, tan(a), ABSENT)                                               \
  X(ASIN, asin, 1, FLOAT, "The inverse sine", COSTLY, asin(a), ABSENT)                                       \
  X(ACOS, acos, 1, FLOAT, "The inverse cosine", COSTLY, acos(a), ABSENT)                                     \
  X(ATAN, atan, 1, FLOAT, "The inverse tangent", COSTLY, atan(a), ABSENT)                                    \
  X(ATAN2, atan2, 2, FLOAT, "The angle of the point with `y = a` and `x = b`", COSTLY, atan2(a, b), ABSENT)  \
  X(SINH, sinh, 1, FLOAT, "The hyperbolic sine", COSTLY, sinh(a), ABSENT)                                    \
  X(COSH, cosh, 1, FLOAT, "The hyperbolic cosine", COSTLY, cosh(a), ABSENT)                                  \
  X(ASINH, asinh, 1, FLOAT, "The inverse hyperbolic sine", COSTLY, asinh(a), ABSENT)                         \
  X(ACOSH, acosh, 1, FLOAT, "The inverse hyperbolic cosine", COSTLY, acosh(a), ABSENT)                       \
  X(ATANH, atanh, 1, FLOAT, "The inverse hyperbolic tangent", COSTLY, atanh(a), ABSENT)                      \
  X(ERF, erf, 1, FLOAT, "The error function", COSTLY, erf(a), ABSENT)                                        \
  X(EXPM1, expm1, 1, FLOAT, "`exp(x) - 1`, accurate near 0", COSTLY, expm1(a), ABSENT)                       \
  X(LOG1P, log1p, 1, FLOAT, "`log(1 + x)`, accurate near 0", COSTLY, log1p(a), ABSENT)                       \
  X(LOG2, log2, 1, FLOAT, "The logarithm to base 2", COSTLY, log2(a), ABSENT)                                \
  X(LOG10, log10, 1, FLOAT, "The logarithm to base 10", COSTLY, log10(a), ABSENT)                            \
  X(LOGADDEXP, logaddexp, 2, FLOAT, "`log(exp(a) + exp(b))`, without overflow",                              \
    COSTLY, LOG_ADD_EXP(a, b), ABSENT)                                                                       \
  X(RSQRT, rsqrt, 1, FLOAT, "`1 / sqrt(x)`", CHEAP, rsqrt(a), ABSENT)                                        \
  X(RECIPROCAL, reciprocal, 1, FLOAT, "`1 / x`", CHEAP, 1 / a, ABSENT)                                       \
  X(SQUARE, square, 1, ARITHMETIC, "`x * x`", CHEAP, a * a, (Unsigned)a * (Unsigned)a)                       \
  X(HYPOT, hypot, 2, FLOAT, "`sqrt(a ^ 2 + b ^ 2)`, without overflow", COSTLY, HYPOTENUSE(a, b), ABSENT)     \
  X(COPYSIGN, copysign, 2, FLOAT, "The magnitude of `a` with the sign of `b`",                               \
    CHEAP, copysign(a, b), ABSENT)                                                                           \
  X(SOFTPLUS, softplus, 1, FLOAT, "`log(1 + exp(x))`, without overflow",                                     \
    COSTLY, AT_LEAST(a, 0) + log1p(exp(-fabs(a))), ABSENT)                                                   \
  X(FLOOR, floor, 1, ARITHMETIC, "The nearest whole number that is not greater", CHEAP, floor(a), a)         \
  X(CEIL, ceil, 1, ARITHMETIC, "The nearest whole number that is not less", CHEAP, ceil(a), a)               \
  X(ROUND, round, 1, ARITHMETIC, "The nearest whole number, and the even one of two", CHEAP, rint(a), a)     \
  X(TRUNC, trunc, 1, ARITHMETIC, "The whole part, rounded towards 0", CHEAP, trunc(a), a)                    \
  X(SIGN, sign, 1, ARITHMETIC, "-1, 0 or 1, and NaN for NaN",                                                \
    CHEAP, SELECT(a > 0, 1, SELECT(a < 0, -1, fabs(a))), IS_NEGATIVE(a) ? -1 : a != 0)                       \
  X(FLOOR_DIVIDE, floor_divide, 2, NUMERIC, "The quotient `a / b`, rounded down",                            \
    COSTLY, FLOAT_QUOTIENT(a, b), INTEGER_QUOTIENT(a, b))                                                    \
  X(REMAINDER, remainder, 2, NUMERIC, "The remainder `a % b`, which has the sign of `b`",                    \
    COSTLY, FLOAT_REMAINDER(a, b), INTEGER_REMAINDER(a, b))                                                  \
  X(ISNAN, isnan, 1, COMPARISON, "Whether `x` is NaN", CHEAP, a != a, false)                                 \
  X(ISINF, isinf, 1, COMPARISON, "Whether `x` is infinite", CHEAP, fabs(a) == INFINITY, false)               \
  X(ISFINITE, isfinite, 1, COMPARISON, "Whether `x` is neither infinite nor NaN",                            \
    CHEAP, fabs(a) < INFINITY, true)                                                                         \
  X(LOGICAL_AND, logical_and, 2, LOGICAL, "Whether both are nonzero",                                        \
    CHEAP, (a != 0) & (b != 0), (a != 0) & (b != 0))                                                         \
  X(LOGICAL_OR, logical_or, 2, LOGICAL, "Whether either is nonzero",                                         \
    CHEAP, (a != 0) | (b != 0), (a != 0) | (b != 0))                                                         \
  X(LOGICAL_XOR, logical_xor, 2, LOGICAL, "Whether exactly one is nonzero",                                  \
    CHEAP, (a != 0) != (b != 0), (a != 0) != (b != 0))                                                       \
  X(LOGICAL_NOT, logical_not, 1, LOGICAL, "Whether `x` is zero", CHEAP, a == 0, a == 0)                      \
  X(BITWISE_AND, bitwise_and, 2, BITWISE, "The bits that are set in both", CHEAP, ABSENT, a & b)             \
  X(BITWISE_OR, bitwise_or, 2, BITWISE, "The bits that are set in either", CHEAP, ABSENT, a | b)             \
  X(BITWISE_XOR, bitwise_xor, 2, BITWISE, "The bits that are set in exactly one", CHEAP, ABSENT, a ^ b)      \
  X(BITWISE_INVERT, bitwise_invert, 1, BITWISE, "Every bit inverted", CHEAP, ABSENT, ~a)                     \
  X(BITWISE_LEFT_SHIFT, bitwise_left_shift, 2, SHIFT, "`a` shifted left by `b` bits",                        \
    CHEAP, ABSENT, IS_SHIFT(b) ? (Unsigned)a << b : 0)                                                       \
  X(BITWISE_RIGHT_SHIFT, bitwise_right_shift, 2, SHIFT, "`a` shifted right by `b` bits, keeping its sign",   \
    CHEAP, ABSENT, IS_SHIFT(b) ? a >> b : (Value)-IS_NEGATIVE(a))
// clang-format on

#endif
