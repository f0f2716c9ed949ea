// A multistage cp.async pipeline that brings a GEMV's weights into shared memory.
//
// A *slice* is some columns of each row of a tile. A block works through its slices in order, and prefetches
// the next few into the *slots* of a ring buffer. Each warp has a *line* of every row of a slice, and so
// needs no barrier with the others. Positions along k count the 16-byte vectors of the input, and addresses
// in shared memory are 32-bit offsets.
#ifndef TYCHO_BACKEND_CUDA_GEMV_RING_CUH
#define TYCHO_BACKEND_CUDA_GEMV_RING_CUH

#include "backend/cuda/gemm/gemv_tiles.cuh"
#include "backend/cuda/runtime/chain.cuh"
#include "backend/cuda/tensor.cuh"

constexpr int CACHE_LINE = 128;  // bytes

// `Weights` copies the lines, and is PlainWeights or QuantizedWeights.
template <class Weights, class Tiles>
class Ring {
 public:
  __device__ Ring(Weights &weights, const FusedProduct &task, const GemvPlan &plan, const Tiles &tiles)
      : weights(weights), task(task), plan(plan), tiles(tiles), input(kept(Weights::own_input(task.a))) {
    seek();
  }

  // Prefetches the weights of the first slices. A burst would delay the small loads on which the running
  // kernels of a chain depend, so a kernel that is `early` fetches them one at a time.
  __device__ void fill(bool early) {
#pragma unroll 1
    for (int i = 0; i < plan.slots; i++) {
      if (early) await_copies();
      weights.fetch(slot, next.start, next.tile < plan.tiles);
      advance();
    }
  }

  // Brings the weights of the slices after those into L2.
  __device__ void prefetch() const {
    int thread = THREADS - 1 - threadIdx.x, row = thread % TILE_ROWS;
    if (thread / WARP * WARP >= plan.prefetched * TILE_ROWS) return;
    int slice = plan.slots + thread / TILE_ROWS;
    int start = slice % plan.slices * SLICE, pass = slice / plan.slices,
        tile = blockIdx.x + pass / tiles.passes() * gridDim.x;
    Strip matrix = tiles.weights(min(tile, plan.tiles - 1), pass % tiles.passes());
    int column = column_of(tiles.column(tile), row, plan);
    if (thread < plan.prefetched * TILE_ROWS && tile < plan.tiles && column < task.n)
      weights.prefetch(matrix, column, start);
  }

  // Prefetches the input of the first slices.
  __device__ void fill_input() const {
    Cursor cursor;
#pragma unroll 1
    for (int i = 0; i < plan.slots && cursor.tile < plan.tiles; i++, move_on(cursor)) {
      weights.fetch_input(i * plan.slot_bytes,
                          Tiles::INDEXED ? Weights::own_input(tiles.input(cursor.tile, cursor.pass)) : input,
                          cursor.start, true);
    }
  }

  // Calls `read(slot, start)` for each slice of the next pass, where `slot` is its offset from the first
  // slot. Then it refills that slot, and calls `compute()`. The first prefetches must have completed.
  template <class Read, class Compute>
  __device__ void pass(Read read, Compute compute) {
    int from = 0;
#pragma unroll 1
    do {
      await_batches(plan.slots - 1);
      __syncwarp();
      read(slot, from);
      __syncwarp();
      weights.fetch(slot, next.start, next.tile < plan.tiles);
      weights.fetch_input(slot, input, next.start, next.tile < plan.tiles && !is_normed<Tiles>(task));
      advance();
      compute();
      from += SLICE;
    } while (from < plan.vectors);
  }

 private:
  static constexpr int SLICE = WARPS * Weights::LINE;

  // A slice of this block.
  struct Cursor {
    int tile = blockIdx.x, pass = 0, start = 0;
  };

  __device__ void seek() {
    weights.seek(tiles.weights(next.tile, next.pass), tiles.column(next.tile));
    if constexpr (Tiles::INDEXED) input = Weights::own_input(tiles.input(next.tile, next.pass));
  }

  // Returns whether a new pass begins.
  __device__ bool move_on(Cursor &cursor) const {
    cursor.start += SLICE;
    if (cursor.start < plan.vectors || cursor.tile >= plan.tiles) return false;
    cursor.start = 0;
    if (Tiles::INDEXED && ++cursor.pass < tiles.passes()) return true;
    cursor.pass = 0;
    cursor.tile += gridDim.x;
    return cursor.tile < plan.tiles;
  }

  // Costly weights seek each time, since a branch would keep that from overlapping with their arithmetic.
  __device__ void advance() {
    close_batch();
    slot = slot == plan.last_slot ? 0 : slot + plan.slot_bytes;
    if (move_on(next) || (Weights::IS_COSTLY && !Tiles::INDEXED)) seek();
  }

  Weights &weights;
  const FusedProduct &task;
  const GemvPlan &plan;
  const Tiles &tiles;
  const uint4 *input;
  int slot = 0;  // where the oldest slice lies, and the next one will
  Cursor next;
};

#endif
