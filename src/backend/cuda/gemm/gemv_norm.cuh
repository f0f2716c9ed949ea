// The norm before a product. Every block normalizes all the rows for itself, into shared memory.
//
// A pack is a 16-byte vector. A thread touches only its own packs until the last barrier, and the sums run in
// the order of norm.cu.
#ifndef TYCHO_BACKEND_CUDA_GEMV_NORM_CUH
#define TYCHO_BACKEND_CUDA_GEMV_NORM_CUH

#include "backend/cuda/gemm/gemv_tiles.cuh"
#include "backend/cuda/gemm/steps.cuh"
#include "backend/cuda/ops/norm.cuh"
#include "backend/cuda/tensor.cuh"

// For up to ROWS rows, which it takes together so that their latencies overlap. With RESIDUAL it first
// computes its input, as `task.residual` says. Neither norm then has a mean or a bias.
template <class T, int ROWS, bool RESIDUAL>
class StagedNorm {
 public:
  using Pack = Vector<T, VECTOR_BYTES / sizeof(T)>;

  // Starts fetching the weight and the bias.
  __device__ StagedNorm(const FusedProduct &task, const GemvPlan &plan, uint4 *shared)
      : task(task),
        packs(plan.vectors),
        pitch(plan.staged_pitch),
        count(ROWS > 1 ? task.m : 1),
        rows(reinterpret_cast<Pack *>(shared + plan.staged)) {
    if (task.norm.weight) stage(count, task.norm.weight);
    if (task.norm.bias) stage(count + 1, task.norm.bias);
    if (RESIDUAL && task.residual.norm.weight) stage(count + 1, task.residual.norm.weight);
  }

  __device__ void fetch() const {
    each_row([&](int row) {
      stage(row, vectors_of<T>(RESIDUAL ? task.residual.y : task.norm.x, row));
      if (RESIDUAL) stage(count + 2 + row, vectors_of<T>(task.residual.other, row));
    });
  }

  // The whole block calls it, after the asynchronous copies have completed. Every block waits for this, so
  // the usual norm of one row gets code without the terms that it lacks.
  __device__ void normalize() const {
    if constexpr (ROWS == 1 && !RESIDUAL) {
      if (task.norm.weight && !task.norm.bias && !task.norm.centered && !task.norm.plus_one)
        return normalize<true>();
    }
    normalize<false>();
  }

 private:
  using Totals = float[ROWS][WARPS];

  template <bool IS_USUAL>
  __device__ void normalize() const {
    Totals &sums = totals()[0], &squares = totals()[1];
    auto width = static_cast<float>(task.k);
    float means[ROWS] = {}, scales[ROWS];
    if constexpr (RESIDUAL) {
      add_residual(sums);
    } else if (!IS_USUAL && task.norm.centered) {
      sum_rows(sums, [](float sum, Pack pack, int) { return add_values(sum, pack); });
      spread(means, sums, [&](float sum) { return sum / width; });
    }
    sum_rows(squares, [&](float sum, Pack pack, int row) { return add_squares(sum, pack, means[row]); });
    spread(scales, squares, [&](float sum) { return norm_scale(sum, width, task.norm.eps); });
#pragma unroll 1
    for (int p = threadIdx.x; p < packs; p += THREADS) {
      Pack weight = load_or(&at(count, p), IS_USUAL || task.norm.weight, static_cast<T>(1.0F));
      Pack bias = load_or(&at(count + 1, p), !IS_USUAL && task.norm.bias, static_cast<T>(-0.0F));
      each_row([&](int row) {
        Pack pack = at(row, p) =
            normalized(own(row, p), means[row], scales[row], weight, bias, !IS_USUAL && task.norm.plus_one);
        store_once(task.a, row, p, pack);
      });
    }
    __syncthreads();
  }

  __device__ static Totals *totals() {
    __shared__ __align__(VECTOR_BYTES) Totals both[2];
    return both;
  }

  __device__ Pack &at(int row, int pack) const {
    return rows[row * pitch + pack];
  }

  template <class Body>
  __device__ void each_row(Body body) const {
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      if (row < count) body(row);
    }
  }

  __device__ static void store_once(Strip strip, int row, int p, Pack pack) {
    if (blockIdx.x == 0) reinterpret_cast<Pack *>(vectors_of<T>(strip, row))[p] = pack;
  }

  __device__ void add_residual(Totals &squares) const {
    const FusedNorm &norm = task.residual.norm;
    float scales[ROWS];
    sum_rows(squares, [](float sum, Pack pack, int) { return add_squares(sum, pack, 0); });
    spread(scales, squares, [&](float sum) { return norm_scale(sum, static_cast<float>(task.k), norm.eps); });
#pragma unroll 1
    for (int p = threadIdx.x; p < packs; p += THREADS) {
      Pack weight = load_or(&at(count + 1, p), norm.weight, static_cast<T>(1.0F));
      Pack no_bias = load_or(&at(count + 1, p), false, static_cast<T>(-0.0F));
      each_row([&](int row) {
        Pack normed = normalized(own(row, p), 0, scales[row], weight, no_bias, norm.plus_one);
        Pack sum = at(row, p) = combined(false, normed, own(count + 2 + row, p));
        store_once(norm.range.out, row, p, normed);
        store_once(task.norm.x, row, p, sum);
      });
    }
  }

  // Reads a pack with one 16-byte load.
  __device__ Pack own(int row, int pack) const {
    return load_or(&at(row, pack), true, T{});
  }

  __device__ void stage(int row, const void *source) const {
#pragma unroll 1
    for (int p = threadIdx.x; p < pitch - 1; p += THREADS)
      copy_async(&at(row, p), static_cast<const Pack *>(source) + p, p < packs);
  }

  // Leaves each warp's sum of each row.
  template <class Add>
  __device__ void sum_rows(Totals &totals, Add add) const {
    float sums[ROWS] = {};
#pragma unroll 1
    for (int p = threadIdx.x; p < packs; p += THREADS) {
#pragma unroll
      for (int row = 0; row < ROWS; row++) sums[row] = add(sums[row], own(min(row, count - 1), p), row);
    }
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      for (int distance = 1; distance < WARP; distance *= 2) sums[row] += shuffle_xor(sums[row], distance);
    }
    if (threadIdx.x % WARP == 0) {
      for (int row = 0; row < ROWS; row++) totals[row][threadIdx.x / WARP] = sums[row];
    }
    __syncthreads();
  }

  // One lane computes a function of each row's total, and broadcasts it to its warp.
  template <class Function>
  __device__ static void spread(float (&values)[ROWS], const Totals &totals, Function function) {
    float sum = 0;
    for (float part : totals[threadIdx.x % ROWS]) sum += part;
    float value = function(sum);
    for (int row = 0; row < ROWS; row++) values[row] = ROWS > 1 ? __shfl_sync(~0U, value, row) : value;
  }

  const FusedProduct &task;
  int packs, pitch, count;
  Pack *rows;
};

#endif
