// FlashAttention-2: a block takes one unit, and iterates over K/V tiles with an online softmax. A step's
// values travel to shared memory during the product with its keys, and the next keys during the product with
// its values.
//
// In shared memory a head is a line, with zeros past its size. Keys that no row of the tile sees are zeros
// there too, and are never read.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_MMA_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_MMA_CUH

#include "backend/cuda/attention/finish.cuh"

constexpr int MMA_WARPS = 4, MMA_THREADS = MMA_WARPS * WARP;

// Copies a line with eight threads, or fills it with zeros.
template <class T, int WIDTH>
__device__ void fetch_line(Line<T, WIDTH> &line, const char *head, int size) {
  int first = threadIdx.x % 8 * CHUNK<T>;
#pragma unroll
  for (int d = 0; d < WIDTH; d += 8 * CHUNK<T>) {
    if (d + 8 * CHUNK<T> <= WIDTH || d + first < WIDTH)
      copy_async(&line[d + first], head + (d + first) * sizeof(T), d + first < size);
  }
}

// Without pages, the heads follow that of the sequence's first key.
template <class T, int WIDTH, int KEYS, bool PLAIN>
__device__ void fetch_step(Line<T, WIDTH> *lines, const AttentionPlan &plan, const Layout &layout,
                           const char *const &first_head, const Unit &unit, int start) {
  constexpr int AT_ONCE = MMA_THREADS / 8;
  int line = threadIdx.x / 8, key = start + line;
  auto is_seen = [begin = unit.begin, count = static_cast<unsigned>(unit.end - unit.begin)](int key) {
    return static_cast<unsigned>(key - begin) < count;
  };
  if (!PLAIN && plan.task.pages.data) {
#pragma unroll 1
    for (; line < KEYS; line += AT_ONCE, key += AT_ONCE) {
      KeyPlace place = is_seen(key) ? key_place(&plan.task, unit.group, key, plan.fault) : KeyPlace{};
      fetch_line<T, WIDTH>(lines[line], key_address(&layout, unit.group, place),
                           is_seen(key) ? plan.size : 0);
    }
    return;
  }
  int64_t pitch = layout.strides[TOKEN_AXIS] * sizeof(T);
  const char *head = first_head + key * pitch;
#pragma unroll
  for (int i = 0; i < KEYS; i += AT_ONCE, head += AT_ONCE * pitch)
    fetch_line<T, WIDTH>(lines[line + i], head, is_seen(key + i) ? plan.size : 0);
}

// Each warp has SLABS slabs of the rows. Shared memory holds the tile's queries, KEYS keys and KEYS values. A
// PLAIN kernel takes no pages and no cap, and so has fewer branches between its products.
template <class T, class Mask, int WIDTH, int SLABS, int KEYS, bool PLAIN>
__global__ void __launch_bounds__(MMA_THREADS, 2) mma_attention(const __grid_constant__ AttentionPlan plan) {
  constexpr int ROWS = MMA_WARPS * SLABS * SIDE;
  extern __shared__ uint4 memory[];
  __shared__ Unit unit;
  __shared__ const char *first_key, *first_value;
  auto *queries = reinterpret_cast<Line<T, WIDTH> *>(memory), *keys = queries + ROWS, *values = keys + KEYS;
  if (threadIdx.x == 0) {
    UnitPlace own = place_unit(plan, plan.tiles, blockIdx.x);
    unit = find_unit<ROWS, KEYS>(plan, own, sequence_of_tile(&plan.task, ROWS, own.tile, plan.fault));
    KeyPlace place = plan.task.pages.data ? KeyPlace{} : key_place(&plan.task, unit.group, 0, nullptr);
    first_key = key_address(&plan.task.k, unit.group, place);
    first_value = key_address(&plan.task.v, unit.group, place);
  }
  __syncthreads();
  if (unit.rows <= 0) return;

  fetch_step<T, WIDTH, KEYS, PLAIN>(keys, plan, plan.task.k, first_key, unit, unit.first_key);
#pragma unroll 1
  for (int line = threadIdx.x / 8; line < ROWS; line += MMA_THREADS / 8)
    fetch_line<T, WIDTH>(queries[line], row_address(&plan.task.q, unit.place_of(plan, line)), plan.size);

  int lane = threadIdx.x % WARP, first_line = threadIdx.x / WARP * SLABS * SIDE;
  auto query = [&](int slab, int d) {
    return load_matrices<false>(&queries[first_line + slab * SIDE + lane % 16][d + lane / 16 * CHUNK<T>]);
  };
  Softmax<T, Mask, SLABS> softmax;
  Fragment<SLABS, WIDTH> sums;
  for (int key = unit.first_key; key < unit.end; key += KEYS) {
    await_copies();
    __syncthreads();
    fetch_step<T, WIDTH, KEYS, PLAIN>(values, plan, plan.task.v, first_value, unit, key);
    MaskEntries<Mask, SLABS, KEYS> mask;
    mask.load(plan, unit, first_line, key);
    auto scores = multiply_lines<T, WIDTH, SLABS, KEYS>(query, keys);
    await_copies();
    __syncthreads();
    fetch_step<T, WIDTH, KEYS, PLAIN>(keys, plan, plan.task.k, first_key, unit, key + KEYS);
    if (!PLAIN && first_line >= unit.rows) continue;
    float decays[2 * SLABS];
    SeenKeys<SLABS, KEYS> seen;
    if (unit.has_edge(key, KEYS)) seen.find(plan, unit, first_line, key);
    softmax.admit(scores, decays, mask, seen, PLAIN ? 0 : plan.squeeze, plan.gain, plan);
    softmax.shrink(sums, decays);
    softmax.weigh(scores, plan);
    add_weighted_lines<T>(sums, scores, values);
  }
  await_copies();
  finish_rows(plan, unit, first_line, softmax, sums);
}

#endif
