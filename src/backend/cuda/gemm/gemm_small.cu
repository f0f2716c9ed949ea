// Products so small that the time is all in launching them, which takes cuBLASLt twice as long as a kernel.
//
// A block has one tile of 16 columns and 8 rows. Its MMA warps split k and load straight from global memory,
// while the others prepare the epilogue. The order of a sum depends on k alone.
#include "backend/cuda/gemm/gemv_finish.cuh"
#include "backend/cuda/gemm/gemv_parts.cuh"
#include "backend/cuda/gemm/gemv_tiles.cuh"
#include "backend/cuda/runtime/chain.cuh"

namespace {

constexpr int ROWS = 8, MULTIPLYING_WARPS = 4;
constexpr int MULTIPLIERS = MULTIPLYING_WARPS * WARP, FINISHERS = ROWS * GEMV_LANES;

// Rows past the end are clamped to the last one, and their sums are dropped.
__device__ const uint4 *row_of(Strip strip, int row, int count) {
  return reinterpret_cast<const uint4 *>(strip.data + min(row, count - 1) * strip.pitch * 2);
}

// Permuting k alike in both operands leaves the dot product unchanged, so each lane loads whole vectors.
template <class T>
__device__ void multiply(float (&sums)[4], const FusedProduct &task, int first_row, int first_column,
                         int distance) {
  int own = threadIdx.x % WARP / QUAD, column = first_column + own, vectors = task.k / GEMV_LANES;
  const uint4 *rows[] = {row_of(task.b, column, task.n), row_of(task.b, column + distance, task.n),
                         row_of(task.a, first_row + own, task.m)};
  constexpr int AT_ONCE = 4, STEP = MULTIPLYING_WARPS * QUAD;
  await_chain();
  for (int first = threadIdx.x / WARP * QUAD; first < vectors; first += AT_ONCE * STEP) {
    uint4 loaded[AT_ONCE][3];
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
      int vector = first + i * STEP + threadIdx.x % QUAD;
      for (int row = 0; row < 3; row++) loaded[i][row] = vector < vectors ? rows[row][vector] : uint4{};
    }
#pragma unroll
    for (auto &[left, right, input] : loaded) {
      multiply_add<T>(sums, {left.x, right.x, left.y, right.y}, {input.x, input.y});
      multiply_add<T>(sums, {left.z, right.z, left.w, right.w}, {input.z, input.w});
    }
  }
}

template <class T>
__global__ void __launch_bounds__(MULTIPLIERS + FINISHERS)
    small_kernel(const __grid_constant__ FusedProduct task, int tiles, int distance, Chaining chaining) {
  using Parts = RowParts<MULTIPLYING_WARPS>;
  __shared__ Parts parts[ROWS];
  __shared__ Addresses addresses[FINISHERS];
  enter_chain(chaining);
  int first_row = blockIdx.x / tiles * ROWS, column = first_column(blockIdx.x % tiles, distance);
  int item = threadIdx.x % FINISHERS, row = first_row + item / GEMV_LANES;
  bool finishes = threadIdx.x >= MULTIPLIERS && row < task.m;
  Finisher<T> finisher(task, distance, addresses + item);
  if (threadIdx.x < MULTIPLIERS) {
    float sums[4] = {};
    multiply<T>(sums, task, first_row, column, distance);
    Parts::share(parts, ROWS, [&](int entry) { return sums[entry]; });
  } else {
    if (finishes) finisher.locate(row, column + item % GEMV_LANES);
    await_chain();
    if (finishes) finisher.fetch();
  }
  __syncthreads();
  if (!finishes) return;
  float values[2] = {};
  parts[item / GEMV_LANES].gather(values);
  finisher.finish(values);
}

}  // namespace

tycho_status cuda_small_gemm(Queue queue, const FusedProduct *task, Chaining chaining) {
  int tiles = gemv_count_tiles(task);
  LaunchShape shape = {static_cast<unsigned>(tiles * divide_up(task->m, ROWS)), MULTIPLIERS + FINISHERS, 0,
                       chaining.link};
  return with_half(task->dtype, [&](auto value) {
    return launch(queue, shape, small_kernel<decltype(value)>, *task, tiles, gemv_distance(task), chaining);
  });
}
