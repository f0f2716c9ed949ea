// The arithmetic of RoPE, which a product with a fused one must repeat bit for bit.
#ifndef TYCHO_BACKEND_CUDA_ROPE_CUH
#define TYCHO_BACKEND_CUDA_ROPE_CUH

#include "backend/cuda/runtime/launch.cuh"

struct Turn {
  float sine, cosine;

  __device__ static Turn of(const RopeTask &task, int64_t token, int64_t pair) {
    Turn turn;
    sincosf(rope_angle(&task, token, pair), &turn.sine, &turn.cosine);
    return turn;
  }

  __device__ void apply(float (&pair)[2]) const {
    float first = fmaf(pair[0], cosine, -pair[1] * sine);
    pair[1] = fmaf(pair[1], cosine, pair[0] * sine);
    pair[0] = first;
  }
};

// For a kernel that needs several, since sincosf is long.
inline __device__ __noinline__ Turn find_turn(const RopeTask &task, int64_t token, int64_t pair) {
  return Turn::of(task, token, pair);
}

#endif
