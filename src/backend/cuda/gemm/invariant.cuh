// A product of any floats and sizes whose order of additions depends on k alone. A warp has a small square of
// the result, and each lane every 32nd term of its sums.
#ifndef TYCHO_BACKEND_CUDA_INVARIANT_CUH
#define TYCHO_BACKEND_CUDA_INVARIANT_CUH

#include "backend/cuda/gemm/invariant.h"
#include "backend/cuda/ops/teams.cuh"

static_assert(THREADS == ORDERED_THREADS);

inline __device__ const char *element_at(const void *data, const MatrixFormat &format, tycho_dtype dtype,
                                         int64_t matrix, int64_t line, int64_t at) {
  return static_cast<const char *>(data) +
         (matrix * format.batch_stride + line * format.pitch + at) * dtype_size(dtype);
}

inline __device__ void store_result(const GemmProblem &p, const GemmTask &task, int64_t matrix, int64_t row,
                                    int64_t column, double sum) {
  double value = task.alpha * (task.scale_a ? *task.scale_a : 1) * (task.scale_b ? *task.scale_b : 1) * sum;
  if (task.c)
    value +=
        task.beta * element_load(element_at(task.c, p.c, p.out_dtype, matrix, row, column), p.out_dtype).as.f;
  if (task.bias)
    value += element_load(element_at(task.bias, p.out, p.out_dtype, 0, 0, column), p.out_dtype).as.f;
  element_store(const_cast<char *>(element_at(task.out, p.out, p.out_dtype, matrix, row, column)),
                p.out_dtype, scalar_float(activate(p.activation, value)));
}

template <int A_DTYPE, int B_DTYPE>
__global__ void __launch_bounds__(THREADS)
    ordered_kernel(const __grid_constant__ GemmProblem p, const __grid_constant__ GemmTask task) {
  using Sum = std::conditional_t<A_DTYPE == TYCHO_FLOAT64, double, float>;
  constexpr int SIDE = ORDERED_SIDE;
  constexpr auto A = static_cast<tycho_dtype>(A_DTYPE), B = static_cast<tycho_dtype>(B_DTYPE);
  int64_t down = divide_up(p.m, SIDE), across = divide_up(p.n, SIDE), lane = threadIdx.x % WARP;
  for (int64_t square = int64_t{blockIdx.x} * WARPS + threadIdx.x / WARP; square < p.batch * down * across;
       square += int64_t{gridDim.x} * WARPS) {
    int64_t matrix = square / across / down, row = square / across % down * SIDE,
            column = square % across * SIDE;
    Sum sums[SIDE * SIDE] = {}, own = 0;
#pragma unroll 2
    for (int64_t at = lane; at < p.k; at += WARP) {
      Sum a[SIDE], b[SIDE];
#pragma unroll
      for (int i = 0; i < SIDE; i++) {
        a[i] = element_load(element_at(task.a, p.a, A, matrix, min(row + i, p.m - 1), at), A).as.f;
        b[i] = element_load(element_at(task.b, p.b, B, matrix, min(column + i, p.n - 1), at), B).as.f;
      }
#pragma unroll
      for (int i = 0; i < SIDE * SIDE; i++) sums[i] = fma(a[i / SIDE], b[i % SIDE], sums[i]);
    }
#pragma unroll
    for (int i = 0; i < SIDE * SIDE; i++) {
      for (int distance = WARP / 2; distance; distance /= 2) sums[i] += shuffle_xor(sums[i], distance);
      if (lane == i) own = sums[i];
    }
    row += lane / SIDE, column += lane % SIDE;
    if (lane < SIDE * SIDE && row < p.m && column < p.n) store_result(p, task, matrix, row, column, own);
  }
}

#endif
