// The shared memory of hopper.cuh, and the three warps that fill it with queries, keys and values.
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
template <int WIDTH_, int CONSUMERS_, int KEYS_, int TRAITS_, int MASK_BYTES_>
struct Block {
  static constexpr int WIDTH = WIDTH_, CONSUMERS = CONSUMERS_, KEYS = KEYS_, TRAITS = TRAITS_,
                       ROWS = CONSUMERS * WARPGROUP_ROWS;
  static constexpr int MASK_BYTES = TRAITS & HOPPER_BOXES_MASK ? MASK_BYTES_ : 0;  // of an entry
  using Queries = Panels<WARPGROUP_ROWS, WIDTH>;
  using Heads = Panels<KEYS, WIDTH>;
  using Masks = std::conditional_t<MASK_BYTES != 0, Panels<WARPGROUP_ROWS, KEYS * MASK_BYTES / 2>, char>;

  static constexpr int ROOM = (TRAITS & HOPPER_PAIRS ? 107 : 224) << 10,
                       TILE_BYTES = CONSUMERS * sizeof(Queries),
                       STEP_BYTES = 2 * sizeof(Heads) + (MASK_BYTES ? CONSUMERS * sizeof(Masks) : 0);
  static constexpr int UNIT_STAGES = 8, FOUND_AT_ONCE = 16;
  static constexpr int QUERY_STAGES = 3 * TILE_BYTES + 4 * STEP_BYTES <= ROOM ? 3
                                      : 2 * (TILE_BYTES + STEP_BYTES) <= ROOM ? 2
                                                                              : 1;
  static constexpr int FITTING = (ROOM - QUERY_STAGES * TILE_BYTES) / STEP_BYTES,
                       STAGES = FITTING < 4 ? FITTING : 4;
  static_assert(STAGES >= 2);

  Queries queries[QUERY_STAGES][CONSUMERS];
  Heads keys[STAGES], values[STAGES];
  Masks masks[STAGES][CONSUMERS];                 // they travel with the keys
  Unit found[FOUND_AT_ONCE], units[UNIT_STAGES];  // the last unit has no steps
  Ring<UNIT_STAGES> unit_ring;
  Ring<QUERY_STAGES> query_rings[CONSUMERS];
  Ring<STAGES> key_ring, value_ring;
  Barrier unit_ending;

  __device__ void initialize() {
    constexpr int CONSUMER_WARPS = 4 * CONSUMERS;
    unit_ring.initialize(1, CONSUMER_WARPS + 3);
    for (auto &ring : query_rings) ring.initialize(WARP, 4);
    key_ring.initialize(1, CONSUMER_WARPS), value_ring.initialize(1, CONSUMER_WARPS);
    unit_ending.initialize(1);
    fence_async_proxy();
  }

  __device__ const Unit &await_unit(unsigned nth) {
    unit_ring.await_item(nth);
    return units[nth % UNIT_STAGES];
  }
};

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

// Starts copying a box of rows into each panel, from the column `at.x` on.
template <int COLUMNS = PANEL_COLUMNS, int ROWS, int WIDTH>
__device__ void copy_boxes(Panels<ROWS, WIDTH> &target, int line, Barrier &barrier, const TensorMap &map,
                           int4 at) {
#pragma unroll
  for (int panel = 0; panel < target.COUNT; panel++, at.x += COLUMNS)
    copy_box(target.chunks[panel][line], map, at, barrier);
}

// A consumer's rows are a box of TMA if they are whole queries.
template <class Block>
__device__ void fetch_queries(Block &block, const AttentionPlan &plan, const TensorMap &map) {
  int lane = threadIdx.x % WARP;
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
        copy_boxes(queries, 0, barrier, map, {0, place.head, place.token, place.batch});
      } else {
        barrier.arrive();
      }
      __syncwarp();
    }
  }
}

template <class Block>
__device__ void fetch_masks(Block &block, const AttentionPlan &plan, const TensorMap &map, const Unit &unit,
                            int key, unsigned step) {
  const MaskBoxes &boxes = plan.mask_boxes;
  int consumer = threadIdx.x % WARP;
  if (consumer >= Block::CONSUMERS) return;
  RowPlace place = unit.place_of(plan, consumer * WARPGROUP_ROWS);
  int4 at = {key, boxes.has_heads ? place.head : 0, boxes.has_tokens ? place.token : 0,
             boxes.has_batch ? place.batch : 0};
  copy_boxes<PANEL_PITCH / Block::MASK_BYTES>(block.masks[step % Block::STAGES][consumer], 0,
                                              block.key_ring.full(step), map, at);
}

// The coordinates of the box of keys or values from `key` on: see `describe_heads`. A cache may hold anything
// past its length, so the box is cut off there. One without a key that the unit sees is all zeros, and needs
// no page.
inline __device__ int4 locate_box(const AttentionPlan &plan, const HeadSteps &apart, const Unit &unit,
                                  int key) {
  if (key >= unit.end || key + plan.box_keys <= unit.begin) return {0, CUT_AXIS_LENGTH, 0, CUT_AXIS_LENGTH};
  KeyPlace place = key_place(&plan.task, unit.group, key, plan.fault);
  int count = min(unit.group.length - key, plan.box_keys);
  int after = place.page * apart.page + (place.slot + count) * apart.token + unit.group.kv_head * apart.head;
  return {0, CUT_AXIS_LENGTH - count, after, CUT_AXIS_LENGTH};
}

// A step comes in boxes of `box_keys` keys, which the lanes share.
template <class Block>
__device__ void fetch_heads(Block &block, const AttentionPlan &plan, const TensorMap &map,
                            const TensorMap &mask_map, bool are_values) {
  constexpr int KEYS = Block::KEYS, NOTICE = 3;  // the steps before a unit's end at which the next is claimed
  auto &ring = are_values ? block.value_ring : block.key_ring;
  const HeadSteps &apart = are_values ? plan.value_steps : plan.key_steps;
  int lane = threadIdx.x % WARP, bytes = sizeof(typename Block::Heads);
  if constexpr (Block::MASK_BYTES != 0) {
    if (!are_values) bytes += Block::CONSUMERS * Block::Masks::COUNT * plan.mask_boxes.lines * PANEL_PITCH;
  }
  for (unsigned nth = 0, step = 0;; nth++) {
    const Unit &unit = block.await_unit(nth);
    if (!unit.steps) return;
    int notice = unit.announces && !are_values ? min(unit.steps, NOTICE) : 0;
    for (int left = unit.steps, key = unit.first_key; left; left--, key += KEYS, step++) {
      if (left == notice) block.unit_ending.arrive_as_warp();
      auto &heads = (are_values ? block.values : block.keys)[step % Block::STAGES];
#pragma unroll 1
      for (int first = 0; first < KEYS; first += WARP * plan.box_keys) {
        int line = first + lane * plan.box_keys;
        int4 at = line < KEYS ? locate_box(plan, apart, unit, key + line) : int4{};
        if (first == 0) {
          ring.await_room(step);
          if (lane == 0) ring.full(step).arrive_and_expect(bytes);
          __syncwarp();
        }
        if (line < KEYS) copy_boxes(heads, line, ring.full(step), map, at);
      }
      if constexpr (Block::MASK_BYTES != 0) {
        if (!are_values) fetch_masks(block, plan, mask_map, unit, key, step);
      }
    }
    block.unit_ring.release(nth);
  }
}

}  // namespace hopper

#endif
