// Drawing from logits, with a block for each row.
#include "backend/cuda/floats.cuh"
#include "backend/cuda/teams.cuh"

namespace {

constexpr int SAMPLE_THREADS = 1024;

// In halves: shared memory has no 64-bit add, so atomicAdd would loop, and most logits meet in a few sums.
__device__ void add_atomically(uint64_t *sum, uint64_t weight) {
  auto *halves = reinterpret_cast<uint32_t *>(sum);
  auto low = static_cast<uint32_t>(weight);
  uint32_t high = static_cast<uint32_t>(weight >> 32) + (atomicAdd(&halves[0], low) > ~low);
  if (high) atomicAdd(&halves[1], high);
}

// The position with the largest `contender_of(logit, position)`. The whole block calls it.
template <class T, class Contender>
__device__ int64_t find_best(const T *logits, int count, Contender contender_of) {
  __shared__ uint64_t winner;
  uint64_t best = 0;
  __syncthreads();
  if (threadIdx.x == 0) winner = 0;
  for (int i = threadIdx.x; i < count; i += SAMPLE_THREADS)
    best = max(best, contender_of(static_cast<float>(logits[i]), i));
  for (int distance = WARP / 2; distance; distance /= 2) best = max(best, shuffle_xor(best, distance));
  __syncthreads();
  if (threadIdx.x % WARP == 0) atomicMax(reinterpret_cast<unsigned long long *>(&winner), best);
  __syncthreads();
  return contender_position(winner);
}

// The whole block calls it.
template <class T>
__device__ uint32_t find_floor(const SampleTask &task, const T *logits, int count, const Draw &draw,
                               bool by_mass) {
  __shared__ uint64_t histogram[DIGITS];
  __shared__ Search shared;
  Search search = search_begin(&task, by_mass);
  while (search.shift >= 0) {
    if (threadIdx.x < DIGITS) histogram[threadIdx.x] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += SAMPLE_THREADS) {
      float logit = static_cast<float>(logits[i]);
      uint64_t weight = search_weight(&search, &draw, logit);
      if (weight) add_atomically(&histogram[search_digit(&search, logit)], weight);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      search_step(&search, &task, histogram);
      shared = search;
    }
    __syncthreads();
    search = shared;
  }
  return search.floor;
}

template <class T>
__global__ void __launch_bounds__(SAMPLE_THREADS) sample_kernel(const __grid_constant__ SampleTask task) {
  int count = static_cast<int>(task.logits.shape.dims[1]);
  for (int64_t row = blockIdx.x; row < task.logits.shape.dims[0]; row += gridDim.x) {
    const T *logits = reinterpret_cast<const T *>(task.logits.data) + row * task.logits.strides[0];
    int64_t best = find_best(logits, count, [](float logit, int i) { return contender(logit, i); });
    Draw draw = draw_begin(&task, row, static_cast<float>(logits[best]));
    if (isfinite(draw.largest)) {
      if (task.top_k) draw.floor = find_floor(task, logits, count, draw, false);
      if (task.top_p < 1) draw.floor = find_floor(task, logits, count, draw, true);
      best = find_best(logits, count, [&](float logit, int i) { return draw_contender(&draw, logit, i); });
    }
    if (threadIdx.x == 0) *reinterpret_cast<int64_t *>(layout_address(&task.out, row)) = best;
  }
}

}  // namespace

size_t cuda_sample_workspace(const SampleTask *task) {
  return 0;
}

tycho_status cuda_sample(Queue queue, const SampleTask *task, void *workspace) {
  return with_float32_or_half(task->logits.dtype, [&](auto value) {
    return launch(queue, grid_size(task->logits.shape.dims[0]), SAMPLE_THREADS,
                  sample_kernel<decltype(value)>, *task);
  });
}
