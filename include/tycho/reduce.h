// Operations along an axis. `out` is as in ops.h.
#ifndef TYCHO_REDUCE_H
#define TYCHO_REDUCE_H

#include "tycho/array.h"

typedef struct tycho_reduce_options {
  bool has_axis;  // without one, the array is reduced as if it were flat
  int64_t axis;
  bool keepdims;
} tycho_reduce_options;

// The int64 position of the first largest element; NaN is the largest. `options` may be NULL.
TYCHO_API tycho_status tycho_array_argmax(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                          const tycho_reduce_options *options);

#endif
