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

// Where they can, the launch bounds leave half of the registers for a second block of a grouped product, or
// for the next kernel of a chain.
template <class Tile>
constexpr int RESIDENT_BLOCKS = Tile::THREADS <= THREADS &&Tile::FORM !=
                                        TILED_SERIAL &&Tile::ROWS <= (Tile::KEY                     ? 64
                                                                      : Tile::FORM == TILED_GROUPED ? 128
                                                                                                    : 144)
                                    ? 2
                                    : 1;

// It stores packs of N elements of type Stored.
template <class Tile, template <class> class Loader, class Stored, int N>
__global__ void __launch_bounds__(Tile::THREADS, RESIDENT_BLOCKS<Tile>)
    tiled_kernel(const __grid_constant__ TiledProduct task,
                 const __grid_constant__ typename Loader<Tile>::Maps maps, Chaining chaining) {
  constexpr bool GROUPED = Tile::FORM == TILED_GROUPED;
  extern __shared__ __align__(1024) char memory[];
  char *stages = memory + TILED_BARRIER_BYTES;
  auto mark = [&](int i) {  // THROWAWAY
    if (!task.trace || threadIdx.x) return;
    int64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) : : "memory");
    task.trace[blockIdx.x % 132 * 8 + i] = now;
  };
  mark(0);  // THROWAWAY
  if (GROUPED) enter_chain(chaining);
  WorkItems<Tile> items(task);
  if (GROUPED && blockIdx.x >= items.count()) return await_chain();
  Loader<Tile> loader(task, maps, items, memory);
  if (!GROUPED) enter_chain(chaining);
  loader.start(!GROUPED && chaining.link == LINK_AHEAD);
  mark(1);  // THROWAWAY

  unsigned done = 0;  // the block's steps so far
  auto multiply = [&](typename Tile::Sums &sums, int step, int end) {
    Multiplier<Tile> multiplier;
#pragma unroll 1
    for (; step < end; step++, done++) {
      loader.await(done);
      if (done == 0) mark(2);  // THROWAWAY
      multiplier.add(sums, stages + done % Tile::STAGES * Tile::STAGE_BYTES, step,
                     [&] { loader.meanwhile(done); });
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
    mark(3);  // THROWAWAY
    // The next item is already arriving in all stages but the one that was used last.
    bool is_last = number + gridDim.x >= items.count();
    char *unused = is_last ? stages : stages + (done - 1) % Tile::STAGES * Tile::STAGE_BYTES;
    TileStore<Tile, Stored, N>(task, item, unused, is_last ? task.shared_bytes : Tile::STAGE_BYTES).run(sums);
    mark(4);  // THROWAWAY
  }
}

#endif
