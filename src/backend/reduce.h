// Work along the rows of an array. A NaN that it stores has no payload.
#ifndef TYCHO_BACKEND_REDUCE_H
#define TYCHO_BACKEND_REDUCE_H

#include "base/layout.h"

// An array seen as rows along one of its axes. Within a task, all `starts` have one shape.
typedef struct Rows {
  Layout starts;           // each row's first element
  int64_t length, stride;  // of every row, in elements
} Rows;

typedef enum Reduction {
  REDUCE_SUM,
  REDUCE_MEAN,
  REDUCE_MAX,
  REDUCE_MIN,
  REDUCE_ARGMAX,
  REDUCE_ARGMIN,
} Reduction;

PORTABLE bool reduction_adds(Reduction reduction) {
  return reduction == REDUCE_SUM || reduction == REDUCE_MEAN;
}

PORTABLE bool reduction_seeks_smallest(Reduction reduction) {
  return reduction == REDUCE_MIN || reduction == REDUCE_ARGMIN;
}

PORTABLE bool reduction_gives_position(Reduction reduction) {
  return reduction == REDUCE_ARGMAX || reduction == REDUCE_ARGMIN;
}

// The rows of `out` have one element.
typedef struct ReduceTask {
  Rows out, x;
  Reduction reduction;
} ReduceTask;

// `out` may be `x` itself.
typedef struct SoftmaxTask {
  Rows out, x;
  bool logarithm;
} SoftmaxTask;

// Holds the sum of any row of integers exactly.
__extension__ typedef __int128 IntegerTotal;

#endif
