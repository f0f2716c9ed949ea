// Launching the tiled kernel, for a plain product and for a grouped one.
#ifndef TYCHO_BACKEND_CUDA_TILED_LAUNCH_H
#define TYCHO_BACKEND_CUDA_TILED_LAUNCH_H

#include "backend/cuda/gemm/tiled_cut.h"
#include "backend/cuda/runtime/driver.h"

enum { TILED_MAX_LENGTH = 1 << 22 };  // of n and of k

// The one or two launches of a tiled product, with their kernels fetched.
typedef struct TiledLaunch {
  CUtensorMap maps[1 + TILED_PLANES];  // of the input, and of each plane
  TiledProduct task;
  DeviceFunction *kernel;
  TiledForm form;
  bool has_boxes;
  int lines, panels, stages, stage_bytes, blocks_per_multiprocessor;
  PartialSums sums;
  Finish finish;  // without a function, there is nothing to finish
} TiledLaunch;

// Whether the kernel can multiply these dtypes and this layout of weights, at any number of rows.
bool tiled_takes(const FusedProduct *product);

// The kernel stores `count` partial sums of each element at `partials`, or, if that is NULL, the product
// itself.
tycho_status tiled_prepare(TiledLaunch *launch, int device, const FusedProduct *product, TiledCut cut,
                           void *partials, int count);

// `items` is the most work items that there can be.
tycho_status tiled_launch(Queue queue, TiledLaunch *launch, const FusedProduct *product, int64_t items,
                          Chaining chaining);

#endif
