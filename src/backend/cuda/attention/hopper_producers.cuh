// The shared memory of hopper.cuh, and the four warps that fill it.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_HOPPER_PRODUCERS_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_HOPPER_PRODUCERS_CUH

#include "backend/cuda/attention/pipeline.cuh"
#include "backend/cuda/attention/units.cuh"
#include "backend/cuda/attention/wgmma.cuh"

namespace hopper {

// A value that the compiler then knows to be the same in all lanes.
inline __device__ int uniform(int value) {
  return __shfl_sync(~0U, value, 0);
}

// The block's shared memory. Units are numbered by `nth`, and steps by `step`, through the block's whole
// life.
template <int WIDTH_, int CONSUMERS_, int KEYS_>
struct Block {
  static constexpr int WIDTH = WIDTH_, CONSUMERS = CONSUMERS_, KEYS = KEYS_,
                       ROWS = CONSUMERS * WARPGROUP_ROWS;
  using Queries = Panels<WARPGROUP_ROWS, WIDTH>;
  using Heads = Panels<KEYS, WIDTH>;

  static constexpr int ROOM = 224 << 10, TILE_BYTES = CONSUMERS * sizeof(Queries),
                       STEP_BYTES = 2 * sizeof(Heads);
  static constexpr int UNIT_STAGES = 8, FOUND_AT_ONCE = 16;
  static constexpr int QUERY_STAGES = 3 * TILE_BYTES + 4 * STEP_BYTES <= ROOM ? 3
                                      : 2 * (TILE_BYTES + STEP_BYTES) <= ROOM ? 2
                                                                              : 1;
  static constexpr int FITTING = (ROOM - QUERY_STAGES * TILE_BYTES) / STEP_BYTES,
                       STAGES = FITTING < 4 ? FITTING : 4;
  static_assert(STAGES >= 2);

  Queries queries[QUERY_STAGES][CONSUMERS];
  Heads keys[STAGES], values[STAGES];
  Unit found[FOUND_AT_ONCE], units[UNIT_STAGES];  // the last unit has no steps
  Ring<UNIT_STAGES> unit_ring;
  Ring<QUERY_STAGES> query_rings[CONSUMERS];
  Ring<STAGES> key_ring, value_ring;
  Barrier unit_ending, values_landed;

  __device__ void initialize() {
    constexpr int CONSUMER_WARPS = 4 * CONSUMERS;
    unit_ring.initialize(1, CONSUMER_WARPS + 3);
    for (auto &ring : query_rings) ring.initialize(WARP, 4);
    key_ring.initialize(1, CONSUMER_WARPS), value_ring.initialize(1, CONSUMER_WARPS);
    unit_ending.initialize(1), values_landed.initialize(1);
    fence_async_proxy();
  }

  __device__ const Unit &await_unit(unsigned nth) {
    unit_ring.await_item(nth);
    return units[nth % UNIT_STAGES];
  }
};

// Without a counter the blocks take the units in rounds, forwards and backwards, which evens out a falling
// cost. With one, a block claims its next unit only shortly before it needs it. Finding a unit takes
// longer than a step, so each lane finds one.
template <class Block>
__device__ void schedule(Block &block, const AttentionPlan &plan) {
  unsigned lane = threadIdx.x, nth = 0;
  bool is_last = false;
  for (unsigned pass = 0; !is_last; pass++) {
    unsigned count = plan.counter ? 1 : Block::FOUND_AT_ONCE, round = pass * count + lane;
    unsigned number = round * gridDim.x + (round % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
    if (plan.counter && pass && lane == 0) number = gridDim.x + atomicAdd(plan.counter, 1);
    bool exists = lane < count && number < plan.units;
    if (exists) block.found[lane] = find_unit<Block::ROWS, Block::KEYS>(plan, number);
    is_last = __any_sync(~0U, lane < count && !exists);
    unsigned filled = __ballot_sync(~0U, exists && block.found[lane].rows > 0);
    __syncwarp();
    if (lane == 0 && filled) {
      for (; filled; filled &= filled - 1, nth++) {
        block.unit_ring.await_room(nth);
        block.units[nth % Block::UNIT_STAGES] = block.found[__ffs(filled) - 1];
        block.unit_ring.full(nth).arrive();
      }
      if (plan.counter) block.unit_ending.await(nth - 1);
    }
    __syncwarp();
  }
  if (lane) return;
  block.unit_ring.await_room(nth);
  block.units[nth % Block::UNIT_STAGES].steps = 0;
  block.unit_ring.full(nth).arrive();
}

// Lines past the last row keep what they had.
template <int WIDTH>
__device__ void copy_rows(Panels<WARPGROUP_ROWS, WIDTH> &queries, const AttentionPlan &plan, const Unit &unit,
                          int first_line) {
#pragma unroll 2
  for (int line = own_row(0); line < min(unit.rows - first_line, WARPGROUP_ROWS); line += WARP / QUAD) {
    auto *head =
        reinterpret_cast<const uint4 *>(row_address(&plan.task.q, unit.place_of(plan, first_line + line)));
#pragma unroll
    for (int first = 0; first < WIDTH / 8; first += QUAD) {
      int chunk = first + threadIdx.x % QUAD;
      copy_async(&queries.chunk(line, chunk), head + chunk, 8 * chunk < plan.size);
    }
  }
}

template <int ROWS, int WIDTH>
__device__ void copy_boxes(Panels<ROWS, WIDTH> &target, int line, const TensorMap &map, int3 at,
                           Barrier &barrier) {
#pragma unroll
  for (int panel = 0; panel < target.COUNT; panel++)
    copy_box(target.chunks[panel][line], map, {panel * PANEL_COLUMNS, at.x, at.y, at.z}, barrier);
}

// A consumer's rows are a box of TMA if they are whole queries.
template <class Block>
__device__ void fetch_queries(Block &block, const AttentionPlan &plan, const TensorMap &map) {
  int lane = threadIdx.x % WARP;
  if (lane == 0 && plan.boxes_queries) prefetch_map(map);
  for (unsigned nth = 0;; nth++) {
    const Unit unit = block.await_unit(nth);
    block.unit_ring.release(nth);
    if (!unit.steps) return await_copies();
#pragma unroll 1
    for (int consumer = 0; consumer < Block::CONSUMERS; consumer++) {
      auto &queries = block.queries[nth % Block::QUERY_STAGES][consumer];
      Barrier &barrier = block.query_rings[consumer].full(nth);
      int first_line = consumer * WARPGROUP_ROWS;
      block.query_rings[consumer].await_room(nth);
      if (!plan.boxes_queries) {
        copy_rows(queries, plan, unit, first_line);
        barrier.arrive_after_copies();
      } else if (lane == 0 && first_line < unit.rows) {
        RowPlace place = unit.place_of(plan, first_line);
        barrier.arrive_and_expect(sizeof queries);
        copy_boxes(queries, 0, map, {place.head, place.token, place.batch}, barrier);
      } else {
        barrier.arrive();
      }
      __syncwarp();
    }
  }
}

// A step comes in one box for each panel or, with pages, in boxes of `alignment` keys, one for each lane.
//
// A cache may hold anything past its length. Such values become zeros, or a NaN among them would send every
// row of the tile to `redo_row`.
template <class Block>
__device__ void fetch_heads(Block &block, const AttentionPlan &plan, const TensorMap &map, bool are_values) {
  constexpr int KEYS = Block::KEYS, NOTICE = 3;  // the steps before a unit's end at which the next is claimed
  const AttentionTask &task = plan.task;
  auto &ring = are_values ? block.value_ring : block.key_ring;
  int lane = threadIdx.x % WARP, own_line = lane * (task.pages.data ? plan.alignment : KEYS);
  if (lane == 0) prefetch_map(map);
  for (unsigned nth = 0, step = 0, clearings = 0;; nth++) {
    const Unit &unit = block.await_unit(nth);
    if (!unit.steps) return;
    int notice = plan.counter && !are_values ? min(unit.steps, NOTICE) : 0;
    for (int left = unit.steps, key = unit.first_key; left; left--, key += KEYS, step++) {
      if (left == notice) block.unit_ending.arrive_as_warp();
      KeyPlace place = {-1, 0};
      if (own_line < KEYS && key + own_line < unit.end)
        place = key_place(&task, unit.group, key + own_line, plan.fault);
      int valid = unit.group.length - key;
      bool clears = are_values && task.length.data && valid < KEYS;
      auto &heads = (are_values ? block.values : block.keys)[step % Block::STAGES];
      Barrier &barrier = clears ? block.values_landed : ring.full(step);
      ring.await_room(step);
      if (lane == 0) barrier.arrive_and_expect(sizeof heads);
      __syncwarp();
      if (own_line < KEYS)
        copy_boxes(heads, own_line, map, {unit.group.kv_head, place.slot, place.page}, barrier);
      if (!clears) continue;
      barrier.await(clearings++);
      for (int line = valid + lane / 8; line < KEYS; line += WARP / 8) {
        for (auto &panel : heads.chunks) panel[line][lane % 8] = {};
      }
      fence_async_proxy();
      ring.full(step).arrive_as_warp();
    }
    block.unit_ring.release(nth);
  }
}

}  // namespace hopper

#endif
