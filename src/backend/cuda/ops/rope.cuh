// The arithmetic of RoPE, which a product with a fused one must repeat bit for bit.
#ifndef TYCHO_BACKEND_CUDA_ROPE_CUH
#define TYCHO_BACKEND_CUDA_ROPE_CUH

#include "backend/cuda/runtime/launch.cuh"

struct Turn {
  float sine, cosine;

  __device__ static Turn by(float angle) {
    Turn turn;
    sincosf(angle, &turn.sine, &turn.cosine);
    return turn;
  }

  __device__ static Turn of(const RopeTask &task, int64_t token, int64_t pair) {
    return by(rope_angle(&task, token, pair));
  }

  __device__ void apply(float (&pair)[2]) const {
    float first = fmaf(pair[0], cosine, -pair[1] * sine);
    pair[1] = fmaf(pair[1], cosine, pair[0] * sine);
    pair[0] = first;
  }
};

// These two are long, so a kernel that needs several turns calls them.
inline __device__ __noinline__ Turn turn_by(float angle) {
  return Turn::by(angle);
}

inline __device__ __noinline__ float compute_frequency(const RopeTask &task, int64_t pair) {
  return rope_frequency(&task, pair);
}

// The turns of the pairs `pair_of(i)` of one token. All their loads are in flight together.
template <int N, class PairOf>
__device__ __forceinline__ void find_turns(Turn (&turns)[N], const RopeTask &task, int64_t token,
                                           PairOf pair_of) {
  float frequencies[N];
  if (task.frequencies) {
#pragma unroll
    for (int i = 0; i < N; i++) frequencies[i] = task.frequencies[pair_of(i)];
  } else {
#pragma unroll
    for (int i = 0; i < N; i++) frequencies[i] = compute_frequency(task, pair_of(i));
  }
  float position = rope_position(&task, token);
#pragma unroll
  for (int i = 0; i < N; i++) turns[i] = turn_by(position * frequencies[i]);
}

#endif
