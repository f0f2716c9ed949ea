// The split-k reduction within a block: warps pass their partial sums to the threads that run the epilogue.
#ifndef TYCHO_BACKEND_CUDA_GEMV_PARTS_CUH
#define TYCHO_BACKEND_CUDA_GEMV_PARTS_CUH

#include "backend/cuda/gemm/gemv.h"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/tensor.cuh"

// The partial sums of one row of a tile, in shared memory: from each warp, two columns for each thread that
// finishes.
template <int SHARING_WARPS>
struct RowParts {
  float2 parts[SHARING_WARPS][GEMV_LANES];

  // `sum(i)` is this lane's entry i of the MMA's accumulator fragment.
  template <class Sum>
  __device__ static void share(RowParts *tile, int rows, Sum sum) {
    for (int i = 0; i < 2; i++) {
      int row = 2 * (threadIdx.x % QUAD) + i;
      if (row < rows) tile[row].parts[threadIdx.x / WARP][threadIdx.x % WARP / QUAD] = {sum(i), sum(2 + i)};
    }
  }

  __device__ void gather(float (&values)[2]) const {
    for (auto &part : parts) {
      values[0] += part[threadIdx.x % GEMV_LANES].x;
      values[1] += part[threadIdx.x % GEMV_LANES].y;
    }
  }
};

#endif
