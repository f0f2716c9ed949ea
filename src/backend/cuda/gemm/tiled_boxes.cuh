// Filling the stages of the tiled kernel with Hopper's TMA.
//
// The first lane of the first warp fetches the input, and that of another warp each plane of the weights. A
// stage has an mbarrier for each of the two operands.
#ifndef TYCHO_BACKEND_CUDA_TILED_BOXES_CUH
#define TYCHO_BACKEND_CUDA_TILED_BOXES_CUH

#include "backend/cuda/gemm/tiled_items.cuh"
#include "backend/cuda/runtime/chain.cuh"

template <class Tile>
class BoxLoader {
 public:
  // Their axes are the bytes of a row, the rows, and the halves of a gate.
  struct Maps {
    hopper::TensorMap input, planes[TILED_PLANES];
  };

  __device__ BoxLoader(const TiledProduct &task, const Maps &maps, WorkItems<Tile> items, char *memory)
      : task(task),
        maps(maps),
        cursor{items},
        barriers(*reinterpret_cast<Barriers *>(memory)),
        stages(shared_address(memory) + TILED_BARRIER_BYTES) {
    int planes = 0;
    Tile::each_plane([&](auto plane) {
      planes++;
      if (fetches(plane)) hopper::prefetch_map(maps.planes[plane]);
    });
    if (threadIdx.x == 0) hopper::prefetch_map(maps.input);
    if (threadIdx.x < Tile::STAGES) {
      barriers.inputs[threadIdx.x].initialize(1);
      barriers.weights[threadIdx.x].initialize(planes);
      if (threadIdx.x == 0) barriers.chain.initialize(1);
      hopper::fence_async_proxy();
    }
    __syncthreads();
  }

  // Fills every stage, and waits for the chain. A burst would delay the small loads of the kernels that still
  // run, so until they have ended it fetches one stage at a time.
  __device__ __forceinline__ void start(bool is_early) {
    bool has_plane = false;
    Tile::each_plane([&](auto plane) { has_plane |= fetches(plane); });
    Cursor<Tile> early = cursor;
#pragma unroll 1
    for (int i = 0; is_early && has_plane && i < Tile::STAGES && !early.has_ended(); i++, early.advance()) {
      while (i >= task.burst && (i >= task.early || !barriers.weights[i - task.burst].has_ended(0)) &&
             !barriers.chain.has_ended(0))
        __nanosleep(32);
      fetch_weights(early, i);
    }
    await_chain();
    barriers.chain.arrive(threadIdx.x == 0);
#pragma unroll 1
    for (int i = 0; i < Tile::STAGES; i++) refill(i, !is_early);
  }

  // Waits for the block's step of that number.
  __device__ __forceinline__ void await(unsigned number) {
    __syncthreads();
    if (number > Tile::LAG) refill((number - 1 - Tile::LAG) % Tile::STAGES, true);
    bounded(barriers.weights[number % Tile::STAGES], number / Tile::STAGES);
    bounded(barriers.inputs[number % Tile::STAGES], number / Tile::STAGES);
    __syncwarp();
  }

  __device__ void meanwhile(unsigned) const {}

 private:
  struct Barriers {
    hopper::Barrier inputs[Tile::STAGES], weights[Tile::STAGES];
    hopper::Barrier chain;  // the kernels before this one have ended
  };
  static_assert(sizeof(Barriers) <= TILED_BARRIER_BYTES);

  int patience = 1 << 22;  // THROWAWAY
  __device__ void bounded(hopper::Barrier &barrier, unsigned phase) {
    asm volatile(
        "{ .reg .pred p;\n"
        "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2, 1000;\n"
        "@p bra DONE; sub.s32 %0, %0, 1; setp.gt.s32 p, %0, 0; @p bra AGAIN; DONE: }"
        : "+r"(patience)
        : "r"(shared_address(&barrier)), "r"(phase % 2)
        : "memory");
  }

  __device__ static bool fetches(int plane) {
    return threadIdx.x == (1 + plane % (Tile::THREADS / WARP - 1)) * WARP;
  }

  // What lies outside the array gives zeros. L2 drops what `streams` first.
  __device__ static void copy_box(uint32_t target, const hopper::TensorMap &map, int byte, int row,
                                  hopper::Barrier &barrier, bool streams) {
    uint64_t first, normal;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(normal));
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], "
        "[%1, "
        "{%2, %3, 0}], [%4], %5;"
        :
        : "r"(target), "l"(&map), "r"(byte), "r"(row), "r"(shared_address(&barrier)),
          "l"(streams ? first : normal)
        : "memory");
  }

  __device__ __forceinline__ void fetch_weights(const Cursor<Tile> &at, int slot) const {
    Tile::each_plane([&](auto plane) {
      constexpr int PLANE = plane.value, BYTES = Tile::template PLANE_BYTES<PLANE>;
      if (!fetches(PLANE)) return;
      barriers.weights[slot].arrive_and_expect(task.width * BYTES);
#pragma unroll
      for (int byte = 0; byte < BYTES; byte += Tile::template BOX_BYTES<PLANE>)
        copy_box(stages + slot * Tile::STAGE_BYTES + Tile::template place_of<PLANE>(0, byte),
                 maps.planes[PLANE], Tile::template plane_position<PLANE>(at.step) + byte,
                 at.item.first_column, barriers.weights[slot], task.streams);
    });
  }

  __device__ __forceinline__ void fetch_input(int slot) const {
    barriers.inputs[slot].arrive_and_expect(Tile::PANELS * Tile::PANEL_BYTES);
#pragma unroll
    for (int i = 0; i < Tile::PANELS; i++)
      copy_box(stages + slot * Tile::STAGE_BYTES + i * Tile::PANEL_BYTES, maps.input,
               (cursor.step * Tile::PANELS + i) * TILED_PANEL_BYTES, cursor.item.rows.first,
               barriers.inputs[slot], false);
  }

  __device__ __forceinline__ void refill(int slot, bool with_weights) {
    if (cursor.has_ended()) return;
    if (threadIdx.x == 0) fetch_input(slot);
    if (with_weights) fetch_weights(cursor, slot);
    cursor.advance();
  }

  const TiledProduct &task;
  const Maps &maps;
  Cursor<Tile> cursor;
  Barriers &barriers;
  uint32_t stages;
};

#endif
