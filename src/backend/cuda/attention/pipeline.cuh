// Rings of buffers in shared memory between producer and consumer warps, with mbarriers and TMA. They need
// sm_90.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_PIPELINE_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_PIPELINE_CUH

#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/tensor.cuh"

namespace hopper {

// A phase ends when all its arrivals and all its expected bytes have come.
struct Barrier {
  uint64_t state;

  __device__ void initialize(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;"
                 :
                 : "r"(shared_address(this)), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive(bool condition = true) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0]; }"
                 :
                 : "r"(shared_address(this)), "r"(int{condition})
                 : "memory");
  }

  // Counts once, when all of the warp's lanes have come.
  __device__ void arrive_as_warp(bool condition = true) {
    __syncwarp();
    arrive(condition & (threadIdx.x % WARP == 0));
  }

  __device__ void arrive_and_expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :
                 : "r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  // Arrives when this thread's `copy_async` calls so far have ended.
  __device__ void arrive_after_copies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];"
                 :
                 : "r"(shared_address(this))
                 : "memory");
  }

  // Waits for the end of a phase, which must be the current one or the one before. Phase -1 has ended.
  __device__ void await(unsigned phase) {
    asm volatile(
        "{ .reg .pred ended;\n"
        "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
        "@!ended bra AGAIN; }"
        :
        : "r"(shared_address(this)), "r"(phase % 2)
        : "memory");
  }

  __device__ bool has_ended(unsigned phase) {
    int ended;
    asm volatile(
        "{ .reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
        : "=r"(ended)
        : "r"(shared_address(this)), "r"(phase % 2)
        : "memory");
    return ended;
  }
};

// The barriers of a ring. Both sides number the items that pass through it from 0.
template <int STAGES>
struct Ring {
  Barrier fulls[STAGES], empties[STAGES];

  __device__ void initialize(int producers, int consumers) {
    for (int i = 0; i < STAGES; i++) fulls[i].initialize(producers), empties[i].initialize(consumers);
  }

  __device__ Barrier &full(unsigned item) {
    return fulls[item % STAGES];
  }

  __device__ void await_room(unsigned item) {
    empties[item % STAGES].await(item / STAGES - 1);
  }

  __device__ void await_item(unsigned item) {
    full(item).await(item / STAGES);
  }

  __device__ void release(unsigned item, bool condition = true) {
    empties[item % STAGES].arrive_as_warp(condition);
  }
};

// Orders this thread's ordinary accesses to shared memory before those of TMA and wgmma.
inline __device__ void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// A CUtensorMap.
struct alignas(64) TensorMap {
  uint64_t words[16];
};

// Starts copying the box at these coordinates, the innermost first. What lies outside the tensor gives zeros.
inline __device__ void copy_box(void *target, const TensorMap &map, int4 at, Barrier &barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, "
      "%5}], [%6];"
      :
      : "r"(shared_address(target)), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w),
        "r"(shared_address(&barrier))
      : "memory");
}

inline __device__ void prefetch_map(const TensorMap &map) {
  asm volatile("prefetch.tensormap [%0];" : : "l"(&map) : "memory");
}

}  // namespace hopper

#endif
