// The kernels that finish a product in a launch of their own. They add up its partial sums, apply its terms
// and run its fused steps, also those that need a whole row or a whole head.
#ifndef TYCHO_BACKEND_CUDA_FINISH_H
#define TYCHO_BACKEND_CUDA_FINISH_H

#include "backend/cuda/cuda.h"
#include "backend/fused_product.h"

#ifdef __cplusplus
extern "C" {
#endif

PORTABLE int64_t pieces_in(int64_t length, int64_t piece) {
  return (length + piece - 1) / piece;
}

// The kernel for heads needs many registers, so its blocks are small enough to fit between its neighbours.
enum { FINISH_ROWS_THREADS = 256, FINISH_HEADS_THREADS = 128 };

// The parts of alpha * a * b^T. Their rows start at multiples of 32 bytes.
typedef struct PartialSums {
  const float *data;      // NULL if the product's `out` is complete, and only the steps remain
  int64_t pitch, stride;  // between rows, and between parts
  int count;
} PartialSums;

// A launch that is ready, so that nothing can fail between a product's two kernels.
typedef struct Finish {
  DeviceFunction *function;
  unsigned blocks, threads;
} Finish;

// Whether every step can load and store whole 16-byte packs.
bool is_in_packs(const FusedProduct *task);

// Whether these kernels can run the steps that follow the product.
bool finish_takes(const FusedProduct *task);

tycho_status finish_prepare(Finish *finish, int device, const FusedProduct *task);

// The kernel before it must have been launched with `followed` set to cuda_has_chains.
tycho_status finish_launch(Queue queue, Finish finish, const FusedProduct *task, PartialSums sums,
                           bool followed);

#ifdef __cplusplus
}
#endif

#endif
