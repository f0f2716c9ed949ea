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
  __device__ __forceinline__ void load(const PartialSums &sums, bool is_real) {
    bool gates = PACKS == 1 && task.activation.gates;
    stores = is_real;
    each([&](int p, int column) { others[p] = Access::load(task.binary.other, row, column); });
    if (gates) {
      Pack both[2];
      if (first < width) Access::products(both, task, sums, row, {first, width + first});
      packs[0] = both[0], others[0] = both[1];
    } else {
      int columns[PACKS];
#pragma unroll
      for (int p = 0; p < PACKS; p++) columns[p] = column_of(p) < width ? column_of(p) : -1;
      Access::products(packs, task, sums, row, columns);
    }
    if (!sums.data) return;
    each([&](int p, int column) {
      store(task.out, row, column, packs[p]);
      if (gates) store(task.out, row, width + column, others[p]);
    });
  }

  __device__ __forceinline__ void activate() {
    each([&](int p, int column) {
      packs[p] = activated(task.activation.operation, packs[p]);
      store(task.activation.out, row, column, packs[p]);
    });
  }

  __device__ __forceinline__ void combine() {
    each([&](int p, int column) {
      packs[p] = combined(task.binary.multiplies, packs[p], others[p]);
      store(task.binary.out, row, column, packs[p]);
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
      store(norm.range.out, row, column, packs[p]);
    });
  }

 private:
  __device__ void store(Strip strip, int row, int column, Pack pack) const {
    if (stores) Access::store(strip, row, column, pack);
  }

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
  bool stores = false;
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
  rehearse_and_run(sums.rehearses, [&](bool stores) {
    piece.load(sums, stores);
    if (task.result_norm.range.out.data) piece.normalize(task.result_norm);
    if (PACKS == 1 && task.activation.out.data) piece.activate();
    if (task.binary.out.data) piece.combine();
    if (task.final_norm.range.out.data) piece.normalize(task.final_norm);
  });
}

#endif
