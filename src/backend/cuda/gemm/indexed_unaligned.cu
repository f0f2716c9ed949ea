// linear_indexed for rows of any length and alignment, with a warp for each element of the result.
#include "backend/cuda/floats.cuh"
#include "backend/cuda/gemm/product.h"
#include "backend/cuda/ops/teams.cuh"

namespace {

template <class T>
__device__ float multiply(const LinearIndexedTask &task, int64_t pair, int64_t column, IndexFault *fault) {
  int64_t expert = pair_expert(&task, pair, fault), k = task.x.shape.dims[2];
  auto *x = reinterpret_cast<const T *>(pair_row(&task.x, pair));
  auto *weights = reinterpret_cast<const T *>(task.weights.data) + expert * task.weights.strides[0] +
                  column * task.weights.strides[1];
  float sum = 0;
  for (int64_t i = threadIdx.x % WARP; i < k; i += WARP)
    sum = fmaf(static_cast<float>(x[i]), static_cast<float>(weights[i]), sum);
  return across_warp(sum, [](float a, float b) { return a + b; });
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    unaligned_kernel(const __grid_constant__ LinearIndexedTask task, IndexFault *fault) {
  int64_t n = task.out.shape.dims[1], terms = task.scales.data ? task.index.shape.dims[1] : 1;
  int64_t count = layout_count(&task.out), stride = int64_t{gridDim.x} * WARPS;
  for (int64_t i = int64_t{blockIdx.x} * WARPS + threadIdx.x / WARP; i < count; i += stride) {
    float sum = 0;
    for (int64_t pair = i / n * terms; pair < (i / n + 1) * terms; pair++)
      sum = fmaf(task.scales.data ? pair_scale(&task, pair) : 1, multiply<T>(task, pair, i % n, fault), sum);
    if (threadIdx.x % WARP == 0)
      reinterpret_cast<T *>(task.out.data)[i / n * task.out.strides[0] + i % n] = from_float<T>(sum);
  }
}

}  // namespace

tycho_status cuda_unaligned_indexed(Queue queue, const LinearIndexedTask *task, IndexFault *fault) {
  unsigned blocks = grid_size(divide_up(layout_count(&task->out), WARPS));
  return with_float32_or_half(task->x.dtype, [&](auto value) {
    return launch(queue, blocks, THREADS, unaligned_kernel<decltype(value)>, *task, fault);
  });
}
