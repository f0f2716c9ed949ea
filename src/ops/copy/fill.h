// Filling a view, for the operations whose result is a constant.
#ifndef TYCHO_OPS_COPY_FILL_H
#define TYCHO_OPS_COPY_FILL_H

#include "ops/op.h"
#include "tycho/elementwise.h"

// An integer dtype refuses a value that it cannot hold.
tycho_status fill_constant(const Op *op, const View *view, tycho_scalar value);

// The value as an element of that dtype, repeated to 64 bits.
tycho_status fill_pattern(uint64_t *pattern, tycho_dtype dtype, tycho_scalar value);

// An array or a number as a view of that dtype, in scratch memory unless it is such an array already.
tycho_status operand_view(Op *op, View *view, const tycho_operand *operand, tycho_dtype dtype);

#endif
