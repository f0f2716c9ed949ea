// A counting sort of the pairs of linear_indexed by expert, in one block. It also cuts each expert's pairs
// into groups. Their order within an expert varies, which no product depends on.
#ifndef TYCHO_BACKEND_CUDA_GROUPED_SORT_CUH
#define TYCHO_BACKEND_CUDA_GROUPED_SORT_CUH

#include "backend/cuda/gemm/tiled.h"
#include "backend/cuda/runtime/chain.cuh"

// Gives the sum of `total` and of the earlier lanes' values, and adds the whole warp's to `total`.
inline __device__ int scan_warp(int value, int &total) {
  int sum = value;
  for (int distance = 1; distance < WARP; distance *= 2) {
    int earlier = __shfl_up_sync(~0U, sum, distance);
    if (threadIdx.x % WARP >= distance) sum += earlier;
  }
  int before = total + sum - value;
  total += shuffle_from(sum, WARP - 1);
  return before;
}

// One warp turns each expert's count into its first place.
inline __device__ void make_groups(const TiledProduct &product, int *counts, int experts) {
  int pairs = 0, groups = 0, rows = product.group_rows;
  for (int expert = threadIdx.x; expert - threadIdx.x < experts; expert += WARP) {
    int count = expert < experts ? counts[expert] : 0, first = scan_warp(count, pairs);
    RowGroup *group = product.groups + scan_warp((count + rows - 1) / rows, groups);
    if (expert < experts) counts[expert] = first;
    for (int done = 0; done < count; done += rows) *group++ = {first + done, min(rows, count - done), expert};
  }
  if (threadIdx.x == 0) *product.group_count = groups;
}

__global__ void __launch_bounds__(1024)
    sort_pairs(const __grid_constant__ LinearIndexedTask task, const __grid_constant__ TiledProduct product,
               IndexFault *fault, Chaining chaining) {
  extern __shared__ int counts[];
  enter_chain(chaining);
  int experts = static_cast<int>(task.weights.shape.dims[0]),
      pairs = static_cast<int>(layout_count(&task.index));
  for (int expert = threadIdx.x; expert < experts; expert += blockDim.x) counts[expert] = 0;
  await_chain();
  __syncthreads();
  for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x)
    atomicAdd(&counts[pair_expert(&task, pair, fault)], 1);
  __syncthreads();
  if (threadIdx.x < WARP) make_groups(product, counts, experts);
  __syncthreads();
  for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x) {
    int place = atomicAdd(&counts[pair_expert(&task, pair, nullptr)], 1);
    product.pairs[place] = {pair_row(&task.x, pair) - task.x.data, pair,
                            task.scales.data ? pair_scale(&task, pair) : 1};
  }
}

#endif
