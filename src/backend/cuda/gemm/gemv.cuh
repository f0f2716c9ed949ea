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
  auto stamp = [&](int i) {  // PROBE
    if constexpr (Weights::PROBED) {
      unsigned long long now;
      asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) : : "memory");
      if (threadIdx.x == 0 && blockIdx.x < 132)
        plan.trace[(plan.trace_slot * 132 + blockIdx.x) * 8 + i] = now;
    }
  };
  auto hint = [&](int when) {  // PROBE
    if (plan.when != when || threadIdx.x < THREADS - WARP) return;
#pragma unroll 1
    for (int i = 0; i < 3; i++) {
#pragma unroll 1
      for (int at = (threadIdx.x % WARP * gridDim.x + blockIdx.x) * 16384; at < plan.hint_bytes[i];
           at += WARP * gridDim.x * 16384)
        prefetch_stream(plan.hints[i] + at, min(16384, plan.hint_bytes[i] - at), plan.normal);
    }
  };
  stamp(0);
  if (plan.warm) {  // PROBE
    int word = 0;
#pragma unroll
    for (int i = 0; i < 5; i++)
      word |= reinterpret_cast<const int *>(
          &task)[min((threadIdx.x / WARP + i * WARPS) * 16, unsigned(sizeof task / 4 - 1))];
    if (word == 0x12345679 && plan.warm == 77) gemv_shared[0].x = 1;
  }
  enter_chain({chaining.link, chaining.followed && !plan.lead});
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
  stamp(7);
  ring.fill(plan.gentle && has_time);
  if constexpr (!Weights::IS_COSTLY) ring.prefetch();
  if constexpr (Weights::HINTS && !Tiles::INDEXED) {  // PROBE
    int thread = THREADS - 1 - threadIdx.x,
        tile = blockIdx.x + (thread / TILE_ROWS + plan.slots / plan.slices) * gridDim.x;
    int column = column_of(tiles.column(tile), thread % TILE_ROWS, plan);
    if (thread < plan.prefetched * TILE_ROWS && tile < plan.tiles && column < task.n)
      prefetch_stream(task.b.data + column * task.b.pitch, plan.planes.row_bytes, plan.normal);
  }
  bool dry = Weights::DRY && plan.dry;
  for (int tile = blockIdx.x; tile < plan.tiles; dry = false) {
    int own_tile = tile + item / rows * gridDim.x;
    bool finishes = item < plan.group * rows && own_tile < plan.tiles, is_first = tile == blockIdx.x;
    if (finishes && !(is_first && Weights::DRY && plan.dry && !dry))
      finisher.locate(tiles.row(own_tile) + item % rows, tiles.column(own_tile) + threadIdx.x % GEMV_LANES);
    if (is_first && !dry) {
      stamp(1);
      await_chain();
      stamp(2);
      normed ? norm.fetch() : ring.fill_input();
    }
    if (finishes && !dry) finisher.fetch();
    if (is_first) {
      await_copies();
      stamp(3);
      if (normed) norm.normalize(!dry);
      stamp(4);
    }
#pragma unroll 1
    for (int i = 0; !dry && i < plan.group && tile < plan.tiles; i++, tile += gridDim.x) {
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
    stamp(5);
    float values[2] = {};
    if (finishes) parts[item].gather(values);
    if (tile < plan.tiles) __syncthreads();
    if (finishes) finisher.finish(values, !dry);
    stamp(6);
  }
  if constexpr (Weights::HINTS) hint(3);
}

#endif
