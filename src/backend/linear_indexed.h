// A linear layer that picks its weights by an index on the device, as a mixture of experts does.
#ifndef TYCHO_BACKEND_LINEAR_INDEXED_H
#define TYCHO_BACKEND_LINEAR_INDEXED_H

#include "backend/fault.h"
#include "base/element.h"
#include "base/layout.h"

// A *pair* is one choice of one row, and has the number row * top + choice. Its product is
// x[row, choice] * weights[index[row, choice]]^T. With `scales`, the products of a row
// are summed in float32, and only that sum is rounded. A pair with an entry out of range is reported, and
// takes the first expert.
//
// The last axis of `out`, `x` and `weights` has stride 1. The pairs, the experts, n and k are under 2^31.
typedef struct LinearIndexedTask {
  Layout out;      // {pairs, n}, or {rows, n} with `scales`
  Layout x;        // {rows, top, k}
  Layout weights;  // {experts, n, k}
  Layout index;    // {rows, top}
  Layout scales;   // {rows, top}, in float32 or a half type; it may have no data
  bool batch_invariant;
} LinearIndexedTask;

// The row of a pair in `x`.
PORTABLE char *pair_row(const Layout *layout, int64_t pair) {
  int64_t top = layout->shape.dims[1];
  int64_t offset = pair / top * layout->strides[0] + pair % top * layout->strides[1];
  return layout->data + offset * dtype_size(layout->dtype);
}

PORTABLE int64_t pair_expert(const LinearIndexedTask *task, int64_t pair, IndexFault *fault) {
  uint64_t entry = element_load(layout_address(&task->index, pair), task->index.dtype).as.u;
  int64_t experts = task->weights.shape.dims[0];
  if (entry < (uint64_t)experts) return (int64_t)entry;
  if (fault) fault_report(fault, FAULT_OF_INDEX, task->index.dtype, entry, experts);
  return 0;
}

PORTABLE float pair_scale(const LinearIndexedTask *task, int64_t pair) {
  return (float)element_load(layout_address(&task->scales, pair), task->scales.dtype).as.f;
}

#endif
