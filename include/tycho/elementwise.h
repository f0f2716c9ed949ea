// Operations that compute each element from those at the same position, with NumPy's broadcasting.
#ifndef TYCHO_ELEMENTWISE_H
#define TYCHO_ELEMENTWISE_H

#include "tycho/array.h"

// Each is the Lua function of the same name. New operations are added at the end.
typedef enum tycho_elementwise {
  TYCHO_ELEMENTWISE_ADD = 1,
  TYCHO_ELEMENTWISE_SUB,
  TYCHO_ELEMENTWISE_MUL,
  TYCHO_ELEMENTWISE_DIV,
  TYCHO_ELEMENTWISE_POW,
  TYCHO_ELEMENTWISE_NEG,
  TYCHO_ELEMENTWISE_ABS,
  TYCHO_ELEMENTWISE_RELU,
  TYCHO_ELEMENTWISE_EXP,
  TYCHO_ELEMENTWISE_LOG,
  TYCHO_ELEMENTWISE_SQRT,
  TYCHO_ELEMENTWISE_TANH,
  TYCHO_ELEMENTWISE_SIGMOID,
  TYCHO_ELEMENTWISE_GELU,
  TYCHO_ELEMENTWISE_GELU_TANH,
  TYCHO_ELEMENTWISE_SILU,
  TYCHO_ELEMENTWISE_MINIMUM,
  TYCHO_ELEMENTWISE_MAXIMUM,
  TYCHO_ELEMENTWISE_CLAMP,  // x, low, high. With one bound it is a maximum or a minimum
  TYCHO_ELEMENTWISE_WHERE,  // a bool condition, the value where it is true, the value where it is false
  TYCHO_ELEMENTWISE_EQ,
  TYCHO_ELEMENTWISE_NE,
  TYCHO_ELEMENTWISE_LT,
  TYCHO_ELEMENTWISE_LE,
  TYCHO_ELEMENTWISE_GT,
  TYCHO_ELEMENTWISE_GE,
  TYCHO_ELEMENTWISE_SIN,
  TYCHO_ELEMENTWISE_COS,
  TYCHO_ELEMENTWISE_TAN,
  TYCHO_ELEMENTWISE_ASIN,
  TYCHO_ELEMENTWISE_ACOS,
  TYCHO_ELEMENTWISE_ATAN,
  TYCHO_ELEMENTWISE_ATAN2,
  TYCHO_ELEMENTWISE_SINH,
  TYCHO_ELEMENTWISE_COSH,
  TYCHO_ELEMENTWISE_ASINH,
  TYCHO_ELEMENTWISE_ACOSH,
  TYCHO_ELEMENTWISE_ATANH,
  TYCHO_ELEMENTWISE_ERF,
  TYCHO_ELEMENTWISE_EXPM1,
  TYCHO_ELEMENTWISE_LOG1P,
  TYCHO_ELEMENTWISE_LOG2,
  TYCHO_ELEMENTWISE_LOG10,
  TYCHO_ELEMENTWISE_LOGADDEXP,
  TYCHO_ELEMENTWISE_RSQRT,
  TYCHO_ELEMENTWISE_RECIPROCAL,
  TYCHO_ELEMENTWISE_SQUARE,
  TYCHO_ELEMENTWISE_HYPOT,
  TYCHO_ELEMENTWISE_COPYSIGN,
  TYCHO_ELEMENTWISE_SOFTPLUS,
  TYCHO_ELEMENTWISE_FLOOR,
  TYCHO_ELEMENTWISE_CEIL,
  TYCHO_ELEMENTWISE_ROUND,
  TYCHO_ELEMENTWISE_TRUNC,
  TYCHO_ELEMENTWISE_SIGN,
  TYCHO_ELEMENTWISE_FLOOR_DIVIDE,
  TYCHO_ELEMENTWISE_REMAINDER,
  TYCHO_ELEMENTWISE_ISNAN,
  TYCHO_ELEMENTWISE_ISINF,
  TYCHO_ELEMENTWISE_ISFINITE,
  TYCHO_ELEMENTWISE_LOGICAL_AND,
  TYCHO_ELEMENTWISE_LOGICAL_OR,
  TYCHO_ELEMENTWISE_LOGICAL_XOR,
  TYCHO_ELEMENTWISE_LOGICAL_NOT,
  TYCHO_ELEMENTWISE_BITWISE_AND,
  TYCHO_ELEMENTWISE_BITWISE_OR,
  TYCHO_ELEMENTWISE_BITWISE_XOR,
  TYCHO_ELEMENTWISE_BITWISE_INVERT,
  TYCHO_ELEMENTWISE_BITWISE_LEFT_SHIFT,
  TYCHO_ELEMENTWISE_BITWISE_RIGHT_SHIFT,
} tycho_elementwise;

// An array, or a scalar that takes the dtype of the arrays beside it if it fits.
typedef struct tycho_operand {
  const tycho_array *array;
  tycho_scalar scalar;  // counts only where `array` is NULL
} tycho_operand;

// Queues the operation on exactly as many operands as it takes. One at least is an array. Their dtypes are
// promoted to a common one, apart from that of a condition.
//
// A NULL `*out` receives a new array, placed like the first among the operands. Any other is checked and
// written, and may overlap them.
TYCHO_API tycho_status tycho_array_elementwise(tycho_stream *stream, tycho_array **out,
                                               tycho_elementwise operation, const tycho_operand *operands,
                                               int count);

#endif
