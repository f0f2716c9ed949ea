// Rotary position embeddings. A thread has N neighbouring pairs of several heads of one token, so it computes
// their sines and cosines once.
#include <algorithm>

#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/rope.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

// `sharing` threads take the heads of a token in turns.
template <class T, int N>
__global__ void __launch_bounds__(THREADS)
    rope_kernel(const __grid_constant__ RopeTask task, int64_t sharing) {
  using Pack = Vector<T, N>;
  int64_t heads = task.x.shape.dims[1], packs = task.x.shape.dims[2] / (2 * N);
  int64_t count = task.x.shape.dims[0] * sharing * packs, stride = int64_t{gridDim.x} * THREADS;
  for (int64_t item = int64_t{blockIdx.x} * THREADS + threadIdx.x; item < count; item += stride) {
    int64_t pair = item % packs * N, token = item / packs / sharing;
    int64_t first = rope_pair(&task, pair).first;
    bool turns_pairs = pair < task.pairs, in_halves = turns_pairs && !task.interleaved;
    int64_t second = first + (in_halves ? task.pairs : N);
    Turn turns[N] = {};
    if (turns_pairs) find_turns(turns, task, token, [&](int i) { return pair + i; });
#pragma unroll 1
    for (int64_t head = item / packs % sharing; head < heads; head += sharing) {
      auto *x = reinterpret_cast<const T *>(rope_head(&task.x, token, head));
      auto *out = reinterpret_cast<T *>(rope_head(&task.out, token, head));
      Pack both[] = {load_or(reinterpret_cast<const Pack *>(x + first), true, T{}),
                     load_or(reinterpret_cast<const Pack *>(x + second), true, T{})};
      auto rotate = [&](const Turn &turn, T &a, T &b) {
        float values[] = {static_cast<float>(a), static_cast<float>(b)};
        if (turns_pairs) turn.apply(values);
        a = from_float<T>(values[0]);
        b = from_float<T>(values[1]);
      };
      if (N == 1 || in_halves) {
#pragma unroll
        for (int i = 0; i < N; i++) rotate(turns[i], both[0].lanes[i], both[1].lanes[i]);
      } else {
#pragma unroll
        for (int i = 0; i < 2 * N; i += 2)
          rotate(turns[i / 2], both[i / N].lanes[i % N], both[i / N].lanes[(i + 1) % N]);
      }
      store_vector(reinterpret_cast<Pack *>(out + first), both[0]);
      store_vector(reinterpret_cast<Pack *>(out + second), both[1]);
    }
  }
}

}  // namespace

// A small array is bound by latency, and so gets a thread for each pair.
tycho_status cuda_rope(Queue queue, const RopeTask *task, void *workspace, IndexFault *fault) {
  constexpr int64_t WANTED_THREADS = 1 << 17, MOST_HEADS = 8;
  constexpr int N = 4;
  const int64_t *dims = task->x.shape.dims;
  int64_t pairs = layout_count(&task->x) / 2;
  bool in_packs = pairs >= N * WANTED_THREADS && (dims[2] / 2 | task->pairs) % N == 0 &&
                  allows_lanes(task->x, N) && allows_lanes(task->out, N);
  int64_t lanes = in_packs ? N : 1,
          own_heads = std::clamp<int64_t>(pairs / lanes / WANTED_THREADS, 1, MOST_HEADS);
  int64_t sharing = divide_up(dims[1], own_heads);
  unsigned blocks = grid_size(divide_up(dims[0] * sharing * (dims[2] / 2 / lanes), THREADS));
  return with_float32_or_half(task->x.dtype, [&](auto value) {
    using T = decltype(value);
    return launch(queue, blocks, THREADS, in_packs ? rope_kernel<T, N> : rope_kernel<T, 1>, *task, sharing);
  });
}
