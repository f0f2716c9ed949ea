// Filling the stages of the tiled kernel with Hopper's TMA.
//
// The block has a further warpgroup of producers. Its first warp fetches the input, and the others the planes
// of the weights. They meet the consumers only at the mbarriers of each stage.
#ifndef TYCHO_BACKEND_CUDA_TILED_BOXES_CUH
#define TYCHO_BACKEND_CUDA_TILED_BOXES_CUH

#include "backend/cuda/gemm/tiled_items.cuh"
#include "backend/cuda/runtime/chain.cuh"

template <class Tile>
class BoxLoader {
 public:
  using Slot = StageSlot<Tile>;
  static constexpr int PRODUCERS = hopper::WARPGROUP;

  // Their axes are the bytes of a row, the rows, and the halves of a gate.
  struct Maps {
    hopper::TensorMap input, planes[TILED_PLANES];
  };

  __device__ BoxLoader(const TiledProduct &task, const Maps &maps, WorkItems<Tile> items, char *memory)
      : task(task),
        maps(maps),
        items(items),
        barriers(*reinterpret_cast<Barriers<Tile> *>(memory)),
        stages(shared_address(memory) + TILED_BARRIER_BYTES) {
    int planes = 0;
    Tile::each_plane([&](auto plane) {
      planes++;
      if (threadIdx.x == Tile::THREADS + warp_of(plane) * WARP) hopper::prefetch_map(maps.planes[plane]);
    });
    if (threadIdx.x == Tile::THREADS) hopper::prefetch_map(maps.input);
    if (threadIdx.x < Tile::STAGES) {
      barriers.inputs[threadIdx.x].initialize(1);
      barriers.weights[threadIdx.x].initialize(planes);
      barriers.empties[threadIdx.x].initialize(task.sharers * Tile::THREADS / WARP);
      if (threadIdx.x == 0) barriers.splits.initialize(1);
      hopper::fence_async_proxy();
    }
    __syncthreads();
    if (task.sharers > 1)
      asm volatile(
          "fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::
              : "memory");
  }

  // Runs `consume` in the consumers. The producers hand most of their registers to them.
  template <class Consume>
  __device__ __forceinline__ void run(bool is_early, Consume consume) {
    constexpr int ALL = Tile::THREADS + PRODUCERS, AT_ENTRY = Tile::REGISTERS, FEW = 32;
    constexpr int MANY = std::min((AT_ENTRY * ALL - FEW * PRODUCERS) / Tile::THREADS / 8 * 8, 232);
    int warp = __shfl_sync(~0U, threadIdx.x / WARP, 0) - Tile::THREADS / WARP;
    if (warp >= 0) {
      if (MANY > AT_ENTRY) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(FEW));
      if (warp == 0) produce_input();
      if (warp == 1) produce_weights<1>(is_early);
      if (warp == 2) produce_weights<2>(is_early);
      if (warp == 3) produce_weights<3>(is_early);
    } else {
      if (MANY > AT_ENTRY) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(MANY));
      consume();
      if (task.sharers > 1)
        asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
    }
  }

  __device__ __forceinline__ void await(Slot slot) {
    barriers.weights[slot.number].await(slot.round);
    barriers.inputs[slot.number].await(slot.round);
  }

  // Runs once the warp has done with the step before that one.
  __device__ __forceinline__ void meanwhile(Slot slot) {
    hopper::Barrier &empty = barriers.empties[slot.before(1)];
    bool has_previous = slot.number | slot.round;
    empty.arrive_as_warp(has_previous);
    asm volatile(
        "{ .reg .pred p; .reg .u32 theirs; setp.ne.b32 p, %2, 0; @p mapa.shared::cluster.u32 theirs, %0, %1;"
        "  @p mbarrier.arrive.shared::cluster.b64 _, [theirs]; }"
        :
        : "r"(shared_address(&empty)), "r"(~blockIdx.x & 1),
          "r"(int{has_previous && task.sharers > 1 && threadIdx.x % WARP == 0})
        : "memory");
  }

 private:
  __device__ static constexpr int warp_of(int plane) {
    return plane == PLANE_CODES ? 1 : plane == PLANE_GROUPS ? 2 : 3;
  }

  __device__ static bool is_elected() {
    int elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
  }

  // What lies outside the array gives zeros. L2 drops what `streams` first.
  __device__ static void copy_box(uint32_t target, const hopper::TensorMap &map, int byte, int row,
                                  hopper::Barrier &barrier, bool streams) {
    uint64_t first, normal;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(normal));
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], "
        "[%1, {%2, %3, 0}], [%4], %5;"
        :
        : "r"(target), "l"(&map), "r"(byte), "r"(row), "r"(shared_address(&barrier)),
          "l"(streams ? first : normal)
        : "memory");
  }

  __device__ static void multicast_box(uint32_t target, const hopper::TensorMap &map, int byte, int row,
                                       hopper::Barrier &barrier) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
        "[%0], "
        "[%1, {%2, %3, 0}], [%4], %5;"
        :
        : "r"(target), "l"(&map), "r"(byte), "r"(row), "r"(shared_address(&barrier)), "h"(uint16_t{3})
        : "memory");
  }

  // Calls `fetch(cursor, slot)` for each step of the block, when its stage is free.
  template <class Fetch>
  __device__ __forceinline__ void produce(Cursor<Tile> cursor, Fetch fetch) const {
#pragma unroll 1
    for (Slot slot; !cursor.has_ended(); cursor.advance(), slot.advance()) {
      if (slot.round) barriers.empties[slot.number].await(slot.round - 1);
      fetch(cursor, slot);
    }
  }

  __device__ __forceinline__ void produce_input() const {
    Cursor<Tile> first = {items};
    first.step = kept(first.step), first.item.end_step = kept(first.item.end_step);
    await_chain();
    if (!is_elected()) return;
    produce(first, [&](const Cursor<Tile> &at, Slot slot) {
      hopper::Barrier &barrier = barriers.inputs[slot.number];
      barrier.arrive_and_expect(Tile::PANELS * Tile::PANEL_BYTES);
#pragma unroll
      for (int i = 0; i < Tile::PANELS; i++) {
        uint32_t target = stages + slot.number * Tile::STAGE_BYTES + i * Tile::PANEL_BYTES;
        int panel = at.step * Tile::PANELS + i;
        if (task.sharers == 1) {
          copy_box(target, maps.input, panel * TILED_PANEL_BYTES, at.item.rows.first, barrier, false);
        } else if ((panel ^ blockIdx.x) % 2 == 0) {
          multicast_box(target, maps.input, panel * TILED_PANEL_BYTES, at.item.rows.first, barrier);
        }
      }
    });
  }

  // A burst would delay the small loads of the kernels that still run, so until the first input has come the
  // weights come one stage at a time.
  template <int NUMBER>
  __device__ __forceinline__ void produce_weights(bool is_early) const {
    constexpr int LAST_BYTES =
        Tile::template PLANE_BYTES<PLANE_HIGH> + Tile::template PLANE_BYTES<PLANE_SPANS>;
    if constexpr (NUMBER == 1 || (NUMBER == 2 ? Tile::KEY : LAST_BYTES) > 0) {
      Cursor<Tile> first = {items};
      if (!is_early) await_chain();
      bool paces = is_early;
      if (!is_elected()) return;
      produce(first, [&](const Cursor<Tile> &at, Slot slot) {
        while (paces && !slot.round && slot.number && !barriers.weights[slot.number - 1].has_ended(0)) {
          paces = !barriers.inputs[0].has_ended(0);
          __nanosleep(32);
        }
        Tile::each_plane([&](auto plane) {
          if constexpr (warp_of(plane.value) == NUMBER) fetch_plane<plane.value>(at, slot.number);
        });
      });
    }
  }

  template <int PLANE>
  __device__ __forceinline__ void fetch_plane(const Cursor<Tile> &at, int slot) const {
    constexpr int BYTES = Tile::template PLANE_BYTES<PLANE>;
    barriers.weights[slot].arrive_and_expect(task.width * BYTES);
#pragma unroll
    for (int byte = 0; byte < BYTES; byte += Tile::template BOX_BYTES<PLANE>)
      copy_box(stages + slot * Tile::STAGE_BYTES + Tile::template place_of<PLANE>(0, byte),
               maps.planes[PLANE], Tile::template plane_position<PLANE>(at.step) + byte, at.item.first_column,
               barriers.weights[slot], task.streams);
  }

  const TiledProduct &task;
  const Maps &maps;
  WorkItems<Tile> items;
  Barriers<Tile> &barriers;
  uint32_t stages;
};

#endif
