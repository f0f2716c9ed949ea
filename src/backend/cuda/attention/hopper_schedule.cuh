// The warp of hopper.cuh that finds its block's units, and hands them to the others.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_HOPPER_SCHEDULE_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_HOPPER_SCHEDULE_CUH

#include "backend/cuda/attention/pipeline.cuh"
#include "backend/cuda/attention/units.cuh"
#include "backend/cuda/runtime/chain.cuh"

namespace hopper {

// The last number under `end` for which `holds` does, or 0. Each `team` neighbouring lanes search together,
// and the whole warp calls it.
template <class Holds>
__device__ int find_last(int end, int team, Holds holds) {
  int lane = threadIdx.x % WARP, rank = lane & (team - 1), found = 0;
  unsigned members = ~0U >> (WARP - team) << (lane - rank);
#pragma unroll 1
  for (int width = end; width > 1;) {
    width = team == WARP ? (width + WARP) / (WARP + 1) : (width + 2) / 3;
    int probe = found + (rank + 1) * width;
    found += width * __popc(__ballot_sync(~0U, probe < end && holds(probe)) & members);
  }
  return found;
}

// A server's step lists many sequences after its last one with queries. Their tiles, from `first` on, are
// skipped.
struct IdleTiles {
  int first = INT_MAX, count = 0;

  __device__ IdleTiles(const AttentionTask &task, int tile_rows) {
    int last = count_along(&task.offsets, 0) - 1;
    if (!task.offsets.data || last < WARP) return;
    int end = query_offset(&task, last, 0, nullptr);
    int idle =
        1 + find_last(last, WARP, [&](int entry) { return query_offset(&task, entry, 0, nullptr) < end; });
    first = first_tile_of(&task, tile_rows, idle), count = last - idle;
  }
};

// Of a unit without keys, which needs no other warp.
inline __device__ void store_zeros(const AttentionPlan &plan, const Unit &unit) {
#pragma unroll 1
  for (int line = threadIdx.x / 8; line < unit.rows; line += WARP / 8) {
    auto *head = reinterpret_cast<uint4 *>(row_address(&plan.task.out, unit.place_of(plan, line)));
#pragma unroll 1
    for (int chunk = threadIdx.x % 8; chunk < plan.size / 8; chunk += 8) head[chunk] = {};
  }
}

// Hands a unit to the other warps, whole or segment by segment.
template <class Block>
__device__ void publish(Block &block, const AttentionPlan &plan, unsigned &nth, const Unit &found,
                        bool announces) {
  constexpr bool CARRIES = Block::TRAITS & HOPPER_CARRIES;
  int first = CARRIES ? segment_of(&plan, found.begin) : 0,
      last = CARRIES ? segment_of(&plan, max(found.end - 1, 0)) : 0;
  for (int segment = first; segment <= last; segment++, nth++) {
    block.unit_ring.await_room(nth);
    Unit &unit = block.units[nth % Block::UNIT_STAGES] = found;
    if (CARRIES) {
      unit.narrow_to_segment<Block::KEYS>(plan, segment);
      unit.resumes = segment > first, unit.continues = segment < last;
    }
    unit.announces = announces && segment == last;
    block.unit_ring.full(nth).arrive();
  }
}

// The last rounds are claimed from the counter. They must even out what the earlier ones have left uneven,
// which grows with the root of their number.
inline __device__ unsigned count_dealt_rounds(const AttentionPlan &plan, unsigned tiles) {
  if (!plan.counter) return ~0U;
  unsigned rounds = plan.groups * tiles / gridDim.x + 1;
  unsigned claimed = __float2uint_ru(1.5F * __fsqrt_rn(static_cast<float>(rounds)));
  unsigned all = plan.groups * tiles * plan.splits / gridDim.x + 1;
  return all > claimed ? all - claimed : 1;
}

// At first the blocks take the units in rounds, forwards and backwards, which evens out a falling cost.
// Finding a unit takes longer than a step, so each two lanes find one. Later a block claims each unit from
// the counter, only shortly before it needs it, and the whole warp finds that.
template <class Block>
__device__ void schedule(Block &block, const AttentionPlan &plan, bool is_followed) {
  static_assert(Block::FOUND_AT_ONCE == WARP / 2);
  const AttentionTask &task = plan.task;
  IdleTiles idle(task, Block::ROWS);
  unsigned lane = threadIdx.x, tiles = plan.tiles - idle.count,
           dealt_rounds = count_dealt_rounds(plan, tiles);
  unsigned nth = 0, announcements = 0;
  bool is_last = false;
  for (unsigned rounds = 0; !is_last;) {
    bool claims = rounds >= dealt_rounds;
    unsigned count = claims ? 1 : min(dealt_rounds - rounds, Block::FOUND_AT_ONCE), round = rounds + lane / 2;
    unsigned number = round * gridDim.x + (round % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
    if (claims)
      number = dealt_rounds * gridDim.x + __shfl_sync(~0U, lane ? 0 : atomicAdd(plan.counter, 1), 0);
    rounds += count;
    unsigned units = plan.groups * tiles * plan.splits;
    bool is_wanted = lane % 2 == 0 && lane / 2 < count, exists = is_wanted && number < units;
    is_last = __any_sync(~0U, is_wanted && !exists);

    UnitPlace place = place_unit(plan, tiles, min(number, units - 1));
    if (place.tile >= idle.first) place.tile += idle.count;
    int sequence = !task.offsets.data
                       ? place.tile / tiles
                       : find_last(count_along(&task.offsets, 0), claims ? WARP : 2, [&](int entry) {
                           return first_tile_of(&task, Block::ROWS, entry) <= place.tile;
                         });
    Unit &own = block.found[lane / 2];
    if (exists) own = find_unit<Block::ROWS, Block::KEYS>(plan, place, sequence);
    bool has_rows = exists && own.rows > 0, has_keys = has_rows && own.end > 0;
    unsigned filled = __ballot_sync(~0U, plan.parts ? has_rows : has_keys),
             blank = __ballot_sync(~0U, has_rows) & ~filled;

    await_chain();
    for (; blank; blank &= blank - 1) store_zeros(plan, block.found[__ffs(blank) / 2]);
    if (lane == 0 && filled) {
      bool waits = rounds >= dealt_rounds && !is_last;
      for (; filled; filled &= filled - 1)
        publish(block, plan, nth, block.found[__ffs(filled) / 2], waits && !(filled & filled - 1));
      if (waits) block.unit_ending.await(announcements++);
    }
    __syncwarp();
  }
  if (lane == 0) {
    block.unit_ring.await_room(nth);
    block.units[nth % Block::UNIT_STAGES].steps = 0;
    block.unit_ring.full(nth).arrive();
  }
  __syncwarp();
  // Only now may the next kernel start. It has no room until blocks end, and waiting longer slows this one.
  enter_chain({LINK_NONE, is_followed});
  if (!task.offsets.data) return;
  for (int entry = blockIdx.x * WARP + lane; entry < count_along(&task.offsets, 0); entry += gridDim.x * WARP)
    check_offset(&task, entry, plan.fault);
}

}  // namespace hopper

#endif
