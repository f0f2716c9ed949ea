// Operations that compute each element from those at the same position, with NumPy's broadcasting.
#ifndef TYCHO_ELEMENTWISE_H
#define TYCHO_ELEMENTWISE_H

#include "tycho/array.h"

// New operations are added at the end.
typedef enum tycho_elementwise {
  // Arithmetic, for float64, float32, float16, bfloat16, int32 and int64. Integers wrap.
  TYCHO_ELEMENTWISE_ADD = 1,
  TYCHO_ELEMENTWISE_SUB,
  TYCHO_ELEMENTWISE_MUL,
  TYCHO_ELEMENTWISE_DIV,  // of integers, gives float64
  TYCHO_ELEMENTWISE_POW,
  TYCHO_ELEMENTWISE_NEG,
  TYCHO_ELEMENTWISE_ABS,
  TYCHO_ELEMENTWISE_RELU,
  // For those four floats only.
  TYCHO_ELEMENTWISE_EXP,
  TYCHO_ELEMENTWISE_LOG,
  TYCHO_ELEMENTWISE_SQRT,
  TYCHO_ELEMENTWISE_TANH,
  TYCHO_ELEMENTWISE_SIGMOID,
  TYCHO_ELEMENTWISE_GELU,
  TYCHO_ELEMENTWISE_GELU_TANH,
  TYCHO_ELEMENTWISE_SILU,
  // Selections, for every dtype.
  TYCHO_ELEMENTWISE_MINIMUM,
  TYCHO_ELEMENTWISE_MAXIMUM,
  TYCHO_ELEMENTWISE_CLAMP,  // x, low, high. With one bound it is a maximum or a minimum
  TYCHO_ELEMENTWISE_WHERE,  // a bool condition, the value where it is true, the value where it is false
  // Comparisons, for every dtype. They give bool.
  TYCHO_ELEMENTWISE_EQ,
  TYCHO_ELEMENTWISE_NE,
  TYCHO_ELEMENTWISE_LT,
  TYCHO_ELEMENTWISE_LE,
  TYCHO_ELEMENTWISE_GT,
  TYCHO_ELEMENTWISE_GE,
} tycho_elementwise;

// An array, or a scalar that takes the dtype of the arrays beside it.
typedef struct tycho_operand {
  const tycho_array *array;
  tycho_scalar scalar;  // counts only where `array` is NULL
} tycho_operand;

// Queues the operation on exactly as many operands as it takes. One at least is an array, and the arrays have
// one dtype, apart from a condition.
//
// A NULL `*out` receives a new array, placed like the first among the operands. Any other is checked and
// written, and may overlap them.
TYCHO_API tycho_status tycho_array_elementwise(tycho_stream *stream, tycho_array **out,
                                               tycho_elementwise operation, const tycho_operand *operands,
                                               int count);

#endif
