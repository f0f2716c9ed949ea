// The vectorised parts of the kernels that map rows to rows. `context` is the kernel's task.
#ifndef TYCHO_BACKEND_CPU_ROW_KERNELS_H
#define TYCHO_BACKEND_CPU_ROW_KERNELS_H

#include "backend/cpu/ops/tiles.h"
#include "backend/cpu/simd/dispatch.h"

PORTABLE float float_without_payload(float value) {
  return value == value ? value : NAN;
}

SIMD_DECLARE(void, scan_tile, (const void *context, const Tile *out, const Tile *x));
SIMD_DECLARE(void, softmax_tile, (const void *context, const Tile *out, const Tile *x));
SIMD_DECLARE(void, norm_rows, (const void *context, int64_t begin, int64_t end));
SIMD_DECLARE(void, rope_tokens, (const void *context, int64_t begin, int64_t end));

#endif
