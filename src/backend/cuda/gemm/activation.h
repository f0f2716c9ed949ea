// What follows a cuBLASLt product that has an activation.
#ifndef TYCHO_BACKEND_CUDA_GEMM_ACTIVATION_H
#define TYCHO_BACKEND_CUDA_GEMM_ACTIVATION_H

#include "backend/cuda/cuda.h"

#ifdef __cplusplus
extern "C" {
#endif

// Applies ReLU to the result, or recomputes the elements for which the library's GELU gave NaN. A product
// with GELU must have no c and no float8 operands.
tycho_status finish_activation(Queue queue, const GemmProblem *problem, const GemmTask *task);

#ifdef __cplusplus
}
#endif

#endif
