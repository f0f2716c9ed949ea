// The products of a batch-invariant stream that one launch of the tiled kernel cannot run.
#ifndef TYCHO_BACKEND_CUDA_INVARIANT_H
#define TYCHO_BACKEND_CUDA_INVARIANT_H

#include "backend/cuda/cuda.h"

enum { ORDERED_THREADS = 256, ORDERED_SIDE = 4 };  // a warp has that many rows, and as many columns

// The rows of `a` and the columns of `b` are contiguous, and as well aligned as packed ones.
tycho_status invariant_workspace(size_t *workspace, const GemmProblem *problem, int device);
tycho_status cuda_invariant_gemm(Queue queue, const GemmProblem *problem, const GemmTask *task,
                                 void *workspace);

#endif
