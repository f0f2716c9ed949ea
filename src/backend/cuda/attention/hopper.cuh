// FlashAttention-3 (Shah et al., 2024): a persistent block on each multiprocessor, with specialised warps.
//
// The four warps of the first warpgroup are producers. One finds the block's units, and the others bring
// their queries, keys and values to shared memory. Each other warpgroup is a consumer, and has 64 rows of the
// tile.
//
// A consumer starts the product with one step's keys together with the product with the previous step's
// values, and computes the softmax while the second runs. The consumers take turns to start theirs, so that
// the tensor cores serve one while another computes its softmax. The overlap carries on from one unit into
// the next.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_HOPPER_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_HOPPER_CUH

#include "backend/cuda/attention/finish.cuh"
#include "backend/cuda/attention/pipeline.cuh"
#include "backend/cuda/attention/wgmma.cuh"

namespace hopper {

#ifndef KNOB_TURNS
#define KNOB_TURNS 1
#endif
#ifndef KNOB_QREGS
#define KNOB_QREGS 0
#endif

// A value that the compiler then knows to be the same in all lanes.
inline __device__ int uniform(int value) {
  return __shfl_sync(~0U, value, 0);
}

// The block's shared memory. Units are numbered by `turn`, and steps by `step`, through the block's whole
// life.
template <class T, int WIDTH_, int CONSUMERS_, int KEYS_>
struct Block {
  using Element = T;
  static constexpr int WIDTH = WIDTH_, CONSUMERS = CONSUMERS_, KEYS = KEYS_,
                       ROWS = CONSUMERS * WARPGROUP_ROWS;
  using Queries = Panels<WARPGROUP_ROWS, WIDTH>;
  using Heads = Panels<KEYS, WIDTH>;

  static constexpr int ROOM = 224 << 10, TILE_BYTES = CONSUMERS * sizeof(Queries),
                       STEP_BYTES = 2 * sizeof(Heads);
  static constexpr int UNIT_STAGES = 4,
                       QUERY_STAGES = !KNOB_QREGS && 2 * (TILE_BYTES + STEP_BYTES) <= ROOM ? 2 : 1;
  static constexpr int FITTING = (ROOM - QUERY_STAGES * TILE_BYTES) / STEP_BYTES,
                       STAGES = FITTING < 4 ? FITTING : 4;
  static_assert(STAGES >= 2);

  Queries queries[QUERY_STAGES][CONSUMERS];
  Heads keys[STAGES], values[STAGES];
  Unit units[UNIT_STAGES];  // the last has no steps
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

  __device__ const Unit &await_unit(unsigned turn) {
    unit_ring.await_item(turn);
    return units[turn % UNIT_STAGES];
  }
};

// Producers

// Without a counter the blocks take the units in rounds, forwards and backwards, which evens out a falling
// cost. With one, a block claims its next unit only shortly before it needs it.
template <class Block>
__device__ void schedule(Block &block, const AttentionPlan &plan) {
  for (unsigned round = 0, turn = 0;; round++) {
    unsigned number = round * gridDim.x + (round % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
    if (plan.counter && round) number = gridDim.x + atomicAdd(plan.counter, 1);
    block.unit_ring.await_room(turn);
    Unit &unit = block.units[turn % Block::UNIT_STAGES];
    if (number < plan.units) {
      unit = find_unit<Block::ROWS, Block::KEYS>(plan, number);
      if (unit.rows <= 0) continue;
    } else {
      unit.steps = 0;
    }
    block.unit_ring.full(turn).arrive();
    if (number >= plan.units) return;
    if (plan.counter) block.unit_ending.await(turn);
    turn++;
  }
}

// A tile's rows have no single stride, so these copies do without TMA. Lines past the last row keep what they
// had.
template <class Block>
__device__ void fetch_queries(Block &block, const AttentionPlan &plan) {
  int lane = threadIdx.x % WARP;
  for (unsigned turn = 0;; turn++) {
    const Unit &unit = block.await_unit(turn);
    if (!unit.steps) return await_copies();
#pragma unroll 1
    for (int consumer = 0; consumer < Block::CONSUMERS; consumer++) {
      auto &queries = block.queries[turn % Block::QUERY_STAGES][consumer];
      int first_line = consumer * WARPGROUP_ROWS, rows = min(unit.rows - first_line, WARPGROUP_ROWS);
#pragma unroll 1
      for (int start = 0; start < rows; start += WARP) {
        auto own = reinterpret_cast<uintptr_t>(
            row_address(&plan.task.q, unit.place_of(plan, first_line + start + lane)));
        if (start == 0) block.query_rings[consumer].await_room(turn);
#pragma unroll 4
        for (int line = lane / 8; line < WARP; line += WARP / 8) {
          auto *head = reinterpret_cast<const uint4 *>(__shfl_sync(~0U, own, line));
#pragma unroll
          for (int panel = 0; panel < queries.COUNT; panel++) {
            int chunk = 8 * panel + lane % 8;
            copy_async(&queries.chunk(start + line, chunk), head + chunk, 8 * chunk < plan.size);
          }
        }
      }
      if (rows <= 0) block.query_rings[consumer].await_room(turn);
      block.query_rings[consumer].full(turn).arrive_after_copies();
    }
    block.unit_ring.release(turn);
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
  for (unsigned turn = 0, step = 0, clearings = 0;; turn++) {
    const Unit &unit = block.await_unit(turn);
    if (!unit.steps) return;
    for (int left = unit.steps, key = unit.first_key; left; left--, key += KEYS, step++) {
      if (!are_values && left == min(unit.steps, NOTICE)) block.unit_ending.arrive_as_warp();
      KeyPlace place = {-1, 0};
      if (own_line < KEYS && key + own_line < unit.end)
        place = key_place(&task, unit.group, key + own_line, plan.fault);
      int valid = static_cast<int>(unit.group.length) - key;
      bool clears = are_values && task.length.data && valid < KEYS;
      auto &heads = (are_values ? block.values : block.keys)[step % Block::STAGES];
      Barrier &barrier = clears ? block.values_landed : ring.full(step);
      ring.await_room(step);
      if (lane == 0) barrier.arrive_and_expect(sizeof heads);
      __syncwarp();
      if (own_line < KEYS) {
#pragma unroll
        for (int panel = 0; panel < heads.COUNT; panel++) {
          int4 at = {panel * PANEL_COLUMNS, static_cast<int>(unit.group.kv_head),
                     static_cast<int>(place.slot), static_cast<int>(place.page)};
          copy_box(heads.chunks[panel][own_line], map, at, barrier);
        }
      }
      if (!clears) continue;
      barrier.await(clearings++);
      for (int line = valid + lane / 8; line < KEYS; line += WARP / 8) {
        for (auto &panel : heads.chunks) panel[line][lane % 8] = {};
      }
      fence_async_proxy();
      ring.full(step).arrive_as_warp();
    }
    block.unit_ring.release(turn);
  }
}

// Consumers

template <class Block, class Mask>
class Consumer {
 public:
  __device__ Consumer(Block &block, const AttentionPlan &plan, int warp)
      : block(block), plan(plan), number(warp / 4), first_line(warp * SIDE) {}

  __device__ void run() {
    if (number == CONSUMERS - 1) pass_turn();
    for (unsigned turn = 0;; turn++) {
      const Unit &unit = block.await_unit(turn);
      int steps = uniform(unit.steps), key = unit.first_key;
      Softmax<T, Mask, 1> ended = softmax;
      softmax = {};
      if (steps) await_queries(turn);
      take_step(unit, turn, key, steps, turn > 0);
      if (turn > 0) {
        finish_rows(plan, block.units[(turn - 1) % Block::UNIT_STAGES], first_line, ended, sums);
        block.unit_ring.release(turn - 1);
      }
      if (!steps) return;
      sums = {};
      while (--steps) {
        __builtin_assume(steps > 0);
        take_step(unit, turn, key += KEYS, steps, true);
        softmax.shrink(sums, decays);
      }
    }
  }

 private:
  using T = typename Block::Element;
  using Heads = typename Block::Heads;
  static constexpr int WIDTH = Block::WIDTH, KEYS = Block::KEYS, CONSUMERS = Block::CONSUMERS;

  Block &block;
  const AttentionPlan &plan;
  int number, first_line;
  unsigned step = 0;
  Softmax<T, Mask, 1> softmax;
  Fragment<1, WIDTH> sums;
  Fragment<1, KEYS> scores;
  uint4 weights[KEYS / SIDE] = {};  // of the previous step
  uint4 query[KNOB_QREGS ? WIDTH / SIDE : 1] = {};
  float decays[2];

  // Each consumer has a named barrier, which the one before it opens.
  __device__ void await_turn() const {
    if (CONSUMERS > 1 && KNOB_TURNS)
      asm volatile("bar.sync %0, %1;" : : "r"(1 + number), "n"(2 * WARPGROUP) : "memory");
  }

  __device__ void pass_turn() const {
    if (CONSUMERS > 1 && KNOB_TURNS)
      asm volatile("bar.arrive %0, %1;" : : "r"(1 + (number + 1) % CONSUMERS), "n"(2 * WARPGROUP) : "memory");
  }

  __device__ void await_queries(unsigned turn) {
    block.query_rings[number].await_item(turn);
    if constexpr (KNOB_QREGS) {
      int lane = threadIdx.x % WARP;
#pragma unroll
      for (int i = 0; i < WIDTH / SIDE; i++)
        query[i] = load_matrices<false>(
            &block.queries[0][number].chunk(first_line % 64 + lane % 16, 2 * i + lane / 16));
      pin(query);
      block.query_rings[number].release(turn);
    } else {
      fence_async_proxy();
    }
  }

  __device__ void start_scores(unsigned turn) {
    auto &queries = block.queries[turn % Block::QUERY_STAGES][number];
    uint32_t left = queries.descriptor(), right = block.keys[step % Block::STAGES].descriptor();
    open_products();
#pragma unroll
    for (int d = 0; d < WIDTH; d += SIDE) {
      if constexpr (KNOB_QREGS)
        start_product<T, false>(scores, query[d / SIDE], right + Heads::at_column(d), d > 0);
      else
        start_product<T>(scores, left + queries.at_column(d), right + Heads::at_column(d), d > 0);
    }
    close_products();
  }

  __device__ void start_sums() {
    uint32_t right = block.values[(step - 1) % Block::STAGES].descriptor();
    open_products();
#pragma unroll
    for (int key = 0; key < KEYS; key += SIDE)
      start_product<T, true>(sums, weights[key / SIDE], right + Heads::at_row(key), true);
    close_products();
  }

  // Weighs this step's keys, if the unit has any steps `left`, and adds the previous step's values. A product
  // that has no step runs all the same, on whatever is there: a branch around it would make the compiler
  // serialise all.
  __device__ void take_step(const Unit &unit, unsigned turn, int key, int left, bool has_previous) {
    bool at_edge = uniform(unit.has_edge(key, KEYS));
    if (left) block.key_ring.await_item(step);
    await_turn();
    pin(sums), pin(weights);
    start_scores(turn);
    if (has_previous) block.value_ring.await_item(step - 1);
    start_sums();
    pass_turn();
    await_products<1>();
    pin(scores);
    if (left) {
      block.key_ring.release(step);
      if (left == 1 && !KNOB_QREGS) block.query_rings[number].release(turn);
      softmax.weigh(scores, decays, plan, unit, first_line, key, at_edge);
#ifndef KNOB_NOSPLIT
      // This returns at once. Its loop keeps the assembler from moving the next wait ahead of the softmax.
      pin(scores);
      block.unit_ring.await_item(turn);
#endif
    }
    pin(scores);
    await_products<0>();
    pin(sums), pin(weights), pin(scores);
    if (has_previous) block.value_ring.release(step - 1);
#pragma unroll
    for (int i = 0; i < KEYS; i += SIDE) weights[i / SIDE] = scores.template operand<T>(0, i);
    step++;
  }
};

template <class T, class Mask, int WIDTH, int CONSUMERS, int KEYS>
__global__ void __launch_bounds__((CONSUMERS + 1) * WARPGROUP, 1)
    attention(const __grid_constant__ TensorMap keys, const __grid_constant__ TensorMap values,
              const __grid_constant__ AttentionPlan plan) {
  using Own = Block<T, WIDTH, CONSUMERS, KEYS>;
  static_assert(sizeof(Own) <= 227 << 10);
  extern __shared__ __align__(1024) char memory[];
  Own &block = *reinterpret_cast<Own *>(memory);
  if (threadIdx.x == 0) block.initialize();
  __syncthreads();

  // The producers hand most of their registers to the consumers.
  int warp = uniform(threadIdx.x / WARP);
  if (warp < 4) {
    if (CONSUMERS > 1) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(CONSUMERS == 2 ? 40 : 32));
    if (threadIdx.x == 0) schedule(block, plan);
    if (warp == 1) fetch_queries(block, plan);
    if (warp >= 2) fetch_heads(block, plan, warp == 2 ? keys : values, warp == 3);
  } else {
    if (CONSUMERS > 1)
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(CONSUMERS == 2 ? 232 : 160));
    Consumer<Own, Mask>(block, plan, warp - 4).run();
  }
}

}  // namespace hopper

#endif
