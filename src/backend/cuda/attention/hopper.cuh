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
#include "backend/cuda/attention/hopper_producers.cuh"
#include "backend/cuda/attention/hopper_schedule.cuh"

namespace hopper {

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
    start_product<T>(sums, weights[key / SIDE], values.descriptor() + values.at_row(key), true);
  close_products();
}

template <class T, class Mask, class Block>
__device__ __forceinline__ void consume(Block &block, const AttentionPlan &plan, int warp) {
  constexpr int WIDTH = Block::WIDTH, KEYS = Block::KEYS, CONSUMERS = Block::CONSUMERS,
                STAGES = Block::STAGES;
  int consumer = warp / 4, first_line = warp * SIDE;
  auto &query_ring = block.query_rings[consumer];
  unsigned step = 0, nth = ~0U;
  int left = 0, key = 0;  // the steps that the unit still has, and its next key
  Softmax<T, Mask, 1> softmax;
  float gain = softmax.BIASED ? kept(plan.gain) : 0;
  Fragment<1, WIDTH> sums;
  Fragment<1, KEYS> scores;
  uint4 weights[KEYS / SIDE];  // of the previous step
#pragma unroll
  for (int i = 0; i < KEYS / SIDE; i++) weights[i] = {};

  // Weighs one step's keys and adds the previous step's values. Returns false when there is no unit left. In
  // the first and the last call one product has no step, and runs on whatever is there: a branch around it
  // would serialise all.
  auto take_step = [&](auto starts_unit) {
    if (starts_unit) {
      const Unit &next = block.await_unit(++nth);
      left = uniform(next.steps), key = uniform(next.first_key);
      if (left) {
        query_ring.await_item(nth);
        if (!plan.boxes_queries) fence_async_proxy();
      }
    }
    const Unit &unit = block.units[nth % Block::UNIT_STAGES];
    bool has_step = !starts_unit || left, has_previous = !starts_unit || step;
    MaskEntries<Mask, 1, KEYS> mask;
    if (has_step && !Block::MASK_BYTES) mask.load(plan, unit, first_line, key);
    if (has_step) block.key_ring.await_item(step);
    await_turn<CONSUMERS>(consumer);
    pin(sums), pin(weights);
    start_scores<T>(scores, block.queries[nth % Block::QUERY_STAGES][consumer], block.keys[step % STAGES]);
    bool at_edge = uniform(unit.has_edge(key, KEYS)), has_rows = uniform(has_step & (first_line < unit.rows));
    bool has_few_rows = CONSUMERS == 1 && uniform(unit.rows <= SIDE / 2);
    if (has_previous) block.value_ring.await_item(step - 1);
    start_sums<T>(sums, weights, block.values[(step - 1) % STAGES]);
    pass_turn<CONSUMERS>(consumer);

    if constexpr (Block::MASK_BYTES != 0) {
      auto &box = block.masks[step % STAGES][consumer];
      mask.load_boxed(reinterpret_cast<const char *>(&box), box.PANEL_BYTES, plan.mask_boxes,
                      first_line % WARPGROUP_ROWS);
    }
    SeenKeys<1, KEYS> seen;
    if (at_edge & has_rows) seen.find(plan, unit, first_line, key);
    Softmax<T, Mask, 1> before = softmax;
    if (starts_unit) softmax = {};
    await_products<1>();
    pin(scores);
    block.key_ring.release(step, has_step);
    query_ring.release(nth, left == 1);
    float decays[2] = {1, 1};
    // The branch also keeps the assembler from moving the next wait ahead of the softmax.
    if (has_rows) {
      softmax.admit(scores, decays, mask, seen, Block::TRAITS & HOPPER_CAPS ? plan.squeeze : 0, gain, plan);
      softmax.weigh(scores, plan, has_few_rows ? 1 : 2);
    }
    await_products<0>();
    pin(sums), pin(weights), pin(scores);
    block.value_ring.release(step - 1, has_previous);
#pragma unroll
    for (int i = 0; i < KEYS; i += SIDE) weights[i / SIDE] = scores.template operand<T>(0, i);
    pin(weights);

    if (!starts_unit) softmax.shrink(sums, decays);
    if (starts_unit && has_previous) {
      finish_rows<(Block::TRAITS & HOPPER_CARRIES) != 0>(plan, block.units[(nth - 1) % Block::UNIT_STAGES],
                                                         first_line, before, sums);
      block.unit_ring.release(nth - 1);
    }
    if (starts_unit) sums = {};
    left--, key += KEYS, step++;
    return has_step;
  };

  if (consumer == CONSUMERS - 1) pass_turn<CONSUMERS>(consumer);
  while (take_step(std::true_type{})) {
    while (left > 0) take_step(std::false_type{});
  }
}

// The length, the pages and the offsets are this kernel's constants, as a link of a chain.
template <class T, class Mask, int WIDTH, int CONSUMERS, int KEYS, int TRAITS>
__global__ void __launch_bounds__((CONSUMERS + 1) * WARPGROUP, (TRAITS & HOPPER_PAIRS) ? 2 : 1)
    attention(const __grid_constant__ TensorMap queries, const __grid_constant__ TensorMap keys,
              const __grid_constant__ TensorMap values, const __grid_constant__ TensorMap masks,
              const __grid_constant__ AttentionPlan plan, Chaining chaining) {
  using Own = Block<WIDTH, CONSUMERS, KEYS, TRAITS,
                    sizeof(std::conditional_t<std::is_same_v<Mask, void>, char, Mask>)>;
  // The system keeps the first KiB of shared memory. A constant address saves every step the time to work it
  // out.
  static_assert(sizeof(Own) <= Own::ROOM + (3 << 10));
  Own &block = *static_cast<Own *>(__cvta_shared_to_generic(1024));
  if (threadIdx.x == 0) block.initialize();
  if (threadIdx.x == WARP) {
    prefetch_map(keys), prefetch_map(values);
    if (plan.boxes_queries) prefetch_map(queries);
    if (Own::MASK_BYTES) prefetch_map(masks);
  }
  __syncthreads();
  enter_chain({chaining.link, false});

  // The producers hand most of their registers to the consumers, unless there are enough for all.
  constexpr bool TRADES = CONSUMERS > 1 || TRAITS & HOPPER_PAIRS;
  int warp = uniform(threadIdx.x / WARP);
  if (warp < 4) {
    if (TRADES) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" : : "n"(CONSUMERS == 3 ? 32 : 40));
    if (warp == 0) return schedule(block, plan, chaining.followed);
    await_chain();
    if (warp == 1) fetch_queries(block, plan, queries);
    if (warp >= 2) fetch_heads(block, plan, warp == 2 ? keys : values, masks, warp == 3);
  } else {
    if (TRADES)
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;"
                   :
                   : "n"(CONSUMERS == 1   ? 216
                         : CONSUMERS == 2 ? 232
                                          : 160));
    await_chain();
    consume<T, Mask>(block, plan, warp - 4);
  }
}

}  // namespace hopper

#endif
