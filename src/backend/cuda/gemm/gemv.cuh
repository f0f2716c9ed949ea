// GEMV: a few rows times a matrix of weights, bound by memory bandwidth.
//
// The warps of a block split a tile along k. The input comes through the ring buffer, or from a fused norm.
// One kernel serves both, since the kernels of a chain must share a multiprocessor's instruction cache.
#ifndef TYCHO_BACKEND_CUDA_GEMV_CUH
#define TYCHO_BACKEND_CUDA_GEMV_CUH

#include "backend/cuda/gemm/gemv_finish.cuh"
#include "backend/cuda/gemm/gemv_norm.cuh"
#include "backend/cuda/gemm/gemv_parts.cuh"
#include "backend/cuda/gemm/gemv_plain.cuh"

using Parts = RowParts<WARPS>;

// The launch bounds limit the registers, so that the next kernels of a chain fit on the same multiprocessor.
template <class T, int ROWS, class Tiles = DenseTiles, bool RESIDUAL = false,
          class Weights = PlainWeights<T, ROWS>>
__global__ void __launch_bounds__(THREADS, Weights::IS_COSTLY             ? 2
                                           : ROWS == 1 && !Tiles::INDEXED ? 4
                                                                          : 3)
    gemv_kernel(const __grid_constant__ FusedProduct task, const __grid_constant__ GemvPlan plan,
                Chaining chaining) {
  extern __shared__ __align__(CACHE_LINE) uint4 gemv_shared[];
  enter_chain(chaining);
  if (blockIdx.x >= plan.tiles) return await_chain();
  int rows = ROWS == 1 ? 1 : task.m, item = threadIdx.x / GEMV_LANES;  // a row of a tile of the group
  Tiles tiles(task, plan);
  bool normed = is_normed<Tiles>(task);
  Weights weights(task, plan, shared_address(gemv_shared), normed);
  Ring<Weights, Tiles> ring(weights, task, plan, tiles);
  StagedNorm<T, ROWS, RESIDUAL> norm(task, plan, gemv_shared);
  Finisher<T> finisher(task, plan.distance,
                       reinterpret_cast<Addresses *>(gemv_shared + plan.addresses) + threadIdx.x);
  auto *parts = reinterpret_cast<Parts *>(gemv_shared + plan.parts);
  bool has_time = threadIdx.x / WARP * (WARP / GEMV_LANES) >= plan.group * rows;  // its warp finishes nothing
  ring.fill(chaining.link == LINK_AHEAD && has_time);
  if constexpr (!Weights::IS_COSTLY) ring.prefetch();
  for (int tile = blockIdx.x; tile < plan.tiles;) {
    int own_tile = tile + item / rows * gridDim.x;
    bool finishes = item < plan.group * rows && own_tile < plan.tiles, is_first = tile == blockIdx.x;
    if (finishes)
      finisher.locate(tiles.row(own_tile) + item % rows, tiles.column(own_tile) + threadIdx.x % GEMV_LANES);
    if (is_first) {
      await_chain();
      normed ? norm.fetch() : ring.fill_input();
    }
    if (finishes) finisher.fetch();
    if (is_first) {
      await_copies();
      if (normed) norm.normalize();
    }
#pragma unroll 1
    for (int i = 0; i < plan.group && tile < plan.tiles; i++, tile += gridDim.x) {
      float sums[4] = {};
#pragma unroll 1
      for (int pass = 0; pass < tiles.passes(); pass++) {
        float part[4] = {};
        weights.multiply(part, ring, rows);
#pragma unroll
        for (int entry = 0; entry < 4; entry++)
          sums[entry] = tiles.add_pass(sums[entry], part[entry], tile, pass);
      }
      Parts::share(parts + i * rows, rows, [&](int entry) { return sums[entry]; });
    }
    __syncthreads();
    float values[2] = {};
    if (finishes) parts[item].gather(values);
    if (tile < plan.tiles) __syncthreads();
    if (finishes) finisher.finish(values);
  }
}

#endif
