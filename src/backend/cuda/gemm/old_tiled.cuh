// The tiled product: tens of rows times a matrix of weights, or the groups of rows of a mixture of experts.
//
// The blocks are persistent, and their multistage cp.async pipeline runs on from one work item into the next.
// Apart from a gate the kernel only stores sums; those of finish.h add up the splits of k and run the
// epilogue.
#ifndef TYCHO_BACKEND_CUDA_TILED_CUH
#define TYCHO_BACKEND_CUDA_TILED_CUH

#include "backend/cuda/gemm/old_tiled_store.cuh"

// The launch bounds leave registers for a second block of a grouped product, or for the next kernel of a
// chain.
template <class T, int ROWS, int PANELS, int STAGES, TiledForm FORM>
__global__ void __launch_bounds__(THREADS, ROWS <= TILED_COLUMNS ? 2 : 1)
    tiled_kernel(const __grid_constant__ TiledProduct task, Chaining chaining) {
  constexpr int STAGE_BYTES = PANELS * PANEL_BYTES<ROWS>;
  extern __shared__ __align__(1024) char stages[];
  using Sums = TileSums<T, ROWS>;
  enter_chain(chaining);
  WorkItems<PANELS, FORM> items(task);
  if (blockIdx.x >= items.count()) return await_chain();
  uint32_t first = shared_address(stages), end = first + STAGES * STAGE_BYTES;
  StageLoader<T, ROWS, PANELS, FORM> loader(task, items), early = loader;
  // A burst would delay the small loads of the kernels that still run, so it fetches one stage at a time.
  bool is_early = FORM != TILED_GROUPED && chaining.link == LINK_AHEAD;
#pragma unroll 1
  for (int i = 0; is_early && i < STAGES && !early.has_ended(); i++, early.advance()) {
    await_copies();
    early.fetch_weights(first + i * STAGE_BYTES);
  }
  await_chain();
  auto refill = [&](uint32_t stage, bool with_weights) {
    if (!loader.has_ended()) {
      loader.fetch_input(stage);
      if (with_weights) loader.fetch_weights(stage);
      loader.advance();
    }
    close_batch();
  };
#pragma unroll 1
  for (int i = 0; i < STAGES; i++) refill(first + i * STAGE_BYTES, !is_early);

  uint32_t stage = first, used = end;  // `used` is the previous stage, which the barrier frees
#pragma unroll 1
  for (int number = blockIdx.x; number < items.count(); number += gridDim.x) {
    WorkItem item = items[number];
    Sums sums;
#pragma unroll 1
    for (int step = 0; step < item.steps; step++) {
      if (used == end) {
        await_batches<STAGES - 1>();
      } else {
        await_batches<STAGES - 2>();
      }
      Sums::publish();
      __syncthreads();
      sums.template add<PANELS>(stage, [&] {
        if (used != end) refill(used, true);
      });
      used = stage;
      stage = stage + STAGE_BYTES < end ? stage + STAGE_BYTES : first;
    }
    if constexpr (FORM == TILED_GATED) {
      store_gated<T>(sums, task, item, stages + (used - first));
    } else if (sizeof(T) == sizeof(float) || task.wide) {
      store_sums<float, FORM == TILED_GROUPED>(sums, task, item);
    } else {
      store_sums<T, FORM == TILED_GROUPED>(sums, task, item);
    }
  }
}

#endif
