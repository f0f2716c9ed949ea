// Sorting, for the operations that build on it.
#ifndef TYCHO_OPS_ORDER_SORT_H
#define TYCHO_OPS_ORDER_SORT_H

#include "ops/op.h"

// Refuses more elements than one row of a sort may have.
tycho_status sort_check_length(int64_t length);

// Sorts a flat array upwards, and may drop the signs of zeros. The results overlap nothing, and `indices` may
// be NULL.
tycho_status sort_flat(const Op *op, const View *values, const View *indices, const View *x);

#endif
