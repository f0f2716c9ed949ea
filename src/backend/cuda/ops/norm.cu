// Chooses the kernel of layer_norm and rms_norm.
#include <algorithm>

#include "backend/cuda/ops/norm_kernel.cuh"

namespace {

constexpr const char *HEADER = "backend/cuda/ops/norm_kernel.cuh";

template <class T, int N>
tycho_status normalize(Queue queue, const NormTask &task, const Producer *producer) {
  constexpr int MOST_HELD = MOST_HELD_BYTES / register_bytes(N * sizeof(T)), STEP = MOST_HELD / 6;
  int64_t rows = task.x.shape.dims[0], width = task.x.shape.dims[1], needed = divide_up(width / N, THREADS);
  if (int items = needed > MOST_HELD ? items_in_cluster(queue.device, width) : 0) {
    return launch_generated(queue, producer, {HEADER, "cluster_norm", CONSUMED_PACK, items, N}, task.x.dtype,
                            cluster_for_each_row(rows, width, items), task);
  }
  // How many packs a thread holds changes no bit.
  auto held = static_cast<int>(std::min<int64_t>(needed, FEW_HELD));
  if (needed > FEW_HELD && is_worth_compiling(rows * width))
    held = static_cast<int>(std::min<int64_t>(divide_up(needed, STEP) * STEP, MOST_HELD));
  Division division(rows, power_of_two(width / N), false);
  ProgramKernel generated = {HEADER, "norm_kernel", CONSUMED_PACK, held, N};
  if (held > FEW_HELD)
    return launch_generated(queue, producer, generated, task.x.dtype, {division.blocks(), THREADS}, task,
                            division);
  auto kernel = norm_kernel<Vector<T, N>, FEW_HELD>;
  if constexpr (N > 1) {
    if (held == 1) kernel = norm_kernel<Vector<T, N>, 1>;
    if (held == 2) kernel = norm_kernel<Vector<T, N>, 2>;
    if (held == 3) kernel = norm_kernel<Vector<T, N>, 3>;
  }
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
