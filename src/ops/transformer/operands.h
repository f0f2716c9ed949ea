// The shapes in which a transformer's kernels see their arrays.
#ifndef TYCHO_OPS_TRANSFORMER_OPERANDS_H
#define TYCHO_OPS_TRANSFORMER_OPERANDS_H

#include "ops/frame.h"

// Broadcasts an optional array to `shape`.
tycho_status broadcast_optional(View *view, const tycho_array *array, const char *name,
                                const tycho_shape *shape);

// All the axes but the last `dropped`.
tycho_shape leading_shape(const tycho_shape *shape, int dropped);

// Joins all the axes but the last `kept` into one.
tycho_shape folded_shape(const tycho_shape *shape, int kept);

#endif
