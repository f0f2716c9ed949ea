// Merging a value across the blocks of a thread block cluster, through distributed shared memory. Only a
// device for which cuda_has_clusters holds runs this.
#ifndef TYCHO_BACKEND_CUDA_CLUSTER_CUH
#define TYCHO_BACKEND_CUDA_CLUSTER_CUH

#include "backend/cuda/ops/teams.cuh"

constexpr int MOST_CLUSTER_BLOCKS = 8;  // that every GPU with clusters allows

// No block may write to another before that has started. So every thread calls this when it starts, and the
// next function before the first merge.
inline __device__ void announce_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#endif
}

inline __device__ void await_cluster() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
}

// Merges the values of all threads in a fixed order, and gives each the result. Each warp sends its part to
// every block. A kernel calls an instance once, since nothing protects `parts` from a second call.
template <class Merge>
__device__ float across_cluster(float value, float neutral, unsigned rank, unsigned blocks, Merge merged) {
#if __CUDA_ARCH__ >= 900
  __shared__ float parts[MOST_CLUSTER_BLOCKS * WARPS];
  unsigned lane = threadIdx.x % WARP;
  value = across_warp(value, merged);
  if (lane < blocks) {
    auto own = static_cast<uint32_t>(__cvta_generic_to_shared(&parts[rank * WARPS + threadIdx.x / WARP]));
    asm volatile(
        "{ .reg .u32 theirs; mapa.shared::cluster.u32 theirs, %0, %1; "
        "st.shared::cluster.f32 [theirs], %2; }"
        :
        : "r"(own), "r"(lane), "f"(value)
        : "memory");
  }
  asm volatile("barrier.cluster.arrive;" ::: "memory");
  await_cluster();
  auto part = [&](unsigned at) { return at < blocks * WARPS ? parts[at] : neutral; };
  value = across_warp(merged(part(lane), part(lane + WARP)), merged);
#endif
  return value;
}

#endif
