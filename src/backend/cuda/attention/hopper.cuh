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

#ifdef KNOB_TRACE
#define TRACE(tag)                                                                                       \
  if (blockIdx.x == 0 && threadIdx.x % WARP == 0 && (threadIdx.x < 128 || threadIdx.x % 128 == 0) &&     \
      traced < 400)                                                                                      \
    reinterpret_cast<unsigned *>(plan.task.out.data)[-8192 + int(threadIdx.x / WARP) * 400 + traced++] = \
        unsigned(clock()) << 4 | tag;
#else
#define TRACE(tag)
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
template <int WIDTH_, int CONSUMERS_, int KEYS_>
struct Block {
  static constexpr int WIDTH = WIDTH_, CONSUMERS = CONSUMERS_, KEYS = KEYS_,
                       ROWS = CONSUMERS * WARPGROUP_ROWS;
  using Queries = Panels<WARPGROUP_ROWS, WIDTH>;
  using Heads = Panels<KEYS, WIDTH>;

  static constexpr int ROOM = 224 << 10, TILE_BYTES = CONSUMERS * sizeof(Queries),
                       STEP_BYTES = 2 * sizeof(Heads);
  static constexpr int UNIT_STAGES = 8, FOUND_AT_ONCE = 16;
  static constexpr int QUERY_STAGES = KNOB_QREGS                                ? 1
                                      : 3 * TILE_BYTES + 4 * STEP_BYTES <= ROOM ? 3
                                      : 2 * (TILE_BYTES + STEP_BYTES) <= ROOM   ? 2
                                                                                : 1;
  static constexpr int FITTING = (ROOM - QUERY_STAGES * TILE_BYTES) / STEP_BYTES,
                       STAGES = FITTING < 4 ? FITTING : 4;
  static_assert(STAGES >= 2);

  Queries queries[QUERY_STAGES][CONSUMERS];
  Heads keys[STAGES], values[STAGES];
  Unit found[FOUND_AT_ONCE], units[UNIT_STAGES];  // the last unit has no steps
  bool ends_claim[UNIT_STAGES];
  Ring<UNIT_STAGES> unit_ring;
  Ring<QUERY_STAGES> query_rings[CONSUMERS];
  Ring<STAGES> key_ring, value_ring;
  Barrier claim_ending, values_landed;

  __device__ void initialize() {
    constexpr int CONSUMER_WARPS = 4 * CONSUMERS;
    unit_ring.initialize(1, CONSUMER_WARPS + 3);
    for (auto &ring : query_rings) ring.initialize(WARP, 4);
    key_ring.initialize(1, CONSUMER_WARPS), value_ring.initialize(1, CONSUMER_WARPS);
    claim_ending.initialize(1), values_landed.initialize(1);
    fence_async_proxy();
  }

  __device__ const Unit &await_unit(unsigned turn) {
    unit_ring.await_item(turn);
    return units[turn % UNIT_STAGES];
  }
};

// Producers

// Without a counter the blocks take the units in rounds, forwards and backwards, which evens out a falling
// cost. With one, a block claims its next units only shortly before it needs them. Finding a unit takes
// longer than a step, so each lane finds one.
template <class Block>
__device__ void schedule(Block &block, const AttentionPlan &plan) {
  unsigned lane = threadIdx.x, turn = 0;
  [[maybe_unused]] int traced = 0;
  for (unsigned round = 0, claims = 0, is_last = false; !is_last; round++) {
    unsigned count = !plan.counter ? Block::FOUND_AT_ONCE
                     : round       ? plan.claim
                                   : 1,
             own_round = round * count + lane;
    unsigned number = own_round * gridDim.x + (own_round % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
    if (plan.counter && round) number = gridDim.x + uniform(lane ? 0 : atomicAdd(plan.counter, count)) + lane;
    TRACE(1);
    bool exists = lane < count && number < plan.units;
    if (exists) block.found[lane] = find_unit<Block::ROWS, Block::KEYS>(plan, number);
    is_last = __any_sync(~0U, lane < count && !exists);
    unsigned filled = __ballot_sync(~0U, exists && block.found[lane].rows > 0);
    __syncwarp();
    TRACE(2);
    if (lane == 0 && filled) {
      for (; filled; filled &= filled - 1, turn++) {
        block.unit_ring.await_room(turn);
        block.units[turn % Block::UNIT_STAGES] = block.found[__ffs(filled) - 1];
        block.ends_claim[turn % Block::UNIT_STAGES] = (filled & (filled - 1)) == 0;
        block.unit_ring.full(turn).arrive();
      }
      if (plan.counter && !is_last) block.claim_ending.await(claims++);
    }
    __syncwarp();
  }
  if (lane) return;
  block.unit_ring.await_room(turn);
  block.units[turn % Block::UNIT_STAGES].steps = 0;
  block.unit_ring.full(turn).arrive();
}

// A tile's rows have no single stride, so these copies do without TMA. Lines past the last row keep what they
// had.
template <class Block>
__device__ void fetch_queries(Block &block, const AttentionPlan &plan) {
  int lane = threadIdx.x % WARP;
  [[maybe_unused]] int traced = 0;
  for (unsigned turn = 0;; turn++) {
    const Unit unit = block.await_unit(turn);
    block.unit_ring.release(turn);
    if (!unit.steps) return await_copies();
#pragma unroll 1
    for (int consumer = 0; consumer < Block::CONSUMERS; consumer++) {
      auto &queries = block.queries[turn % Block::QUERY_STAGES][consumer];
      int first_line = consumer * WARPGROUP_ROWS, rows = min(unit.rows - first_line, WARPGROUP_ROWS);
      block.query_rings[consumer].await_room(turn);
      TRACE(1);
#pragma unroll 2
      for (int line = own_row(0); line < rows; line += WARP / QUAD) {
        auto *head = reinterpret_cast<const uint4 *>(
            row_address(&plan.task.q, unit.place_of(plan, first_line + line)));
#pragma unroll
        for (int first = 0; first < Block::WIDTH / 8; first += QUAD) {
          int chunk = first + lane % QUAD;
          copy_async(&queries.chunk(line, chunk), head + chunk, 8 * chunk < plan.size);
        }
      }
      block.query_rings[consumer].full(turn).arrive_after_copies();
      __syncwarp();
      TRACE(2);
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
  [[maybe_unused]] int traced = 0;
  if (lane == 0) prefetch_map(map);
  for (unsigned turn = 0, step = 0, clearings = 0;; turn++) {
    const Unit &unit = block.await_unit(turn);
    if (!unit.steps) return;
    int notice = !are_values && plan.counter && block.ends_claim[turn % Block::UNIT_STAGES]
                     ? min(unit.steps, NOTICE)
                     : 0;
    for (int left = unit.steps, key = unit.first_key; left; left--, key += KEYS, step++) {
      if (left == notice) block.claim_ending.arrive_as_warp();
      KeyPlace place = {-1, 0};
      if (own_line < KEYS && key + own_line < unit.end)
        place = key_place(&task, unit.group, key + own_line, plan.fault);
      int valid = unit.group.length - key;
      bool clears = are_values && task.length.data && valid < KEYS;
      auto &heads = (are_values ? block.values : block.keys)[step % Block::STAGES];
      Barrier &barrier = clears ? block.values_landed : ring.full(step);
      TRACE(1);
      ring.await_room(step);
      TRACE(2);
      if (lane == 0) barrier.arrive_and_expect(sizeof heads);
      __syncwarp();
      if (own_line < KEYS) {
#pragma unroll
        for (int panel = 0; panel < heads.COUNT; panel++) {
          int4 at = {panel * PANEL_COLUMNS, unit.group.kv_head, place.slot, place.page};
          copy_box(heads.chunks[panel][own_line], map, at, barrier);
        }
      }
      TRACE(3);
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

// Each consumer has a named barrier, which the one before it opens.
template <int CONSUMERS>
__device__ void await_turn(int consumer) {
  if (CONSUMERS > 1) asm volatile("bar.sync %0, %1;" : : "r"(1 + consumer), "n"(2 * WARPGROUP) : "memory");
}

template <int CONSUMERS>
__device__ void pass_turn(int consumer) {
  if (CONSUMERS > 1)
    asm volatile("bar.arrive %0, %1;" : : "r"(1 + (consumer + 1) % CONSUMERS), "n"(2 * WARPGROUP) : "memory");
}

template <class T, int WIDTH, int KEYS>
__device__ __forceinline__ void start_scores(Fragment<1, KEYS> &scores,
                                             const Panels<WARPGROUP_ROWS, WIDTH> &queries,
                                             const Panels<KEYS, WIDTH> &keys) {
  open_products();
#pragma unroll
  for (int d = 0; d < WIDTH; d += SIDE)
    start_product<T>(scores, queries.descriptor() + queries.at_column(d),
                     keys.descriptor() + keys.at_column(d), d > 0);
  close_products();
}

template <class T, int WIDTH, int KEYS>
__device__ __forceinline__ void start_sums(Fragment<1, WIDTH> &sums, const uint4 (&weights)[KEYS / SIDE],
                                           const Panels<KEYS, WIDTH> &values) {
  open_products();
#pragma unroll
  for (int key = 0; key < KEYS; key += SIDE)
    start_product<T, true>(sums, weights[key / SIDE], values.descriptor() + values.at_row(key), true);
  close_products();
}

template <class T, class Mask, bool CAPPED, class Block>
__device__ __forceinline__ void consume(Block &block, const AttentionPlan &plan, int warp) {
  constexpr int WIDTH = Block::WIDTH, KEYS = Block::KEYS, CONSUMERS = Block::CONSUMERS,
                STAGES = Block::STAGES;
  int consumer = warp / 4, first_line = warp * SIDE;
  auto &query_ring = block.query_rings[consumer];
  unsigned step = 0, turn = ~0U;
  int left = 0, key = 0;  // the steps that the unit still has, and its next key
  [[maybe_unused]] int traced = 0;
  Softmax<T, Mask, 1> softmax;
  Fragment<1, WIDTH> sums;
  Fragment<1, KEYS> scores;
  uint4 weights[KEYS / SIDE];  // of the previous step
#pragma unroll
  for (int i = 0; i < KEYS / SIDE; i++) weights[i] = {};
#if KNOB_QREGS
  uint4 query[WIDTH / SIDE];
#pragma unroll
  for (int i = 0; i < WIDTH / SIDE; i++) query[i] = {};
#endif

  // Weighs one step's keys and adds the previous step's values. Returns false when there is no unit left. In
  // the first and the last call one product has no step, and runs on whatever is there: a branch around it
  // would serialise all.
  auto take_step = [&](auto starts_unit) {
    TRACE(0);
    if (starts_unit) {
      const Unit &next = block.await_unit(++turn);
      left = uniform(next.steps), key = uniform(next.first_key);
      TRACE(1);
      if (left) {
        query_ring.await_item(turn);
#if KNOB_QREGS
        int lane = threadIdx.x % WARP;
#pragma unroll
        for (int i = 0; i < WIDTH / SIDE; i++)
          query[i] = load_matrices<false>(
              &block.queries[0][consumer].chunk(first_line % 64 + lane % 16, 2 * i + lane / 16));
        pin(query);
        query_ring.release(turn);
#elif !defined(KNOB_NOFENCE)
        fence_async_proxy();
#endif
      }
      TRACE(2);
    }
    const Unit &unit = block.units[turn % Block::UNIT_STAGES];
    bool has_step = !starts_unit || left, has_previous = !starts_unit || step;
    MaskEntries<Mask, 1, KEYS> mask;
    if (has_step) mask.load(plan, unit, first_line, key);
    if (has_step) block.key_ring.await_item(step);
    TRACE(3);
    await_turn<CONSUMERS>(consumer);
    TRACE(4);
    pin(sums), pin(weights);
#if KNOB_QREGS
    open_products();
#pragma unroll
    for (int d = 0; d < WIDTH; d += SIDE)
      start_product<T, false>(scores, query[d / SIDE],
                              block.keys[step % STAGES].descriptor() + Block::Heads::at_column(d), d > 0);
    close_products();
#else
    start_scores<T>(scores, block.queries[turn % Block::QUERY_STAGES][consumer], block.keys[step % STAGES]);
#endif
    bool at_edge = uniform(unit.has_edge(key, KEYS)), has_rows = uniform(has_step & (first_line < unit.rows));
    if (has_previous) block.value_ring.await_item(step - 1);
    start_sums<T>(sums, weights, block.values[(step - 1) % STAGES]);
    pass_turn<CONSUMERS>(consumer);
    TRACE(5);

    Softmax<T, Mask, 1> before = softmax;
    if (starts_unit) softmax = {};
    await_products<1>();
    pin(scores);
    TRACE(6);
    block.key_ring.release(step, has_step);
    if (!KNOB_QREGS) query_ring.release(turn, left == 1);
    float decays[2] = {1, 1};
#ifdef KNOB_NOSPLIT
    await_products<0>();
    pin(sums), pin(weights), pin(scores);
    block.value_ring.release(step - 1, has_previous);
#endif
    // The branch also keeps the assembler from moving the next wait ahead of the softmax.
    if (has_rows)
      softmax.weigh(scores, decays, mask, CAPPED ? plan.squeeze : 0, plan, unit, first_line, key, at_edge);
    TRACE(7);
#ifndef KNOB_NOSPLIT
    await_products<0>();
    pin(sums), pin(weights), pin(scores);
    block.value_ring.release(step - 1, has_previous);
#endif
#pragma unroll
    for (int i = 0; i < KEYS; i += SIDE) weights[i / SIDE] = scores.template operand<T>(0, i);
    pin(weights);
    TRACE(8);

    if (!starts_unit) softmax.shrink(sums, decays);
    if (starts_unit && has_previous) {
      finish_rows(plan, block.units[(turn - 1) % Block::UNIT_STAGES], first_line, before, sums);
      block.unit_ring.release(turn - 1);
    }
    if (starts_unit) sums = {};
    left--, key += KEYS, step++;
    return has_step;
  };

  if (consumer == CONSUMERS - 1) pass_turn<CONSUMERS>(consumer);
#ifdef KNOB_FLAT
  while (take_step(left == 0)) continue;
#else
  while (take_step(std::true_type{})) {
    while (left > 0) take_step(std::false_type{});
  }
#endif
}

template <class T, class Mask, int WIDTH, int CONSUMERS, int KEYS, bool CAPPED = false>
__global__ void __launch_bounds__((CONSUMERS + 1) * WARPGROUP, 1)
    attention(const __grid_constant__ TensorMap keys, const __grid_constant__ TensorMap values,
              const __grid_constant__ AttentionPlan plan) {
  using Own = Block<WIDTH, CONSUMERS, KEYS>;
  // The launch asks for all shared memory, of which the system keeps the first KiB. A constant address saves
  // every step the time to work it out.
  static_assert(sizeof(Own) <= 226 << 10);
  Own &block = *static_cast<Own *>(__cvta_shared_to_generic(1024));
  if (threadIdx.x == 0) block.initialize();
  __syncthreads();

  // The producers hand most of their registers to the consumers.
  int warp = uniform(threadIdx.x / WARP);
  if (warp < 4) {
    if (CONSUMERS > 1) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(CONSUMERS == 2 ? 40 : 32));
    if (warp == 0) schedule(block, plan);
    if (warp == 1) fetch_queries(block, plan);
    if (warp >= 2) fetch_heads(block, plan, warp == 2 ? keys : values, warp == 3);
  } else {
    if (CONSUMERS > 1)
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" : : "n"(CONSUMERS == 2 ? 232 : 160));
    consume<T, Mask, CAPPED>(block, plan, warp - 4);
  }
}

}  // namespace hopper

#endif
