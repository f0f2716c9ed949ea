// Launching the tiled kernel, for a plain product and for a grouped one.
#ifndef TYCHO_BACKEND_CUDA_TILED_LAUNCH_H
#define TYCHO_BACKEND_CUDA_TILED_LAUNCH_H

#include "backend/cuda/gemm/finish.h"
#include "backend/cuda/gemm/old_tiled.h"

enum {
  TILED_MAX_ROWS = 176,       // of a group
  TILED_MAX_LENGTH = 1 << 22  // of n and of k
};

// The one or two launches of a tiled product, with their kernels fetched.
typedef struct TiledLaunch {
  TiledProduct task;
  DeviceFunction *kernel;
  int panels, stages, stage_bytes, blocks_per_multiprocessor;
  PartialSums sums;
  Finish finish;  // without a function, there is nothing to finish
} TiledLaunch;

// The bytes of `count` partial sums of each element of the result.
size_t old_partial_sums_size(const FusedProduct *product, int64_t count);

// For groups of up to `group_rows` rows. The kernel stores `count` partial sums of each element at
// `partials`, or, if that is NULL, the product itself.
tycho_status old_tiled_prepare(TiledLaunch *launch, int device, const FusedProduct *product, int group_rows,
                           float *partials, int count);

// `items` is the most work items that there can be.
tycho_status old_tiled_launch(Queue queue, TiledLaunch *launch, const FusedProduct *product, int64_t items,
                          Chaining chaining);

size_t old_tiled_workspace(const FusedProduct *product, int device);
tycho_status old_cuda_tiled(Queue queue, const FusedProduct *product, void *workspace, Chaining chaining);
#endif
