// The inner loops of elementwise operations. Every slot is `count` contiguous elements of one dtype, so a
// condition is any nonzero value where it is true, and so is the result of a comparison.
#ifndef TYCHO_BACKEND_CPU_ELEMENTWISE_LOOPS_H
#define TYCHO_BACKEND_CPU_ELEMENTWISE_LOOPS_H

#include "backend/cpu/simd/dispatch.h"
#include "backend/elementwise.h"

// A slot past the last operand repeats the first operand.
typedef struct ElementwiseBlock {
  tycho_elementwise operation;
  tycho_dtype dtype;
  int64_t count;
  char *at[ELEMENTWISE_SLOTS];
} ElementwiseBlock;

enum {
  LONG_ROW = 128,  // elements. A block ends with such a row, so that the loops can read it in place
  CHEAP_GRAIN = 16384,
  COSTLY_GRAIN = 4096,
};

// A dtype that has loops for the operation, and holds every value of the promoted `dtype`. `all_bfloat16`
// says that the result and every operand are arrays of bfloat16. A number keeps the precision of float32.
tycho_dtype elementwise_loop_dtype(tycho_elementwise operation, tycho_dtype dtype, bool all_bfloat16);

typedef void Loops(const ElementwiseBlock *block);
Loops *elementwise_loops_for(const ElementwiseBlock *block);

// Whether an operation has loops that take bfloat16 as it is. Where two operands meet in the C library, a
// NaN must lose its payload first.
#define HAS_BFLOAT16_LOOPS(arity, cost) ((arity) == 1 || (cost) == COST_CHEAP)

// For float32, float64 and bfloat16.
SIMD_DECLARE(void, elementwise_floats, (const ElementwiseBlock *block));

// For neg and abs of the half types, which only change a bit.
SIMD_DECLARE(void, elementwise_half_signs, (const ElementwiseBlock *block));

// For the working dtypes of integers, and for int8, uint8 and int16.
SIMD_DECLARE(void, elementwise_integers, (const ElementwiseBlock *block));

#endif
