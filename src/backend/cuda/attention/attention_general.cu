// Attention for any task. A block takes a tile of a group's rows, and brings the keys and values through
// shared memory, a warp's width at a time. Each row keeps its softmax up to date as it goes, so no score is
// stored.
#include "backend/cuda/attention/attention.cuh"
#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/teams.cuh"

namespace {

constexpr int64_t WANTED_BLOCKS = 256, LEAST_KEYS_PER_SPLIT = 64;

// As many as shared memory has room for.
__host__ __device__ constexpr int rows_per_warp(int64_t size) {
  return size <= 128 ? 4 : 1;
}

struct Plan {
  int64_t tiles, splits;  // of all KV heads; of each tile

  explicit Plan(const AttentionTask &task) {
    tiles = attention_tiles(&task, WARPS * rows_per_warp(task.q.shape.dims[SIZE_AXIS])) *
            task.k.shape.dims[HEAD_AXIS];
    splits = count_splits(task, WANTED_BLOCKS / tiles, LEAST_KEYS_PER_SPLIT);
  }
};

// The whole block fills `count` lines of `tile` with the heads at `address(line)`, and the rest with zeros.
template <class T, int WIDTH, int LINES, class Address>
__device__ void load_tile(float (&tile)[LINES][WIDTH + 1], int64_t count, int size, Address address) {
  __syncthreads();
#pragma unroll 1
  for (int i = 0; i < LINES / WARPS; i++) {
    int line = i * WARPS + threadIdx.x / WARP;
    auto *head = reinterpret_cast<const T *>(line < count ? address(line) : nullptr);
#pragma unroll
    for (int c = 0; c < WIDTH / WARP; c++) {
      int d = c * WARP + threadIdx.x % WARP;
      tile[line][d] = head && d < size ? static_cast<float>(head[d]) : 0;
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
    total = total * decay + weight;
    for (float &sum : sums) sum *= decay;
    return weight;
  }
};

// Heads have up to WIDTH elements. The extra column keeps the lanes of a warp on different banks.
template <class T, int WIDTH>
__device__ void attend_tile(const AttentionTask &task, const Plan &plan, int64_t unit, float *parts,
                            IndexFault *fault) {
  constexpr int ROWS = rows_per_warp(WIDTH);
  __shared__ float queries[ROWS * WARPS][WIDTH + 1], heads[WARP][WIDTH + 1];
  int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP,
      size = static_cast<int>(task.q.shape.dims[SIZE_AXIS]);
  int64_t split = unit % plan.splits, number = unit / plan.splits, kv_heads = task.k.shape.dims[HEAD_AXIS];
  RowTile tile = attention_tile(&task, ROWS * WARPS, number / kv_heads, number % kv_heads, fault);
  if (tile.rows <= 0) return;
  Group group = tile.group;
  auto place_of = [&](int line) { return row_place(&task, group, tile.first_row + line); };
  load_tile<T, WIDTH>(queries, tile.rows, size,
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
  int64_t span = divide_up(keys.end - keys.begin, plan.splits * WARP) * WARP;
  int64_t end = min(keys.end, keys.begin + (split + 1) * span);
  for (int64_t start = keys.begin + split * span; start < end; start += WARP) {
    auto load_heads = [&](const Layout &layout) {
      load_tile<T, WIDTH>(heads, end - start, size, [&](int line) {
        return key_address(&layout, group, key_place(&task, group, start + line, fault));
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
    auto *out = reinterpret_cast<T *>(row_address(&task.out, place));
    const int64_t *dims = task.q.shape.dims;
    int64_t row = (place.batch * dims[TOKEN_AXIS] + place.token) * dims[HEAD_AXIS] + place.head;
    float *part = parts ? parts + (row * plan.splits + split) * (SUMS + size) : nullptr;
#pragma unroll
    for (int c = 0; c < WIDTH / WARP; c++) {
      int d = c * WARP + lane;
      Part own = {rows[r].largest, total, rows[r].sums[c]};
      if (d < size && part) own.store(part, d);
      if (d < size && !part) out[d] = from_float<T>(own.mean());
    }
  }
}

template <class T, int WIDTH>
__global__ void __launch_bounds__(THREADS)
    attention_kernel(const __grid_constant__ AttentionTask task, Plan plan, float *parts, IndexFault *fault) {
  int64_t units = plan.tiles * plan.splits;
  for (int64_t unit = blockIdx.x; unit < units; unit += gridDim.x)
    attend_tile<T, WIDTH>(task, plan, unit, parts, fault);
}

}  // namespace

int64_t general_splits(const AttentionTask &task) {
  return Plan(task).splits;
}

tycho_status attend_general(Queue queue, const AttentionTask &task, float *parts, IndexFault *fault) {
  Plan plan(task);
  int64_t size = task.q.shape.dims[SIZE_AXIS], units = plan.tiles * plan.splits;
  return with_float32_or_half(task.q.dtype, [&](auto value) {
    using T = decltype(value);
    auto kernel = size <= 64    ? attention_kernel<T, 64>
                  : size <= 128 ? attention_kernel<T, 128>
                                : attention_kernel<T, 256>;
    return launch(queue, grid_size(units), THREADS, kernel, task, plan, parts, fault);
  });
}
