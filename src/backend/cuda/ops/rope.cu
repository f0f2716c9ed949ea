// Rotary position embeddings, with a thread for each pair.
#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/rope.cuh"

namespace {

template <class T>
__global__ void __launch_bounds__(THREADS) rope_kernel(const __grid_constant__ RopeTask task) {
  int64_t heads = task.x.shape.dims[1], pairs = task.x.shape.dims[2] / 2;
  int64_t count = task.x.shape.dims[0] * heads * pairs, stride = int64_t{gridDim.x} * THREADS;
  for (int64_t i = int64_t{blockIdx.x} * THREADS + threadIdx.x; i < count; i += stride) {
    int64_t pair = i % pairs, head = i / pairs % heads, token = i / pairs / heads;
    auto *x = reinterpret_cast<const T *>(rope_head(&task.x, token, head));
    auto *out = reinterpret_cast<T *>(rope_head(&task.out, token, head));
    RopePair at = rope_pair(&task, pair);
    float values[] = {static_cast<float>(x[at.first]), static_cast<float>(x[at.second])};
    if (pair < task.pairs) Turn::of(task, token, pair).apply(values);
    out[at.first] = from_float<T>(values[0]);
    out[at.second] = from_float<T>(values[1]);
  }
}

}  // namespace

tycho_status cuda_rope(Queue queue, const RopeTask *task, void *workspace, IndexFault *fault) {
  unsigned blocks = grid_size(divide_up(layout_count(&task->x) / 2, THREADS));
  return with_float32_or_half(task->x.dtype, [&](auto value) {
    return launch(queue, blocks, THREADS, rope_kernel<decltype(value)>, *task);
  });
}
