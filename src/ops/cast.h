// Element-wise copies, which the other operations use to bring their operands into shape.
#ifndef TYCHO_OPS_CAST_H
#define TYCHO_OPS_CAST_H

#include "ops/op.h"

// Copies between views of one shape, converting the dtype, as if `src` was read first.
tycho_status copy_elements(Op *op, const View *dst, const View *src);

// Replaces the view by a row-major scratch copy of the given dtype.
tycho_status pack(Op *op, View *view, tycho_dtype dtype);

// Gives the view another shape with as many elements, through such a copy where strides cannot.
tycho_status reshape_or_pack(Op *op, View *view, const tycho_shape *shape);

#endif
