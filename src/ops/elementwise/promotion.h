// The dtypes of an elementwise operation, and the values of its numbers.
#ifndef TYCHO_OPS_ELEMENTWISE_PROMOTION_H
#define TYCHO_OPS_ELEMENTWISE_PROMOTION_H

#include "backend/elementwise.h"

// On entry the task has its operation, and in `dtypes` the dtype of each array, with TYCHO_DTYPE_NONE in the
// other slots. This fills in `dtype`, `mixed`, `dtypes` and `numbers`. It may put an equivalent operation in
// place.
tycho_status promote_operands(ElementwiseTask *task, const tycho_operand *operands, ElementwiseTraits traits);

// Whether an operand must be cast to the task's dtype first, since that rounds it and the working dtype would
// not.
static inline bool promotion_rounds(const ElementwiseTask *task, int slot) {
  return task->mixed && task->dtype != dtype_working(task->dtype) &&
         dtype_traits(task->dtypes[slot]).precision > dtype_traits(task->dtype).precision;
}

#endif
