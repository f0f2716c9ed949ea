// Copying the planes of quantised rows into the GEMV's ring buffer with Hopper's TMA.
//
// A *box* is one plane of a slice, for eight rows. Its rows are an odd number of vectors long, which avoids
// bank conflicts. One more warp, the producer, refills a slot once all the others have read it. A slot is its
// boxes, its two mbarriers, and each warp's input.
#ifndef TYCHO_BACKEND_CUDA_GEMV_BOXES_CUH
#define TYCHO_BACKEND_CUDA_GEMV_BOXES_CUH

#include "backend/cuda/attention/pipeline.cuh"
#include "backend/cuda/gemm/gemv_planes.cuh"

// QuantizedLines describes the methods.
template <uint64_t KEY, int COLUMNS, bool BOUNDED>
class QuantizedBoxes {
 public:
  static constexpr bool HAS_PRODUCER = true;

  __host__ __device__ static constexpr int pitch(int plane) {
    return gemv_box_vectors(quantized_from_key(KEY), plane, WARPS * COLUMNS) * VECTOR_BYTES;
  }

  __host__ __device__ static constexpr int start_of(int plane) {
    return plane ? start_of(plane - 1) + TILE_ROWS * pitch(plane - 1) : 0;
  }

  // The whole block calls it, and then the producer does its work. Returns whether this is the producer.
  __device__ static bool produce(const GemvPlan &plan, uint32_t shared) {
    if (threadIdx.x < plan.slots) {
      Barriers &own = barriers(shared + threadIdx.x * plan.slot_bytes);
      own.full.initialize(1), own.empty.initialize(WARPS);
      hopper::fence_async_proxy();
    }
    __syncthreads();
    if (__all_sync(~0U, threadIdx.x < THREADS)) return false;
    unsigned slot = 0, round = 0, asked = 0;
#pragma unroll 1
    for (int tile = blockIdx.x; tile < plan.tiles; tile += gridDim.x) {
#pragma unroll 1
      for (int slice = 0; slice < plan.slices; slice++) {
        Barriers &own = barriers(shared + slot);
        own.empty.await(round - 1);
        if (plan.gentle && !round && slot >= plan.gentle * plan.slot_bytes)
          barriers(shared + slot - plan.gentle * plan.slot_bytes).full.await(0);
        if (is_elected()) {
          own.full.arrive_and_expect(BOXES);
          int2 at = {slice * WARPS * COLUMNS, first_column(tile, plan)};
          copy<GEMV_CODES>(plan, shared + slot, at), copy<GEMV_HIGH>(plan, shared + slot, at);
          copy<GEMV_GROUPS>(plan, shared + slot, at), copy<GEMV_SPANS>(plan, shared + slot, at);
        }
        __syncwarp();
        if (++asked == plan.lead) release_chain();
        round += slot == plan.last_slot;
        slot = slot == plan.last_slot ? 0 : slot + plan.slot_bytes;
      }
    }
    return true;
  }

  __device__ QuantizedBoxes(const FusedProduct &, const GemvPlan &plan, uint32_t shared)
      : plan(plan), shared(shared) {}

  __device__ uint32_t place(int plane, int row, int byte) const {
    int line =
        plane < GEMV_GROUPS ? threadIdx.x / WARP * gemv_offset(quantized_from_key(KEY), plane, COLUMNS) : 0;
    return shared + start_of(plane) + row * pitch(plane) + line + byte;
  }

  __device__ static uint32_t moved(uint32_t place, int vectors) {
    return place + vectors * VECTOR_BYTES;
  }

  __device__ static unsigned entry_byte(int plane, unsigned column) {
    constexpr QuantizedLayout Q = quantized_from_key(KEY);
    return gemv_offset(Q, plane, column) % (gemv_vectors(Q, plane, WARPS * COLUMNS) * VECTOR_BYTES);
  }

  __device__ uint32_t input_lines() const {
    constexpr int BEFORE = BOXES + CACHE_LINE;
    return shared + BEFORE + threadIdx.x / WARP * (plan.share * VECTOR_BYTES - BEFORE / WARPS);
  }

  __device__ void seek(Strip, int) const {}

  __device__ void fetch(uint32_t, unsigned, bool) const {}

  __device__ void acquire(uint32_t slot) {
    barriers(shared + slot).full.await(phase);
    phase ^= slot == plan.last_slot;
  }

  __device__ void release(uint32_t slot) const {
    barriers(shared + slot).empty.arrive_as_warp();
  }

 private:
  static constexpr int BOXES =
      TILE_ROWS * VECTOR_BYTES * gemv_boxes_vectors(quantized_from_key(KEY), WARPS *COLUMNS);

  struct Barriers {
    struct Bounded : hopper::Barrier {  // PROBE
      __device__ void await(unsigned phase) {
        if constexpr (BOUNDED) {
          for (int i = 0; !has_ended(phase); i++)
            if (i > 1 << 22) __trap();
        } else {
          hopper::Barrier::await(phase);
        }
      }
    } full, empty;
  };

  __device__ static Barriers &barriers(uint32_t slot) {
    return *static_cast<Barriers *>(__cvta_shared_to_generic(slot + BOXES));
  }

  // True in one lane. The compiler then keeps the operands of TMA in uniform registers.
  __device__ static bool is_elected() {
    int elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
  }

  // The boxes of the slice that starts with that column and that row of weights.
  template <int PLANE>
  __device__ static void copy(const GemvPlan &plan, uint32_t slot, int2 at) {
    constexpr int PITCH = pitch(PLANE), START = start_of(PLANE);
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    int word = gemv_offset(quantized_from_key(KEY), PLANE, at.x) / VECTOR_BYTES * 2;
#pragma unroll
    for (int half = 0; half < (PITCH ? 2 : 0); half++) {
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], "
          "[%1, {%2, %3}], [%4], %5;"
          :
          : "r"(slot + START + half * GEMV_LANES * PITCH), "l"(&plan.maps[PLANE]), "r"(word),
            "r"(at.y + half * plan.distance), "r"(slot + BOXES), "l"(policy)
          : "memory");
    }
  }

  const GemvPlan &plan;
  uint32_t shared;
  unsigned phase = 0;
};

#endif
