// Chains: neighbours in a graph that overlap, through Hopper's programmatic dependent launch.
//
// Such a kernel calls `enter_chain`, reads its *constants*, calls `await_chain` in every thread, and only
// then reads its other inputs or writes an array. So its launch and its first trip to memory hide behind the
// kernels before it, and it still ends after all of them. On older GPUs there are no chains, and these do
// nothing.
//
// The compiler moves non-coherent loads across the wait, so such a kernel uses no __ldg and no __restrict__.
#ifndef TYCHO_BACKEND_CUDA_CHAIN_CUH
#define TYCHO_BACKEND_CUDA_CHAIN_CUH

#include "backend/cuda/ops/teams.cuh"

// A lane that waited alone would stop the rest of its warp short of the wait.
inline __device__ void await_chain() {
  __syncwarp();
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Starts bringing a multiple of 16 bytes into L2. Like stream_async, it is for what is read once.
inline __device__ void prefetch_stream(const void *data, int bytes) {
#if __CUDA_ARCH__ >= 900
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;"
               :
               : "l"(data), "r"(bytes), "l"(policy));
#endif
}

// A kernel that must wait at once lets the next one start only then. So that one may take all that was
// written before this kernel as constant.
inline __device__ void enter_chain(Chaining chaining) {
  if (chaining.link == LINK_OVERLAPS) await_chain();
#if __CUDA_ARCH__ >= 900
  if (chaining.followed) asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// The compiler would rather work a value out again after the wait than keep it in a register. It cannot see
// through this. The whole warp calls it.
template <class T>
__device__ T kept(T value) {
  return shuffle_from(value, threadIdx.x);
}

#endif
