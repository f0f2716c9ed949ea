// Chooses the kernel of layer_norm and rms_norm.
#include <algorithm>

#include "backend/cuda/ops/norm_kernel.cuh"

namespace {

template <class T, int N>
tycho_status normalize(Queue queue, const NormTask &task, const Producer *producer) {
  int64_t packs = task.x.shape.dims[1] / N;
  Division division(task.x.shape.dims[0], power_of_two(packs), false);
  auto held = static_cast<int>(std::min<int64_t>(divide_up(packs, THREADS), MOST_HELD));
  auto kernel = norm_kernel<Vector<T, N>, MOST_HELD>;
  if constexpr (N > 1) {
    if (held == 1) kernel = norm_kernel<Vector<T, N>, 1>;
    if (held == 2) kernel = norm_kernel<Vector<T, N>, 2>;
    if (held == 3) kernel = norm_kernel<Vector<T, N>, 3>;
  }
  ProgramKernel generated = {"backend/cuda/ops/norm_kernel.cuh", "norm_kernel", CONSUMED_PACK, held, N};
  return launch_from(queue, producer, generated, division.blocks(), kernel, task, division);
}

}  // namespace

tycho_status cuda_norm_from(Queue queue, const NormTask *task, const Producer *producer) {
  return with_float32_or_half(task->x.dtype, [&](auto value) {
    using T = decltype(value);
    constexpr int N = VECTOR_BYTES / sizeof(T);
    uintptr_t parameters =
        reinterpret_cast<uintptr_t>(task->weight) | reinterpret_cast<uintptr_t>(task->bias);
    bool vectors = task->x.shape.dims[1] % N == 0 && parameters % VECTOR_BYTES == 0 &&
                   allows_lanes(task->x, N) && allows_lanes(task->out, N);
    return (vectors ? normalize<T, N> : normalize<T, 1>)(queue, *task, producer);
  });
}

tycho_status cuda_norm(Queue queue, const NormTask *task, void *workspace, IndexFault *fault) {
  return cuda_norm_from(queue, task, nullptr);
}
