// A multistage cp.async pipeline that brings a GEMV's weights into shared memory.
//
// A *tile* is two runs of eight rows of weights, and a *slice* is 512 values of k of a tile. A block works
// through its slices in order, and prefetches the next few into a ring buffer. Each warp has one cache line
// of every row of a slice, and so needs no barrier with the others.
#ifndef TYCHO_BACKEND_CUDA_GEMV_RING_CUH
#define TYCHO_BACKEND_CUDA_GEMV_RING_CUH

#include "backend/cuda/gemm/gemv.h"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/runtime/chain.cuh"
#include "backend/cuda/tensor.cuh"

constexpr int TILE_ROWS = 2 * GEMV_LANES;
constexpr int LINE = 8, SLICE = WARPS * LINE;  // in vectors

// How a launch divides its work and its shared memory. Sizes are in vectors.
struct GemvPlan {
  int tiles, vectors;            // `vectors` is the length of a row
  int group;                     // the tiles that a block finishes together
  int slots;                     // of the ring
  int slot_rows;                 // those of the weights, and then those of `a`, unless a norm gives them
  int addresses, parts, staged;  // where these start, after the ring
};

inline __device__ int first_column(const FusedProduct &task, int tile) {
  return tile * GEMV_LANES / task.distance * task.distance + tile * GEMV_LANES;
}

inline __device__ uint4 *vectors_of(Strip strip, int row) {
  return reinterpret_cast<uint4 *>(strip.data + row * strip.pitch * 2);
}

// For up to ROWS rows of input. Addresses in shared memory are 32-bit offsets here.
template <int ROWS>
class Ring {
 public:
  __device__ Ring(const FusedProduct &task, const GemvPlan &plan, uint32_t shared)
      : task(task),
        plan(plan),
        lines(shared + threadIdx.x / WARP * plan.slot_rows * LINE_BYTES),
        target(kept(lines + own_row() * LINE_BYTES)),
        swizzle(kept((threadIdx.x % LINE ^ own_row()) * VECTOR_BYTES)),
        left(kept(plan.vectors - own_vector())),
        input(kept(vectors_of(task.a, own_row()) + own_vector())) {
    seek_tile();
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
      if (tile < plan.tiles) fetch_weights();
      advance();
    }
  }

  // Prefetches the input of those slices.
  __device__ void fill_input() const {
#pragma unroll 1
    for (int i = 0, from = 0; i < plan.slots; i++, from = from + SLICE < plan.vectors ? from + SLICE : 0)
      fetch_input(i * slot_size(), from);
  }

  // Calls `use(slot, start)` for each slice of the next tile in which this warp has a line. `slot` is its
  // offset from the first slot. The first prefetches must have completed.
  template <class Use>
  __device__ void pass_tile(Use use) {
    int end = plan.vectors - threadIdx.x / WARP * LINE;
#pragma unroll 1
    for (int from = 0; from < plan.vectors; from += SLICE) {
      await_batches(plan.slots - 1);
      __syncwarp();
      if (from < end) use(slot, from);
      __syncwarp();
      if (tile < plan.tiles) {
        fetch_weights();
        if (plan.slot_rows > TILE_ROWS) fetch_input(slot, start);
      }
      advance();
    }
  }

 private:
  static constexpr int LINE_BYTES = LINE * VECTOR_BYTES;
  static constexpr int AT_ONCE = WARP / LINE;  // rows that a warp copies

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

  // Points `rows` at the next tile. Rows past the end are clamped to the last one.
  __device__ void seek_tile() {
    int first = first_column(task, tile) + own_row();
#pragma unroll
    for (int row = 0; row < TILE_ROWS; row += AT_ONCE) {
      int column = first + row / GEMV_LANES * task.distance + row % GEMV_LANES;
      rows[row / AT_ONCE] = vectors_of(task.b, min(column, task.n - 1)) + own_vector();
    }
  }

  __device__ void fetch_weights() const {
#pragma unroll
    for (int row = 0; row < TILE_ROWS; row += AT_ONCE)
      stream_async(target_of(slot, row), rows[row / AT_ONCE] + start, start < left);
  }

  __device__ void fetch_input(uint32_t to, int from) const {
#pragma unroll
    for (int row = 0; row < GEMV_MAX_ROWS; row += AT_ONCE) {
      if (row < ROWS && row + own_row() < task.m)
        copy_async(target_of(to, TILE_ROWS + row), input + row * task.a.pitch / GEMV_LANES + from,
                   from < left);
    }
  }

  __device__ void advance() {
    close_batch();
    slot = slot + slot_size() < plan.slots * slot_size() ? slot + slot_size() : 0;
    start += SLICE;
    if (start < plan.vectors || tile >= plan.tiles) return;
    start = 0;
    tile += gridDim.x;
    if (tile < plan.tiles) seek_tile();
  }

  const FusedProduct &task;
  const GemvPlan &plan;
  uint32_t lines, target, swizzle;
  int left;  // of a row, from this lane's first vector on
  const uint4 *input, *rows[TILE_ROWS / AT_ONCE];
  int slot = 0;                      // where the oldest slice lies, and the next one will
  int tile = blockIdx.x, start = 0;  // of the next one
};

#endif
