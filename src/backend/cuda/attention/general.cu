// Attention for any task. A block takes a tile of a group's rows, and brings the keys and values through
// shared memory, a warp's width at a time. Each row keeps its softmax up to date as it goes, so no score is
// stored.
#define ATTENTION_COUNTS_ARE_WIDE

#include <algorithm>

#include "backend/cuda/attention/parts.cuh"
#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/teams.cuh"

namespace {

constexpr int64_t WANTED_BLOCKS = 256, LEAST_KEYS_PER_SPLIT = 64, MOST_SPLITS = 32;

// As many as shared memory has room for.
__host__ __device__ constexpr int rows_per_warp(int64_t size) {
  return size <= 128 ? 4 : 1;
}

int64_t count_tiles(const AttentionPlan &plan) {
  return attention_tiles(&plan.task, plan.tile_rows) * plan.task.k.shape.dims[HEAD_AXIS];
}

__device__ void store_element(char *head, tycho_dtype dtype, int d, float value) {
  if (dtype == TYCHO_FLOAT32) reinterpret_cast<float *>(head)[d] = from_float<float>(value);
  if (dtype == TYCHO_FLOAT16) reinterpret_cast<__half *>(head)[d] = from_float<__half>(value);
  if (dtype == TYCHO_BFLOAT16) reinterpret_cast<__nv_bfloat16 *>(head)[d] = from_float<__nv_bfloat16>(value);
}

// The whole block fills `count` lines of `tile` with the heads at `address(line)`, and the rest with zeros.
// Each lane finds the address of one line.
template <int WIDTH, int LINES, class Address>
__device__ void load_tile(float (&tile)[LINES][WIDTH + 1], int64_t count, const Layout &layout,
                          Address address) {
  int lane = threadIdx.x % WARP;
  auto own = reinterpret_cast<uintptr_t>(lane < count ? address(lane) : nullptr);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < LINES / WARPS; i++) {
    int line = i * WARPS + threadIdx.x / WARP;
    auto *head = reinterpret_cast<const char *>(__shfl_sync(~0U, own, line));
#pragma unroll
    for (int c = 0; c < WIDTH / WARP; c++) {
      int d = c * WARP + lane;
      tile[line][d] = head && d < layout.shape.dims[SIZE_AXIS] ? narrow_float_at(head, layout.dtype, d) : 0;
    }
  }
  __syncthreads();
}

// What one lane of a warp holds of a row: every WARPth of its sums, and its own keys' share of the total.
template <int WIDTH>
struct Row {
  float largest = -INFINITY, total = 0, sums[WIDTH / WARP] = {};
  KeyRange keys = {};
  int64_t mask_row = 0;

  // Takes this lane's score, and returns its weight.
  __device__ float weigh(float score) {
    float before = largest;
    largest = fmaxf(largest, across_warp(score, [](float a, float b) { return fmaxf(a, b); }));
    float shift = score_shift(largest), decay = expf(before - shift), weight = expf(score - shift);
    total = fmaf(total, decay, weight);
    for (float &sum : sums) sum = __fmul_rn(sum, decay);
    return weight;
  }
};

// Heads have up to WIDTH elements. The extra column keeps the lanes of a warp on different banks.
template <int WIDTH>
__device__ void attend_unit(const AttentionPlan &plan, int64_t unit) {
  const AttentionTask &task = plan.task;
  constexpr int ROWS = rows_per_warp(WIDTH);
  __shared__ float queries[ROWS * WARPS][WIDTH + 1], heads[WARP][WIDTH + 1];
  int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, size = plan.size;
  int64_t split = unit % plan.splits, number = unit / plan.splits, kv_heads = task.k.shape.dims[HEAD_AXIS];
  RowTile tile = attention_tile(&task, ROWS * WARPS, number / kv_heads, number % kv_heads, plan.fault);
  if (tile.rows <= 0) return;
  Group group = tile.group;
  auto place_of = [&](int line) { return row_place(&task, group, tile.first_row + line); };
  load_tile<WIDTH>(queries, tile.rows, task.q,
                   [&](int line) { return row_address(&task.q, place_of(line)); });

  Row<WIDTH> rows[ROWS];
#pragma unroll
  for (int r = 0; r < ROWS; r++) {
    if (r * WARPS + warp >= tile.rows) continue;
    RowPlace place = place_of(r * WARPS + warp);
    rows[r].keys = query_keys(&task, group, place.token - group.first_query);
    rows[r].mask_row = mask_row(&task, group, place);
    if (split == 0) rows[r].weigh(lane == 0 ? row_sink(&task, place.head) : -INFINITY);
  }
  KeyRange keys = tile_keys(&task, tile);
  int64_t first = task.batch_invariant ? keys.begin / WARP * WARP : keys.begin;
  int64_t span = divide_up(keys.end - first, plan.splits * WARP) * WARP;
  int64_t end = min(keys.end, first + (split + 1) * span);
  for (int64_t start = first + split * span; start < end; start += WARP) {
    auto load_heads = [&](const Layout &layout) {
      load_tile<WIDTH>(heads, end - start, layout, [&](int line) {
        return start + line < keys.begin
                   ? nullptr
                   : key_address(&layout, group, key_place(&task, group, start + line, plan.fault));
      });
    };
    float products[ROWS] = {};
    load_heads(task.k);
    for (int d = 0; d < size; d++) {
#pragma unroll
      for (int r = 0; r < ROWS; r++) products[r] += queries[r * WARPS + warp][d] * heads[lane][d];
    }
    load_heads(task.v);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      bool in_range = start + lane >= rows[r].keys.begin && start + lane < rows[r].keys.end;
      float bias = in_range ? mask_bias(&task, rows[r].mask_row, start + lane) : -INFINITY;
      float own = rows[r].weigh(attention_score(&task, products[r], bias));
      for (unsigned seen = __ballot_sync(~0U, bias != -INFINITY); seen; seen &= seen - 1) {
        int key = __ffs(seen) - 1;
        float weight = __shfl_sync(~0U, own, key);
#pragma unroll
        for (int c = 0; c < WIDTH / WARP; c++) rows[r].sums[c] += weight * heads[key][c * WARP + lane];
      }
    }
  }

#pragma unroll
  for (int r = 0; r < ROWS; r++) {
    if (r * WARPS + warp >= tile.rows) continue;
    RowPlace place = place_of(r * WARPS + warp);
    float total = across_warp(rows[r].total, [](float a, float b) { return a + b; });
#pragma unroll
    for (int c = 0; c < WIDTH / WARP; c++) {
      int d = c * WARP + lane;
      Part own = {rows[r].largest, total, rows[r].sums[c]};
      if (d < size && plan.parts) own.store(part_of(plan, place, split), d);
      if (d < size && !plan.parts)
        store_element(row_address(&task.out, place), task.out.dtype, d, own.mean());
    }
  }
}

template <int WIDTH>
__global__ void __launch_bounds__(THREADS)
    general_attention(const __grid_constant__ AttentionPlan plan, int64_t units) {
  for (int64_t unit = blockIdx.x; unit < units; unit += gridDim.x) attend_unit<WIDTH>(plan, unit);
}

}  // namespace

void plan_general(AttentionPlan *plan) {
  plan->kernel = GENERAL_KERNEL;
  plan->tile_rows = WARPS * rows_per_warp(plan->size);
  int64_t possible =
      plan->task.batch_invariant ? 1 : divide_up(keys_in_sight(&plan->task), LEAST_KEYS_PER_SPLIT);
  plan->splits = std::clamp(std::min(WANTED_BLOCKS / count_tiles(*plan), possible), int64_t{1}, MOST_SPLITS);
}

tycho_status attend_general(Queue queue, const AttentionPlan *plan) {
  int64_t units = count_tiles(*plan) * plan->splits;
  auto kernel = plan->size <= 64    ? general_attention<64>
                : plan->size <= 128 ? general_attention<128>
                                    : general_attention<MAX_HEAD_SIZE>;
  return launch(queue, grid_size(units), THREADS, kernel, *plan, units);
}
