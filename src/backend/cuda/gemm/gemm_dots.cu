// Batches of float32 that cuBLASLt runs at half the speed of memory or less: dot products, of which a warp
// takes each, and tiny matrices, of which a block takes each, with a dot product for each thread.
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

constexpr int SIDE = 16, CHUNK = 64;  // the most rows and columns, and the terms that are staged at a time
static_assert(SIDE * SIDE == THREADS);

using Staged = float[SIDE][CHUNK + 4];  // the padding spreads the rows over the banks

// Stages the terms from `first` on of `count` rows of a or columns of b. Neighbouring threads read
// neighbours.
__device__ void stage(Staged &staged, const float *matrix, int64_t pitch, bool terms_adjoin, int64_t count,
                      int64_t first, int64_t k) {
#pragma unroll
  for (int i = 0; i < SIDE * CHUNK / THREADS; i++) {
    int item = i * THREADS + threadIdx.x;
    int line = terms_adjoin ? item / CHUNK : item % SIDE, term = terms_adjoin ? item % CHUNK : item / SIDE;
    int64_t offset = terms_adjoin ? line * pitch + first + term : (first + term) * pitch + line;
    staged[line][term] = line < count && first + term < k ? matrix[offset] : 0;
  }
}

__global__ void __launch_bounds__(THREADS) tiny_kernel(const GemmProblem p, const GemmTask task) {
  __shared__ __align__(16) Staged rows, columns;
  const float *a = static_cast<const float *>(task.a) + blockIdx.x * p.a.batch_stride;
  const float *b = static_cast<const float *>(task.b) + blockIdx.x * p.b.batch_stride;
  int row = threadIdx.x / SIDE, column = threadIdx.x % SIDE;
  float sum = 0;
  for (int64_t first = 0; first < p.k; first += CHUNK) {
    if (first) __syncthreads();
    stage(rows, a, p.a.pitch, !p.a.transposed, p.m, first, p.k);
    stage(columns, b, p.b.pitch, p.b.transposed, p.n, first, p.k);
    __syncthreads();
    int terms = row < p.m ? min(p.k - first, int64_t{CHUNK}) : 0;
    float part = 0;
#pragma unroll 4
    for (int i = 0; i < terms; i += 4) {
      float4 x = reinterpret_cast<float4 &>(rows[row][i]), y = reinterpret_cast<float4 &>(columns[column][i]);
      part = fmaf(x.w, y.w, fmaf(x.z, y.z, fmaf(x.y, y.y, fmaf(x.x, y.x, part))));
    }
    sum += part;
  }
  if (row >= p.m || column >= p.n) return;
  static_cast<float *>(task.out)[blockIdx.x * p.out.batch_stride + row * p.out.pitch + column] =
      static_cast<float>(task.alpha) * sum;
}

bool is_tiny(const GemmProblem &p) {
  constexpr int64_t FEWEST = 32;
  return p.m > 1 && p.n > 1 && p.m <= SIDE && p.n <= SIDE && p.batch >= FEWEST && p.batch <= INT32_MAX;
}

}  // namespace

// A few long products would leave most of the GPU idle.
bool dots_serve(const GemmProblem *p) {
  bool is_plain = p->dtype == TYCHO_FLOAT32 && p->b_dtype == p->dtype && p->out_dtype == p->dtype &&
                  !p->has_c && !p->has_bias && !p->activation;
  bool is_contiguous = (!p->a.transposed || p->a.pitch == 1) && (p->b.transposed || p->b.pitch == 1);
  bool are_dots = p->m == 1 && p->n == 1 && is_contiguous && p->k >= WARP_WIDTH;
  return is_plain && (are_dots || (is_tiny(*p) && !getenv("NO_TINY"))) && p->k <= 4 * p->batch;
}

tycho_status cuda_dots(Queue queue, const GemmProblem *problem, const GemmTask *task) {
  if (is_tiny(*problem))
    return launch(queue, static_cast<unsigned>(problem->batch), THREADS, tiny_kernel, *problem, *task);
  auto blocks = static_cast<unsigned>(divide_up(problem->batch, WARPS));
  return launch(queue, blocks, THREADS, dots_kernel, *problem, *task);
}
