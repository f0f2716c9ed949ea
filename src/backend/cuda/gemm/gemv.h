// Tycho's GEMV: a product of a few rows of float16 or bfloat16, with the steps that a graph may fuse into it.
#ifndef TYCHO_BACKEND_CUDA_GEMV_H
#define TYCHO_BACKEND_CUDA_GEMV_H

#include "backend/cuda/cuda.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  GEMV_MAX_ROWS = 8,
  GEMV_LANES = 8,             // of a 16-byte vector; also the columns of half a tile
  GEMV_MAX_STAGED = 21 << 10  // elements of the rows that it normalizes, with the norm's weight and bias
};

bool gemv_can_describe(const GemmProblem *problem);
void gemv_describe(FusedProduct *gemv, const GemmProblem *problem, const GemmTask *task);

bool gemv_serves(const GemmProblem *problem);
tycho_status cuda_gemv(Queue queue, const FusedProduct *task, Chaining chaining);

// The kernel for small products of more rows takes the same task, without further steps.
bool small_gemm_serves(const GemmProblem *problem);
tycho_status cuda_small_gemm(Queue queue, const FusedProduct *task);

// The kernel for a batch of dot products.
bool dots_serve(const GemmProblem *problem);
tycho_status cuda_dots(Queue queue, const GemmProblem *problem, const GemmTask *task);

#ifdef __cplusplus
}
#endif

#endif
