// Chooses the kernel of layer_norm and rms_norm.
#include <algorithm>

#include "backend/cuda/jit/generated.h"
#include "backend/cuda/ops/norm_kernel.cuh"

namespace {

// How many packs a thread holds changes no bit. So only an array that outgrows L2 is worth a compilation.
int packs_to_hold(const NormTask &task, int lanes) {
  constexpr int64_t WORTH_COMPILING = 1 << 22, VARIANTS = 6;
  int64_t needed = divide_up(task.x.shape.dims[1] / lanes, THREADS);
  if (needed <= FEW_HELD) return static_cast<int>(needed);
  if (layout_count(&task.x) < WORTH_COMPILING || !cuda_can_generate() || getenv("X_NOCLUSTER"))
    return FEW_HELD;
  int64_t most = MOST_HELD_BYTES / register_bytes(lanes * dtype_size(task.x.dtype)), step = most / VARIANTS;
  return static_cast<int>(std::min(divide_up(needed, step) * step, most));
}

template <class T, int N>
tycho_status normalize(Queue queue, const NormTask &task, const Producer *producer) {
  int64_t packs = task.x.shape.dims[1] / N;
  Division division(task.x.shape.dims[0], power_of_two(packs), false);
  int held = packs_to_hold(task, N);
  ProgramKernel generated = {"backend/cuda/ops/norm_kernel.cuh", "norm_kernel", CONSUMED_PACK, held, N};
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
