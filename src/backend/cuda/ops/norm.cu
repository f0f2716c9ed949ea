// Chooses the kernel of layer_norm and rms_norm.
#include "backend/cuda/ops/norm_kernel.cuh"

namespace {

template <class T, int N>
tycho_status normalize(Queue queue, const NormTask &task, const Producer *producer) {
  int64_t packs = task.x.shape.dims[1] / N;
  Division division(task.x.shape.dims[0], power_of_two(packs), false);
  int held = power_of_two(divide_up(packs, THREADS), MOST_HELD);
  auto kernel = norm_kernel<Vector<T, N>, MOST_HELD>;
  if constexpr (N > 1) {
    if (held < MOST_HELD) kernel = held == 1 ? norm_kernel<Vector<T, N>, 1> : norm_kernel<Vector<T, N>, 2>;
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
