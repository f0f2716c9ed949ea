// A long row in the registers of a thread block cluster, whose blocks merge values through distributed shared
// memory. Each block has one stretch of the row, and a thread every THREADSth pack of that.
#ifndef TYCHO_BACKEND_CUDA_CLUSTER_CUH
#define TYCHO_BACKEND_CUDA_CLUSTER_CUH

#include "backend/cuda/jit/generated.h"
#include "backend/cuda/ops/teams.cuh"

constexpr int MOST_CLUSTER_BLOCKS = 8;  // that every GPU with clusters allows

// The elements that each thread holds of such a row, or 0 if no cluster can hold it.
inline int items_in_cluster(int device, int64_t length) {
  constexpr int USUAL = 32, MOST = 96, STEP = 8;
  int64_t per_lane = divide_up(length, THREADS), blocks = divide_up(per_lane, USUAL);
  if (per_lane > MOST * MOST_CLUSTER_BLOCKS || !cuda_has_clusters(device) || !cuda_can_generate()) return 0;
  if (blocks > MOST_CLUSTER_BLOCKS) blocks = MOST_CLUSTER_BLOCKS;
  return static_cast<int>(divide_up(per_lane, blocks * STEP)) * STEP;
}

inline LaunchShape cluster_for_each_row(int64_t rows, int64_t length, int items) {
  auto blocks = static_cast<unsigned>(divide_up(length, items * THREADS));
  LaunchShape shape = {static_cast<unsigned>(rows) * blocks, THREADS};
  shape.cluster = blocks;
  return shape;
}

constexpr int resident_in_cluster(int items, bool is_computed) {
  return items > 48 || is_computed ? 2 : items > 32 ? 3 : 4;
}

// A thread's place in its cluster. No block may write to another before that has started, so the constructor
// arrives at a barrier, for which the first merge waits.
class Cluster {
 public:
  unsigned row, rank, blocks;

  __device__ Cluster() {
    asm("mov.u32 %0, %%clusterid.x;" : "=r"(row));
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  }

  __device__ int first_pack(int packs_per_thread) const {
    return rank * packs_per_thread * THREADS + threadIdx.x;
  }

  // Merges the values of all threads in a fixed order, and gives each the result. Each warp sends its part to
  // every block. Every thread calls it, once or twice.
  template <class Merge>
  __device__ __forceinline__ float merge(float value, Merge merged, float neutral = 0) {
    __shared__ float slots[2][MOST_CLUSTER_BLOCKS * WARPS];
    if (merges == 0) asm volatile("barrier.cluster.wait;" ::: "memory");
    float *parts = slots[merges++];
    unsigned lane = threadIdx.x % WARP;
    value = across_warp(value, merged);
    if (lane < blocks) {
      auto own = static_cast<uint32_t>(__cvta_generic_to_shared(&parts[rank * WARPS + threadIdx.x / WARP]));
      asm volatile(
          "{ .reg .u32 theirs; mapa.shared::cluster.u32 theirs, %0, %1; st.shared::cluster.f32 [theirs], %2; "
          "}"
          :
          : "r"(own), "r"(lane), "f"(value)
          : "memory");
    }
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    auto part = [&](unsigned at) { return at < blocks * WARPS ? parts[at] : neutral; };
    return across_warp(merged(part(lane), part(lane + WARP)), merged);
  }

 private:
  int merges = 0;
};

#endif
