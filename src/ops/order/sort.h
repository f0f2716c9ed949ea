// Sorting, for the operations that build on it.
#ifndef TYCHO_OPS_ORDER_SORT_H
#define TYCHO_OPS_ORDER_SORT_H

#include "ops/op.h"

// Refuses more elements than one row of a sort may have.
tycho_status sort_check_length(int64_t length);

// Sorts along the axis. The results overlap nothing, and one of them may be NULL.
tycho_status sort_into(const Op *op, const View *values, const View *indices, const View *x, int axis,
                       bool descending);

#endif
