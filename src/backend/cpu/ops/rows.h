// What the kernels along an axis share: finding and reading the elements of a row.
#ifndef TYCHO_BACKEND_CPU_ROWS_H
#define TYCHO_BACKEND_CPU_ROWS_H

#include "backend/cpu/ops/runs.h"
#include "backend/cpu/runtime/parallel.h"
#include "backend/reduce.h"
#include "base/element.h"

// One whole row. It may be longer than RUN_CAPACITY.
static inline Run row_at(const Rows *rows, int64_t number) {
  tycho_dtype dtype = rows->starts.dtype;
  return (Run){layout_address(&rows->starts, number), dtype, rows->stride * dtype_size(dtype), rows->length};
}

// The elements from `start` on, and `capacity` at most.
static inline Run row_part(Run row, int64_t start, int64_t capacity) {
  int64_t left = row.length - start;
  return (Run){row.data + start * row.stride, row.dtype, row.stride, left < capacity ? left : capacity};
}

// Loads up to RUN_CAPACITY elements from `start` on, and returns how many.
static inline int64_t row_load(tycho_scalar *values, Run row, int64_t start) {
  Run part = row_part(row, start, RUN_CAPACITY);
  run_load(values, part);
  return part.length;
}

#endif
