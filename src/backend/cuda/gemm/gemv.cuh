// GEMV: a few rows times a matrix of weights, bound by memory bandwidth.
//
// The warps of a block split a tile along k. They multiply half types on tensor cores, so eight rows of input
// cost what one does. The order of a sum depends on k alone.
#ifndef TYCHO_BACKEND_CUDA_GEMV_CUH
#define TYCHO_BACKEND_CUDA_GEMV_CUH

#include "backend/cuda/gemm/gemv_finish.cuh"
#include "backend/cuda/gemm/gemv_norm.cuh"
#include "backend/cuda/gemm/gemv_parts.cuh"
#include "backend/cuda/runtime/chain.cuh"

// The input comes through the ring buffer, or from a fused norm. One kernel serves both, since the kernels of
// a chain must share a multiprocessor's instruction cache.
template <class T, int ROWS, class Tiles, bool RESIDUAL>
struct Operands {
  Ring<T, ROWS, Tiles> ring;
  StagedNorm<T, ROWS, RESIDUAL> norm;
  bool normed;
  uint32_t weights, inputs[2];  // this lane's addresses in the first slot

  __device__ Operands(const FusedProduct &task, const GemvPlan &plan, const Tiles &tiles, uint4 *shared)
      : ring(task, plan, tiles, shared_address(shared)),
        norm(task, plan, shared),
        normed(!Tiles::INDEXED && task.norm.x.data) {
    int lane = threadIdx.x % WARP;
    if constexpr (sizeof(T) == sizeof(float)) {
      weights = kept(ring.place(lane / QUAD, lane % QUAD * 2));
    } else {
      int row = ROWS == 1 ? 0 : min(lane % GEMV_LANES, task.m - 1);  // further sums are dropped
      weights = kept(ring.place(lane % TILE_ROWS, lane / TILE_ROWS));
      for (int half = 0; half < 2; half++)
        inputs[half] = kept(input_place(row, half * LINE / 2 + lane / GEMV_LANES));
    }
  }

  __device__ uint32_t input_place(int row, int vector) const {
    return normed ? shared_address(&norm.at(row, threadIdx.x / WARP * LINE + vector))
                  : ring.place(TILE_ROWS + row, vector);
  }

  __device__ void fetch_input() const {
    normed ? norm.fetch() : ring.fill_input();
  }

  __device__ void await_input() const {
    await_copies();
    if (normed) norm.normalize();
  }

  // Gives this warp's part of a pass, as an MMA's accumulator fragment.
  __device__ void multiply(float (&part)[4], int rows) {
    if constexpr (sizeof(T) == sizeof(float)) {
      multiply_floats(part, rows);
    } else {
      multiply_halves(part);
    }
  }

  // There are two sets of accumulators, so that an MMA need not wait for the previous one.
  __device__ void multiply_halves(float (&part)[4]) {
    float sums[2][4] = {};
    ring.pass([&](uint32_t slot, int start) {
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
  __device__ void multiply_floats(float (&part)[4], int rows) {
    float sums[ROWS][2] = {};
    ring.pass([&](uint32_t slot, int start) {
#pragma unroll
      for (int i = 0; i < 2; i++) {
        uint32_t line = slot + (weights ^ i * VECTOR_BYTES), offset = normed ? start * VECTOR_BYTES : slot;
        float4 first = load_floats(line), second = load_floats(line + GEMV_LANES * LINE * VECTOR_BYTES);
#pragma unroll
        for (int row = 0; row < ROWS && row < rows; row++) {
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
};

using Parts = RowParts<WARPS>;

// The launch bounds limit the registers, so that the next kernels of a chain fit on the same multiprocessor.
template <class T, int ROWS, class Tiles = DenseTiles, bool RESIDUAL = false>
__global__ void __launch_bounds__(THREADS, ROWS == 1 && !Tiles::INDEXED ? 4 : 3)
    gemv_kernel(const __grid_constant__ FusedProduct task, const __grid_constant__ GemvPlan plan,
                Chaining chaining) {
  extern __shared__ __align__(LINE * VECTOR_BYTES) uint4 gemv_shared[];
  enter_chain(chaining);
  if (blockIdx.x >= plan.tiles) return await_chain();
  int rows = ROWS == 1 ? 1 : task.m, item = threadIdx.x / GEMV_LANES;  // a row of a tile of the group
  Tiles tiles(task, plan);
  Operands<T, ROWS, Tiles, RESIDUAL> operands(task, plan, tiles, gemv_shared);
  Finisher<T> finisher(task, plan.distance,
                       reinterpret_cast<Addresses *>(gemv_shared + plan.addresses) + threadIdx.x);
  auto *parts = reinterpret_cast<Parts *>(gemv_shared + plan.parts);
  bool has_time = threadIdx.x / WARP * (WARP / GEMV_LANES) >= plan.group * rows;  // its warp finishes nothing
  operands.ring.fill(chaining.link == LINK_AHEAD && has_time);
  operands.ring.prefetch();
  for (int tile = blockIdx.x; tile < plan.tiles;) {
    int own_tile = tile + item / rows * gridDim.x;
    bool finishes = item < plan.group * rows && own_tile < plan.tiles, is_first = tile == blockIdx.x;
    if (finishes)
      finisher.locate(tiles.row(own_tile) + item % rows, tiles.column(own_tile) + threadIdx.x % GEMV_LANES);
    if (is_first) {
      await_chain();
      operands.fetch_input();
    }
    if (finishes) finisher.fetch();
    if (is_first) operands.await_input();
#pragma unroll 1
    for (int i = 0; i < plan.group && tile < plan.tiles; i++, tile += gridDim.x) {
      float sums[4] = {};
#pragma unroll 1
      for (int pass = 0; pass < tiles.passes(); pass++) {
        float part[4] = {};
        operands.multiply(part, rows);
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
