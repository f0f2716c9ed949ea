// A multistage cp.async pipeline that brings a GEMV's weights into shared memory.
//
// A *slice* is 1,024 bytes of each row of a tile. A block works
// through its slices in order, and prefetches the next few into a ring buffer. Each warp has one cache line
// of every row of a slice, and so needs no barrier with the others.
#ifndef TYCHO_BACKEND_CUDA_GEMV_RING_CUH
#define TYCHO_BACKEND_CUDA_GEMV_RING_CUH

#include "backend/cuda/gemm/gemv_tiles.cuh"
#include "backend/cuda/runtime/chain.cuh"
#include "backend/cuda/tensor.cuh"

constexpr int LINE = 8, SLICE = WARPS * LINE;  // in vectors

// For up to ROWS rows of input. Addresses in shared memory are 32-bit offsets here.
template <class T, int ROWS, class Tiles>
class Ring {
 public:
  __device__ Ring(const FusedProduct &task, const GemvPlan &plan, const Tiles &tiles, uint32_t shared)
      : task(task),
        plan(plan),
        tiles(tiles),
        lines(shared + threadIdx.x / WARP * plan.slot_rows * LINE_BYTES),
        target(kept(lines + own_row() * LINE_BYTES)),
        swizzle(kept((threadIdx.x % LINE ^ own_row()) * VECTOR_BYTES)),
        left(kept(plan.vectors - own_vector())),
        input(kept(own_input(task.a))) {
    seek();
  }

  // Where a vector of a row lies in the first slot. An XOR swizzle avoids bank conflicts among eight rows.
  __device__ uint32_t place(int row, int vector) const {
    return lines + row * LINE_BYTES + (vector ^ row % LINE) * VECTOR_BYTES;
  }

  // Prefetches the weights of the first slices. A burst would delay the small loads on which the running
  // kernels of a chain depend, so a kernel that is `early` fetches them one at a time.
  __device__ void fill(bool early) {
#pragma unroll 1
    for (int i = 0; i < plan.slots; i++) {
      if (early) await_copies();
      if (next.tile < plan.tiles) fetch_weights();
      advance();
    }
  }

  // Brings the weights of the slices after those into L2.
  __device__ void prefetch() const {
    int thread = THREADS - 1 - threadIdx.x, row = thread % TILE_ROWS;
    if (thread / WARP * WARP >= plan.prefetched * TILE_ROWS) return;
    int slice = plan.slots + thread / TILE_ROWS, slices = (plan.vectors + SLICE - 1) / SLICE;
    int start = slice % slices * SLICE, pass = slice / slices,
        tile = blockIdx.x + pass / tiles.passes() * gridDim.x;
    Strip weights = tiles.weights(min(tile, plan.tiles - 1), pass % tiles.passes());
    int column = tiles.column(tile) + row / GEMV_LANES * plan.distance + row % GEMV_LANES;
    if (thread < plan.prefetched * TILE_ROWS && tile < plan.tiles && column < task.n)
      prefetch_stream(vectors_of<T>(weights, column) + start,
                      min(SLICE, plan.vectors - start) * VECTOR_BYTES);
  }

  // Prefetches the input of those slices.
  __device__ void fill_input() const {
    Cursor cursor;
#pragma unroll 1
    for (int i = 0; i < plan.slots && cursor.tile < plan.tiles; i++, move_on(cursor))
      fetch_input(i * slot_size(), Tiles::INDEXED ? own_input(tiles.input(cursor.tile, cursor.pass)) : input,
                  cursor.start);
  }

  // Calls `use(slot, start)` for each slice of the next pass in which this warp has a line. `slot` is its
  // offset from the first slot. The first prefetches must have completed.
  template <class Use>
  __device__ void pass(Use use) {
    int end = plan.vectors - threadIdx.x / WARP * LINE;
#pragma unroll 1
    for (int from = 0; from < plan.vectors; from += SLICE) {
      await_batches(plan.slots - 1);
      __syncwarp();
      if (from < end) use(slot, from);
      __syncwarp();
      if (next.tile < plan.tiles) {
        fetch_weights();
        if (plan.slot_rows > TILE_ROWS) fetch_input(slot, input, next.start);
      }
      advance();
    }
  }

 private:
  static constexpr int LINE_BYTES = LINE * VECTOR_BYTES;
  static constexpr int AT_ONCE = WARP / LINE;  // rows that a warp copies

  // A slice of this block.
  struct Cursor {
    int tile = blockIdx.x, pass = 0, start = 0;
  };

  __device__ int slot_size() const {
    return plan.slot_rows * SLICE * VECTOR_BYTES;
  }

  __device__ static int own_row() {
    return threadIdx.x % WARP / LINE;
  }

  __device__ static int own_vector() {
    return threadIdx.x / WARP * LINE + threadIdx.x % LINE;
  }

  // The destination of this lane's vector of the rows from `first` on. The swizzle follows the slot, as
  // stream_async needs.
  __device__ uint32_t target_of(uint32_t slot, int first) const {
    return ((target + slot) ^ swizzle ^ first % LINE * VECTOR_BYTES) + first * LINE_BYTES;
  }

  __device__ static const uint4 *own_input(Strip strip) {
    return vectors_of<T>(strip, own_row()) + own_vector();
  }

  // Points `rows` at the next pass. Rows past the end are clamped to the last one.
  __device__ void seek() {
    int first = tiles.column(next.tile) + own_row();
    Strip weights = tiles.weights(next.tile, next.pass);
#pragma unroll
    for (int row = 0; row < TILE_ROWS; row += AT_ONCE) {
      int column = first + row / GEMV_LANES * plan.distance + row % GEMV_LANES;
      rows[row / AT_ONCE] = vectors_of<T>(weights, min(column, task.n - 1)) + own_vector();
    }
    if constexpr (Tiles::INDEXED) input = own_input(tiles.input(next.tile, next.pass));
  }

  __device__ void fetch_weights() const {
#pragma unroll
    for (int row = 0; row < TILE_ROWS; row += AT_ONCE)
      stream_async(target_of(slot, row), rows[row / AT_ONCE] + next.start, next.start < left);
  }

  __device__ void fetch_input(uint32_t to, const uint4 *source, int from) const {
#pragma unroll
    for (int row = 0; row < ROWS; row += AT_ONCE) {
      if (row + own_row() < (ROWS == 1 ? 1 : task.m))
        copy_async(target_of(to, TILE_ROWS + row),
                   source + row * task.a.pitch * int64_t{sizeof(T)} / VECTOR_BYTES + from, from < left);
    }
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

  __device__ void advance() {
    close_batch();
    slot = slot + slot_size() < plan.slots * slot_size() ? slot + slot_size() : 0;
    if (move_on(next)) seek();
  }

  const FusedProduct &task;
  const GemvPlan &plan;
  const Tiles &tiles;
  uint32_t lines, target, swizzle;
  int left;  // of a row, from this lane's first vector on
  const uint4 *input, *rows[TILE_ROWS / AT_ONCE];
  int slot = 0;  // where the oldest slice lies, and the next one will
  Cursor next;
};

#endif
