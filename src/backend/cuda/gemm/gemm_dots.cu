// A batch of dot products of float32, which cuBLASLt runs at half the speed of memory. A warp takes each.
#include "backend/cuda/gemm/product.h"
#include "backend/cuda/runtime/launch.cuh"

namespace {

constexpr int WARP_WIDTH = 32, WARPS = THREADS / WARP_WIDTH, DEPTH = 8;

__global__ void __launch_bounds__(THREADS) dots_kernel(const GemmProblem p, const GemmTask task) {
  int64_t dot = int64_t{blockIdx.x} * WARPS + threadIdx.x / WARP_WIDTH;
  if (dot >= p.batch) return;
  const float *a = static_cast<const float *>(task.a) + dot * p.a.batch_stride;
  const float *b = static_cast<const float *>(task.b) + dot * p.b.batch_stride;
  float sum = 0;
  for (int64_t first = threadIdx.x % WARP_WIDTH; first < p.k; first += DEPTH * WARP_WIDTH) {
    float left[DEPTH], right[DEPTH];
#pragma unroll
    for (int i = 0; i < DEPTH; i++) {
      int64_t at = first + i * WARP_WIDTH;
      left[i] = at < p.k ? a[at] : 0;
      right[i] = at < p.k ? b[at] : 0;
    }
    float part = 0;
    for (int i = 0; i < DEPTH; i++) part = fmaf(left[i], right[i], part);
    sum += part;
  }
  for (int gap = WARP_WIDTH / 2; gap; gap /= 2) sum += __shfl_xor_sync(~0U, sum, gap);
  if (threadIdx.x % WARP_WIDTH == 0)
    static_cast<float *>(task.out)[dot * p.out.batch_stride] = static_cast<float>(task.alpha) * sum;
}

}  // namespace

// A few long products would leave most of the GPU idle.
bool dots_serve(const GemmProblem *p) {
  bool is_plain = p->dtype == TYCHO_FLOAT32 && p->b_dtype == p->dtype && p->out_dtype == p->dtype &&
                  !p->has_c && !p->has_bias && !p->activation;
  bool is_contiguous = (!p->a.transposed || p->a.pitch == 1) && (p->b.transposed || p->b.pitch == 1);
  return p->m == 1 && p->n == 1 && is_plain && is_contiguous && p->k >= WARP_WIDTH && p->k <= 4 * p->batch;
}

tycho_status cuda_dots(Queue queue, const GemmProblem *problem, const GemmTask *task) {
  auto blocks = static_cast<unsigned>(divide_up(problem->batch, WARPS));
  return launch(queue, blocks, THREADS, dots_kernel, *problem, *task);
}
