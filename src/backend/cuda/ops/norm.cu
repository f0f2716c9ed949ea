// layer_norm and rms_norm. A team passes over its row up to three times; the caches serve all but the first.
#include "backend/cuda/ops/norm.cuh"
#include "backend/cuda/ops/teams.cuh"

namespace {

// A pack is N neighbours. A thread reads and writes only its own packs, so the row may be its own output.
template <class T, int N>
__global__ void __launch_bounds__(THREADS)
    norm_kernel(const __grid_constant__ NormTask task, Division division) {
  using Pack = Vector<T, N>;
  Team team(division);
  int64_t width = task.x.shape.dims[1], packs = team.idle ? 0 : width / N;
  auto *x = reinterpret_cast<const Pack *>(task.x.data + team.row * task.x.strides[0] * int64_t{sizeof(T)});
  auto *out = reinterpret_cast<Pack *>(task.out.data + team.row * task.out.strides[0] * int64_t{sizeof(T)});
  auto sum_of = [&](auto add) {
    float sum = 0;
    for (int64_t p = team.lane; p < packs; p += team.lanes) sum = add(sum, x[p]);
    return team.merge(sum, [](float a, float b) { return a + b; });
  };
  auto count = static_cast<float>(width);
  float mean = task.centered ? sum_of([](float sum, Pack pack) { return add_values(sum, pack); }) / count : 0;
  float squares = sum_of([&](float sum, Pack pack) { return add_squares(sum, pack, mean); });
  float scale = norm_scale(squares, count, task.eps);

  for (int64_t p = team.lane; p < packs; p += team.lanes) {
    Pack weight = load_or(reinterpret_cast<const Pack *>(task.weight) + p, task.weight, static_cast<T>(1.0F));
    Pack bias = load_or(reinterpret_cast<const Pack *>(task.bias) + p, task.bias, static_cast<T>(-0.0F));
    out[p] = normalized(x[p], mean, scale, weight, bias, task.plus_one);
  }
}

template <class T, int N>
tycho_status normalize(Queue queue, const NormTask &task) {
  Division division(task.x.shape.dims[0], power_of_two(task.x.shape.dims[1] / N), false);
  return launch(queue, division.blocks(), THREADS, norm_kernel<T, N>, task, division);
}

}  // namespace

tycho_status cuda_norm(Queue queue, const NormTask *task, void *workspace, IndexFault *fault) {
  return with_float32_or_half(task->x.dtype, [&](auto value) {
    using T = decltype(value);
    constexpr int N = VECTOR_BYTES / sizeof(T);
    uintptr_t parameters =
        reinterpret_cast<uintptr_t>(task->weight) | reinterpret_cast<uintptr_t>(task->bias);
    bool vectors = task->x.shape.dims[1] % N == 0 && parameters % VECTOR_BYTES == 0 &&
                   allows_lanes(task->x, N) && allows_lanes(task->out, N);
    return (vectors ? normalize<T, N> : normalize<T, 1>)(queue, *task);
  });
}
