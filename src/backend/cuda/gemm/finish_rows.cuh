// Finishing a product with the steps on whole rows: a norm, an activation, a binary step, and another norm.
//
// A thread holds PACKS packs of one row. With a norm a block has the whole row, and its sums run in the order
// of norm.cu.
#ifndef TYCHO_BACKEND_CUDA_FINISH_ROWS_CUH
#define TYCHO_BACKEND_CUDA_FINISH_ROWS_CUH

#include "backend/cuda/gemm/finish_packs.cuh"
#include "backend/cuda/gemm/steps.cuh"

static_assert(THREADS == FINISH_ROWS_THREADS);

template <class T, int N, int PACKS>
class RowPiece {
 public:
  using Access = Packs<T, N>;
  using Pack = Vector<T, N>;

  __device__ explicit RowPiece(const FusedProduct &task)
      : task(task), width(task.activation.gates ? task.n / 2 : task.n) {
    unsigned blocks = (width - 1) / (PACKS * THREADS * N) + 1;  // of a row
    row = blockIdx.x / blocks;
    first = (blockIdx.x % blocks * PACKS * THREADS + threadIdx.x) * N;
  }

  __device__ void prefetch_constants() const {
    each([&](int, int column) {
      const char *vectors[] = {task.bias, task.result_norm.weight, task.result_norm.bias,
                               task.final_norm.weight, task.final_norm.bias};
      for (const char *vector : vectors) Access::prefetch(vector, column);
    });
  }

  // All its loads come before the first store, so that they are in flight together.
  __device__ __forceinline__ void load(const PartialSums &sums) {
    bool gates = PACKS == 1 && task.activation.gates;
    each([&](int p, int column) { others[p] = Access::load(task.binary.other, row, column); });
    if (PACKS == 1 && !gates) {
      if (first < width) Access::template products<8>(packs, task, sums, row, {first});
    } else {
#pragma unroll
      for (int p = 0; p < PACKS && column_of(p) < width; p += 2) {
        Pack both[2];
        int second = gates ? width + first : column_of(p + 1) < width ? column_of(p + 1) : -1;
        Access::template products<4>(both, task, sums, row, {column_of(p), second});
        packs[p] = both[0];
        (PACKS == 1 ? others[0] : packs[(p + 1) % PACKS]) = both[1];
      }
    }
    if (!sums.data) return;
    each([&](int p, int column) {
      Access::store(task.out, row, column, packs[p]);
      if (gates) Access::store(task.out, row, width + column, others[p]);
    });
  }

  __device__ __forceinline__ void activate() {
    each([&](int p, int column) {
      packs[p] = activated(task.activation.operation, packs[p]);
      Access::store(task.activation.out, row, column, packs[p]);
    });
  }

  __device__ __forceinline__ void combine() {
    each([&](int p, int column) {
      packs[p] = combined(task.binary.multiplies, packs[p], others[p]);
      Access::store(task.binary.out, row, column, packs[p]);
    });
  }

  __device__ __forceinline__ void normalize(const FusedNorm &norm) {
    Pack weights[PACKS], biases[PACKS];
#pragma unroll
    for (int p = 0; p < PACKS; p++) {
      weights[p] = Access::load_shared(norm.weight, column_of(p), column_of(p) < width, 1.0F);
      biases[p] = Access::load_shared(norm.bias, column_of(p), column_of(p) < width, -0.0F);
    }
    auto count = static_cast<float>(width);
    float mean =
        norm.centered ? sum_row([](float sum, Pack pack) { return add_values(sum, pack); }) / count : 0;
    float squares = sum_row([&](float sum, Pack pack) { return add_squares(sum, pack, mean); });
    float scale = norm_scale(squares, count, norm.eps);
    each([&](int p, int column) {
      packs[p] = normalized(packs[p], mean, scale, weights[p], biases[p], norm.plus_one);
      Access::store(norm.range.out, row, column, packs[p]);
    });
  }

 private:
  __device__ int column_of(int p) const {
    return first + p * THREADS * N;
  }

  template <class Body>
  __device__ __forceinline__ void each(Body body) const {
#pragma unroll
    for (int p = 0; p < PACKS; p++) {
      if (column_of(p) < width) body(p, column_of(p));
    }
  }

  template <class Add>
  __device__ __forceinline__ float sum_row(Add add) const {
    __shared__ __align__(VECTOR_BYTES) float totals[WARPS];
    float sum = 0;
    each([&](int p, int) { sum = add(sum, packs[p]); });
    for (int distance = 1; distance < WARP; distance *= 2) sum += shuffle_xor(sum, distance);
    __syncthreads();
    if (threadIdx.x % WARP == 0) totals[threadIdx.x / WARP] = sum;
    __syncthreads();
    sum = 0;
    for (float total : totals) sum += total;
    return sum;
  }

  const FusedProduct &task;
  int width, row, first;
  Pack packs[PACKS], others[PACKS];
};

// With more than one pack there is a norm, and so no activation. The launch bounds leave registers for the
// tiled kernel.
template <class T, int N, int PACKS>
__global__ void __launch_bounds__(PACKS == 1 ? THREADS + WARP : THREADS, PACKS <= 4 ? 2 : 1)
    finish_rows(const __grid_constant__ FusedProduct task, PartialSums sums, Chaining chaining) {
  enter_chain(chaining);
  RowPiece<T, N, PACKS> piece(task);
  piece.prefetch_constants();
  await_chain();
  piece.load(sums);
  if (task.result_norm.range.out.data) piece.normalize(task.result_norm);
  if (PACKS == 1 && task.activation.out.data) piece.activate();
  if (task.binary.out.data) piece.combine();
  if (task.final_norm.range.out.data) piece.normalize(task.final_norm);
}

#endif
