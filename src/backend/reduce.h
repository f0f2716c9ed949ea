// Work along the rows of an array. A NaN that it stores has no payload.
#ifndef TYCHO_BACKEND_REDUCE_H
#define TYCHO_BACKEND_REDUCE_H

#include "backend/fold.h"
#include "base/layout.h"

// An array seen as rows along one of its axes. Within a task, all `starts` have one shape.
typedef struct Rows {
  Layout starts;           // each row's first element
  int64_t length, stride;  // of every row, in elements
} Rows;

PORTABLE bool reduction_adds(Reduction reduction) {
  return reduction == REDUCE_SUM || reduction == REDUCE_MEAN;
}

PORTABLE bool reduction_chooses(Reduction reduction) {
  return reduction >= REDUCE_MAX && reduction <= REDUCE_ARGMIN;
}

PORTABLE bool reduction_counts(Reduction reduction) {
  return reduction >= REDUCE_COUNT_NONZERO;
}

PORTABLE bool reduction_seeks_smallest(Reduction reduction) {
  return reduction == REDUCE_MIN || reduction == REDUCE_ARGMIN;
}

PORTABLE bool reduction_gives_position(Reduction reduction) {
  return reduction == REDUCE_ARGMAX || reduction == REDUCE_ARGMIN;
}

// Each element of `out` comes from `segments` rows like that of `x`, which follow one another at a stride of
// their own. So two groups of axes can be reduced at once. Positions count through the segments in order.
typedef struct ReduceTask {
  Rows out, x;
  int64_t segments, segment_stride;
  Reduction reduction;
  double parameter;  // the correction of a variance, or the order of a norm
  bool batch_invariant;
} ReduceTask;

PORTABLE int64_t reduced_count(const ReduceTask *task) {
  return task->segments * task->x.length;
}

// Running sums or products. Both arrays have one dtype: a wide float, which is accumulated in float64, or a
// 64-bit integer, which wraps. `out` may be `x` itself.
typedef struct ScanTask {
  Rows out, x;
  bool multiplies, batch_invariant;
} ScanTask;

// `out` may be `x` itself.
typedef struct SoftmaxTask {
  Rows out, x;
  bool logarithm, batch_invariant;
} SoftmaxTask;

// Holds the sum of any row of integers exactly.
__extension__ typedef __int128 IntegerTotal;

#endif
