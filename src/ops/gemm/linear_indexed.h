// The parts of linear_indexed that it shares with its form for quantised weights.
#ifndef TYCHO_OPS_GEMM_LINEAR_INDEXED_H
#define TYCHO_OPS_GEMM_LINEAR_INDEXED_H

#include "ops/frame.h"

// In the shapes of a LinearIndexedTask.
typedef struct IndexedOperands {
  View out, x, weights, index, scales;
} IndexedOperands;

tycho_status indexed_check_stack(const tycho_shape *weights);

// Checks the arguments against weights of the shape `stack`, takes the result, and fits all but the weights.
// If there is nothing to multiply, the result is complete.
tycho_status indexed_gather(Op *op, IndexedOperands *operands, bool *has_product,
                            const linear_indexed_arguments *arguments, const tycho_shape *stack);

LinearIndexedTask indexed_task(const Op *op, const IndexedOperands *operands);
KernelCall indexed_call(const IndexedOperands *operands, const void *task);
tycho_status indexed_launch(const Op *op, const IndexedOperands *operands);

#endif
