// Work along the rows of an array.
#ifndef TYCHO_BACKEND_REDUCE_H
#define TYCHO_BACKEND_REDUCE_H

#include "base/element.h"
#include "base/layout.h"

// Reduces one row for each element of `out`. `rows` has the same shape and holds each row's first element.
typedef struct ReduceTask {
  Layout out, rows;
  int64_t length, stride;  // of every row, in elements
} ReduceTask;

typedef struct SoftmaxTask SoftmaxTask;
typedef struct TopkTask TopkTask;

#endif
