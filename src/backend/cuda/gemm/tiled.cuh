// The tiled product: rows of input times a matrix of plain or quantised weights, or the groups of rows of a
// mixture of experts.
//
// The blocks are persistent, and their multistage pipeline runs on from one work item into the next. The
// splits of k are added in their order: by a cluster, by one block, or from partial sums by the kernels of
// finish.h. So only their number changes the bits of the result.
#ifndef TYCHO_BACKEND_CUDA_TILED_CUH
#define TYCHO_BACKEND_CUDA_TILED_CUH

#include "backend/cuda/gemm/tiled_boxes.cuh"
#include "backend/cuda/gemm/tiled_copies.cuh"
#include "backend/cuda/gemm/tiled_store.cuh"

template <class Tile, class Stored, int N, class Loader>
__device__ __forceinline__ void consume(const TiledProduct &task, WorkItems<Tile> items, Loader &loader,
                                        char *memory) {
  char *stages = memory + TILED_BARRIER_BYTES;
  StageSlot<Tile> slot;
  auto multiply = [&](typename Tile::Sums &sums, int step, int end) {
    Multiplier<Tile> multiplier;
#pragma unroll 1
    for (; step < end; step++, slot.advance()) {
      loader.await(slot);
      multiplier.add(sums, stages + slot.number * Tile::STAGE_BYTES, step, [&] { loader.meanwhile(slot); });
    }
    multiplier.settle(sums, task.alpha);
  };
#pragma unroll 1
  for (int number = blockIdx.x; number < items.count(); number += gridDim.x) {
    WorkItem item = items[number];
    typename Tile::Sums sums;
    if constexpr (Tile::FORM == TILED_SERIAL) {
#pragma unroll 1
      for (int split = 0; split < task.splits; split++) {
        typename Tile::Sums part;
        multiply(part, items.first_step(split), items.first_step(split + 1));
#pragma unroll
        for (int i = 0; i < Tile::ROWS / 2; i++)
          sums.at(i % 2, i / 2) = __fadd_rn(sums.at(i % 2, i / 2), part.at(i % 2, i / 2));
      }
    } else {
      multiply(sums, item.first_step, item.end_step);
    }
    await_chain();
    // The next item is already arriving in all stages but the one that was used last.
    bool is_last = number + gridDim.x >= items.count();
    char *unused = is_last ? stages : stages + slot.before(1) * Tile::STAGE_BYTES;
    TileStore<Tile, Stored, N>(task, item, unused, is_last ? task.shared_bytes : Tile::STAGE_BYTES)
        .run(sums, reinterpret_cast<Barriers<Tile> *>(memory)->splits);
    if constexpr (HAS_WGMMA) {
      if (!is_last) hopper::fence_async_proxy();
    }
  }
}

// It stores packs of N elements of type Stored. The launch bounds serve to set the registers.
template <class Tile, template <class> class Loader, class Stored, int N>
__global__ void __launch_bounds__((64 << 10) / Tile::REGISTERS / 128 * 128, 1)
    tiled_kernel(const __grid_constant__ TiledProduct task,
                 const __grid_constant__ typename Loader<Tile>::Maps maps, Chaining chaining) {
  constexpr bool GROUPED = Tile::FORM == TILED_GROUPED;
  extern __shared__ __align__(1024) char shared[];
  // The compiler would work this address out again in every step.
  auto memory = static_cast<char *>(__cvta_shared_to_generic(__shfl_sync(~0U, shared_address(shared), 0)));
  if (GROUPED) enter_chain(chaining);
  WorkItems<Tile> items(task);
  if (GROUPED && blockIdx.x >= items.count()) return await_chain();
  Loader<Tile> loader(task, maps, items, memory);
  if (!GROUPED) enter_chain(chaining);
  loader.run(!GROUPED && chaining.link == LINK_AHEAD,
             [&] { consume<Tile, Stored, N>(task, items, loader, memory); });
}

#endif
