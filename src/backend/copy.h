// Copies and fills.
#ifndef TYCHO_BACKEND_COPY_H
#define TYCHO_BACKEND_COPY_H

#include "base/element.h"
#include "base/layout.h"
#include "base/random.h"

// Copies elements, converting them if the dtypes differ. The layouts have one shape and are coalesced.
typedef struct CopyTask {
  Layout dst, src;
  bool dst_on_host, src_on_host;
} CopyTask;

typedef enum FillKind { FILL_CONSTANT, FILL_RANGE, FILL_NORMAL } FillKind;

// The layout is coalesced.
typedef struct FillTask {
  Layout dst;
  FillKind kind;
  uint64_t bits;  // FILL_CONSTANT: the element, repeated to 64 bits. FILL_NORMAL: the seed
} FillTask;

// The element of a FILL_RANGE or FILL_NORMAL at a row-major position.
PORTABLE tycho_scalar fill_value(const FillTask *task, int64_t position) {
  if (task->kind == FILL_RANGE) return scalar_signed(position);
  return scalar_float(random_normal(task->bits, (uint64_t)position));
}

#endif
