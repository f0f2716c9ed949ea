// What the kernels of quantized.cuh get beside their task.
#ifndef TYCHO_BACKEND_CUDA_OPS_QUANTIZED_H
#define TYCHO_BACKEND_CUDA_OPS_QUANTIZED_H

#include "backend/quantize.h"
#include "backend/quantized_fields.h"

enum { QUANTIZED_THREADS = 256, PACKED_ROWS = 4 };

// The threads of one launch: `per_row` for each of `rows` rows, or in pack_fields groups of rows. They are
// fewer than 2^31.
typedef struct RowThreads {
  int64_t first_row;
  unsigned rows, per_row;
  bool across_rows;  // neighbouring threads have neighbouring rows
} RowThreads;

// How many threads share a group in quantize: a power of two, up to a warp.
PORTABLE_CONSTEXPR int quantize_team(int group) {
  int team = 1;
  while (team < 32 && (!group || team * QUANTIZED_BLOCK < group)) team *= 2;
  return team;
}

#endif
