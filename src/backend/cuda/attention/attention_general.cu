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
  int64_t tiles_per_group, splits;

  explicit Plan(const AttentionTask &task) {
    tiles_per_group =
        divide_up(attention_rows_per_group(&task), WARPS * rows_per_warp(task.q.shape.dims[SIZE_AXIS]));
    splits =
        count_splits(task, WANTED_BLOCKS / (attention_groups(&task) * tiles_per_group), LEAST_KEYS_PER_SPLIT);
  }
};

// The whole block fills `count` lines of `tile` with the heads at `address(line)`, and the rest with zeros.
template <class T, int WIDTH, int LINES, class Address>
__device__ void load_tile(float (&tile)[LINES][WIDTH + 1], int64_t count, int size, Address address) {
  __syncthreads();
#pragma unroll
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
  int64_t split = unit % plan.splits, tile = unit / plan.splits, number = tile / plan.tiles_per_group;
  Group group = attention_group(&task, number, threadIdx.x == 0 ? fault : nullptr);
  int64_t group_rows = attention_rows_per_group(&task), first = tile % plan.tiles_per_group * (ROWS * WARPS);
  int64_t count = min(group_rows - first, int64_t{ROWS * WARPS});
  load_tile<T, WIDTH>(queries, count, size,
                      [&](int line) { return row_address(&task, &task.q, group, first + line); });

  Row<WIDTH> rows[ROWS];
  int64_t reaches[ROWS], reach = max(row_reach(&task, group, first + count - 1), int64_t{0});
#pragma unroll
  for (int r = 0; r < ROWS; r++)
    reaches[r] = r * WARPS + warp < count ? row_reach(&task, group, first + r * WARPS + warp) : 0;
  int64_t span = divide_up(reach, plan.splits * WARP) * WARP, end = min(reach, (split + 1) * span);
  for (int64_t start = split * span; start < end; start += WARP) {
    auto load_heads = [&](const Layout &layout) {
      load_tile<T, WIDTH>(heads, end - start, size, [&](int line) {
        return head_address(&layout, group.sequence, start + line, group.kv_head);
      });
    };
    float weights[ROWS] = {};
    load_heads(task.k);
    for (int d = 0; d < size; d++) {
#pragma unroll
      for (int r = 0; r < ROWS; r++) weights[r] += queries[r * WARPS + warp][d] * heads[lane][d];
    }
    load_heads(task.v);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      if (reaches[r] <= start) continue;
      int seen = static_cast<int>(min(reaches[r] - start, int64_t{WARP}));
      float own = rows[r].weigh(lane < seen ? weights[r] * task.scale : -INFINITY);
      for (int key = 0; key < seen; key++) {
        float weight = __shfl_sync(~0U, own, key);
#pragma unroll
        for (int c = 0; c < WIDTH / WARP; c++) rows[r].sums[c] += weight * heads[key][c * WARP + lane];
      }
    }
  }

#pragma unroll
  for (int r = 0; r < ROWS; r++) {
    int64_t row = first + r * WARPS + warp;
    if (row >= group_rows) continue;
    float total = across_warp(rows[r].total, [](float a, float b) { return a + b; });
    auto *out = reinterpret_cast<T *>(row_address(&task, &task.out, group, row));
    float *part =
        parts ? parts + ((number * group_rows + row) * plan.splits + split) * (SUMS + size) : nullptr;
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
  int64_t units = attention_groups(&task) * plan.tiles_per_group * plan.splits;
  for (int64_t unit = blockIdx.x; unit < units; unit += gridDim.x)
    attend_tile<T, WIDTH>(task, plan, unit, parts, fault);
}

}  // namespace

int64_t general_splits(const AttentionTask &task) {
  return Plan(task).splits;
}

tycho_status attend_general(Queue queue, const AttentionTask &task, float *parts, IndexFault *fault) {
  Plan plan(task);
  int64_t size = task.q.shape.dims[SIZE_AXIS],
          units = attention_groups(&task) * plan.tiles_per_group * plan.splits;
  return with_float32_or_half(task.q.dtype, [&](auto value) {
    using T = decltype(value);
    auto kernel = size <= 64    ? attention_kernel<T, 64>
                  : size <= 128 ? attention_kernel<T, 128>
                                : attention_kernel<T, 256>;
    return launch(queue, grid_size(units), THREADS, kernel, task, plan, parts, fault);
  });
}
