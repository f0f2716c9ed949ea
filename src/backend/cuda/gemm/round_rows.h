// The argument of the kernel that rounds the activations of a product to float8.
#ifndef TYCHO_BACKEND_CUDA_ROUND_ROWS_H
#define TYCHO_BACKEND_CUDA_ROUND_ROWS_H

#include "backend/fused_product.h"

enum {
  SCALE_GROUP = 128,      // the columns that share a scale, unless a whole row does
  ROUNDING_LANES = 8,     // of a pack
  GATHERED_TOGETHER = 8,  // the scales of a row of weights that one thread copies
  ROUNDING_THREADS = 256
};

// Scales are {groups, rows}, as cuBLASLt reads them.
typedef struct RoundingTask {
  NormTask input;  // `x` is the rows. The rest counts only if it `normalizes`, and `out` never
  bool normalizes;
  int lanes, packs;  // the threads that share a row, and the most packs that one has
  int groups, scale_pitch;
  char *codes;  // {rows, k}, in the order that the weights have within a block
  float *scales;

  // Further blocks gather the scales of this many rows of weights.
  int weight_rows;
  QuantizedRow weights;  // the first
  int64_t weight_pitch;
  float *weight_scales;
} RoundingTask;

#endif
