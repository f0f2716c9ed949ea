// Sorting and searching. `out` is as in ops.h. NaN is larger than every other value, and the two zeros are
// equal. A negative axis counts from the end, and `options` may be NULL.
#ifndef TYCHO_ORDER_H
#define TYCHO_ORDER_H

#include "tycho/elementwise.h"

typedef struct tycho_sort_options {
  bool has_axis;  // without one, the last
  int64_t axis;
  bool descending;
} tycho_sort_options;

// The elements in order along the axis, or their int64 positions. Equal elements keep their order, in both
// directions.
TYCHO_API tycho_status tycho_array_sort(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                        const tycho_sort_options *options);
TYCHO_API tycho_status tycho_array_argsort(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                           const tycho_sort_options *options);

// Whether a value goes before or after the elements that equal it.
typedef enum tycho_side { TYCHO_SIDE_LEFT = 0, TYCHO_SIDE_RIGHT } tycho_side;

// The int64 position at which each value would go into the ascending last axis of `sorted`. Any other axes of
// `sorted` broadcast against all but the last of `values`.
TYCHO_API tycho_status tycho_array_searchsorted(tycho_stream *stream, tycho_array **out,
                                                const tycho_array *sorted, const tycho_operand *values,
                                                tycho_side side);

// The sizes of the following results depend on the elements. So these calls block, and a capture refuses
// them.

// The coordinates of the nonzero elements in row-major order, as an int64 matrix {count, rank}.
TYCHO_API tycho_status tycho_array_nonzero(tycho_stream *stream, tycho_array **out, const tycho_array *x);

// The distinct elements, in ascending order. Each NaN is distinct.
TYCHO_API tycho_status tycho_array_unique(tycho_stream *stream, tycho_array **out, const tycho_array *x);

// The same, with three int64 arrays: the row-major position at which each value first occurs; in the shape of
// `x`, the position of each element among the values; and how often each value occurs.
TYCHO_API tycho_status tycho_array_unique_all(tycho_stream *stream, tycho_array **values,
                                              tycho_array **indices, tycho_array **inverse,
                                              tycho_array **counts, const tycho_array *x);

#endif
