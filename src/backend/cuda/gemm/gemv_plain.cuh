// How the GEMV copies and multiplies weights that have the dtype of its input.
//
// A line is one cache line. Half types are multiplied on tensor cores, so eight rows of input cost what one
// does.
#ifndef TYCHO_BACKEND_CUDA_GEMV_PLAIN_CUH
#define TYCHO_BACKEND_CUDA_GEMV_PLAIN_CUH

#include "backend/cuda/gemm/gemv_ring.cuh"

constexpr int PLAIN_LINE = CACHE_LINE / VECTOR_BYTES;

// For up to ROWS rows of input. A warp's share of a slot is the lines of the weights, and then those of the
// input.
template <class T, int ROWS>
class PlainWeights {
 public:
  static constexpr int LINE = PLAIN_LINE;
  static constexpr bool IS_COSTLY = false;  // in instructions and registers

  __device__ PlainWeights(const FusedProduct &task, const GemvPlan &plan, uint32_t shared, bool normed)
      : task(task),
        plan(plan),
        normed(normed),
        staged(shared + (plan.staged + threadIdx.x / WARP * LINE) * VECTOR_BYTES),
        lines(shared + threadIdx.x / WARP * plan.share * VECTOR_BYTES),
        target(kept(lines + own_row() * CACHE_LINE)),
        swizzle(kept((threadIdx.x % LINE ^ own_row()) * VECTOR_BYTES)),
        left(kept(plan.vectors - own_vector())) {
    int lane = threadIdx.x % WARP;
    if constexpr (sizeof(T) == sizeof(float)) {
      weights = kept(place(lane / QUAD, lane % QUAD * 2));
    } else {
      int row = ROWS == 1 ? 0 : min(lane % GEMV_LANES, task.m - 1);  // further sums are dropped
      weights = kept(place(lane % TILE_ROWS, lane / TILE_ROWS));
      for (int half = 0; half < 2; half++)
        inputs[half] = kept(input_place(row, half * LINE / 2 + lane / GEMV_LANES));
    }
  }

  __device__ static const uint4 *own_input(Strip strip) {
    return vectors_of<T>(strip, own_row()) + own_vector();
  }

  // Turns to the tile that starts with that row of weights. Rows past the end are clamped to the last one.
  __device__ void seek(Strip matrix, int first) {
#pragma unroll
    for (int row = 0; row < TILE_ROWS; row += AT_ONCE) {
      int column = column_of(first + own_row(), row, plan);
      rows[row / AT_ONCE] = vectors_of<T>(matrix, min(column, task.n - 1)) + own_vector();
    }
  }

  __device__ void fetch(uint32_t slot, int start, bool wanted) const {
    if (!wanted) return;
#pragma unroll
    for (int row = 0; row < TILE_ROWS; row += AT_ONCE)
      stream_async(target_of(slot, row), rows[row / AT_ONCE] + start, start < left);
  }

  __device__ void fetch_input(uint32_t slot, const uint4 *source, int start, bool wanted) const {
    if (!wanted) return;
#pragma unroll
    for (int row = 0; row < ROWS; row += AT_ONCE) {
      if (row + own_row() < (ROWS == 1 ? 1 : task.m))
        copy_async(target_of(slot, TILE_ROWS + row),
                   source + row * task.a.pitch * int64_t{sizeof(T)} / VECTOR_BYTES + start, start < left);
    }
  }

  // Brings a slice of one row into L2.
  __device__ void prefetch(Strip matrix, int row, int start) const {
    prefetch_stream(vectors_of<T>(matrix, row) + start,
                    min(WARPS * LINE, plan.vectors - start) * VECTOR_BYTES);
  }

  // Gives this warp's part of the ring's next pass, as an MMA's accumulator fragment.
  template <class Ring>
  __device__ void multiply(float (&part)[4], Ring &ring, int count) const {
    if constexpr (sizeof(T) == sizeof(float)) {
      multiply_floats(part, ring, count);
    } else {
      multiply_halves(part, ring);
    }
  }

 private:
  static constexpr int AT_ONCE = WARP / LINE;  // rows that a warp copies

  __device__ static int own_row() {
    return threadIdx.x % WARP / LINE;
  }

  __device__ static int own_vector() {
    return threadIdx.x / WARP * LINE + threadIdx.x % LINE;
  }

  // Where a vector of a row lies in the first slot. An XOR swizzle avoids bank conflicts among eight rows.
  __device__ uint32_t place(int row, int vector) const {
    return lines + row * CACHE_LINE + (vector ^ row % LINE) * VECTOR_BYTES;
  }

  __device__ uint32_t input_place(int row, int vector) const {
    return normed ? staged + (row * plan.staged_pitch + vector) * VECTOR_BYTES
                  : place(TILE_ROWS + row, vector);
  }

  // The destination of this lane's vector of the rows from `first` on. The swizzle follows the slot, as
  // stream_async needs.
  __device__ uint32_t target_of(uint32_t slot, int first) const {
    return ((target + slot) ^ swizzle ^ first % LINE * VECTOR_BYTES) + first * CACHE_LINE;
  }

  // Calls `use(slot, start)` for the slices of a pass in which this warp has a line.
  template <class Ring, class Use>
  __device__ void each_line(Ring &ring, Use use) const {
    int end = plan.vectors - threadIdx.x / WARP * LINE;
    auto read = [&](uint32_t slot, int start) {
      if (start < end) use(slot, start);
    };
    ring.pass(read, [] {});
  }

  // There are two sets of accumulators, so that an MMA need not wait for the previous one.
  template <class Ring>
  __device__ void multiply_halves(float (&part)[4], Ring &ring) const {
    float sums[2][4] = {};
    each_line(ring, [&](uint32_t slot, int start) {
#pragma unroll
      for (int half = 0; half < 2; half++) {
        auto square = [&](int vector) { return load_matrices(slot + (weights ^ vector * VECTOR_BYTES)); };
        uint4 x = load_matrices(inputs[half] + (normed ? start * VECTOR_BYTES : slot));
        multiply_add<T>(sums[0], square(4 * half), {x.x, x.y});
        multiply_add<T>(sums[1], square(4 * half + 2), {x.z, x.w});
      }
    });
#pragma unroll
    for (int i = 0; i < 4; i++) part[i] = sums[0][i] + sums[1][i];
  }

  // A quad has two rows of weights, and each of its lanes two vectors of their lines.
  template <class Ring>
  __device__ void multiply_floats(float (&part)[4], Ring &ring, int count) const {
    float sums[ROWS][2] = {};
    each_line(ring, [&](uint32_t slot, int start) {
#pragma unroll
      for (int i = 0; i < 2; i++) {
        uint32_t line = slot + (weights ^ i * VECTOR_BYTES), offset = normed ? start * VECTOR_BYTES : slot;
        float4 first = load_floats(line), second = load_floats(line + GEMV_LANES * CACHE_LINE);
#pragma unroll
        for (int row = 0; row < ROWS && row < count; row++) {
          float4 x = load_floats(input_place(row, threadIdx.x % QUAD * 2 + i) + offset);
          sums[row][0] = add_dot(sums[row][0], first, x);
          sums[row][1] = add_dot(sums[row][1], second, x);
        }
      }
    });
#pragma unroll
    for (int i = 0; i < 2 * ROWS; i++) {
      float sum = sums[i / 2][i % 2];
      for (int distance = 1; distance < QUAD; distance *= 2) sum += shuffle_xor(sum, distance);
      if (threadIdx.x % QUAD == i / 4) part[i % 2 * 2 + i / 2 % 2] = sum;
    }
  }

  const FusedProduct &task;
  const GemvPlan &plan;
  bool normed;
  uint32_t staged, lines, target, swizzle;
  int left;                     // of a row, from this lane's first vector on
  uint32_t weights, inputs[2];  // the addresses that this lane reads in the first slot
  const uint4 *rows[TILE_ROWS / AT_ONCE];
};

#endif
