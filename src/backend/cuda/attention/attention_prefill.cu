// Attention of many queries in float16 or bfloat16, on tensor cores. A block takes a tile of a group's rows,
// and meets the keys a step at a time, while the next step's keys and values travel to shared memory. Each
// row keeps its softmax up to date as it goes, so no score is stored.
//
// In shared memory a head is a line, with zeros past its size. Keys that no row of the tile sees are zeros
// there too, and are never read.
//
// A product cannot leave out a key for some rows only, and 0 times a value that is not finite is NaN. So a
// result that is not finite is not trusted, and is computed again without tensor cores.
#include <algorithm>
#include <cfloat>

#include "backend/cuda/attention/attention.cuh"
#include "backend/cuda/fragments.cuh"

namespace {

constexpr int BLOCK_WARPS = 4, BLOCK = BLOCK_WARPS * WARP;
constexpr int STEP_ELEMENTS = 4096;  // of keys: wide heads leave registers for fewer scores
constexpr int STRIP = 32;            // the columns of the values that are summed together

// What the host works out for the kernel.
struct Plan {
  // The task's counts in 32 bits, which a GPU divides far faster. The last two are a group's.
  unsigned groups, heads, rows;

  // The task's scale times log2(e), in two factors. The rate is positive and finite, so it can wait until the
  // largest score has been subtracted, and it leaves the -inf of an unseen key as it is.
  float sign, rate;

  explicit Plan(const AttentionTask &task)
      : groups(static_cast<unsigned>(attention_groups(&task))),
        heads(static_cast<unsigned>(attention_heads_per_group(&task))),
        rows(static_cast<unsigned>(attention_rows_per_group(&task))),
        sign(static_cast<float>((task.scale > 0) - (task.scale < 0))),
        rate(sign == 0 ? 1 : std::min(fabsf(task.scale) * float{M_LOG2E}, FLT_MAX)) {}
};

// One instruction. `exp2f` takes three more, for the sake of subnormal results.
__device__ float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// A row's softmax so far. Its weights and their total are 2^LIFT times too large.
template <int LIFT>
struct Softmax {
  float largest = -INFINITY, total = 0;

  // Makes room for scores up to `score`. Returns the factor by which the earlier weights shrink.
  __device__ float admit(float score, float rate) {
    float before = largest;
    largest = fmaxf(largest, score);
    float decay = quick_exp2((before - score_shift(largest)) * rate);
    total *= decay;
    return decay;
  }

  __device__ float weigh(float score, float rate) {
    float weight = quick_exp2((score - score_shift(largest)) * rate + LIFT);
    total += weight;
    return weight;
  }
};

// One thread's part in a tile, for heads of up to WIDTH elements. Each warp has SLABS slabs of the rows.
template <class T, int WIDTH, int SLABS>
struct Tile {
  static constexpr int ROWS = BLOCK_WARPS * SLABS * SIDE, KEYS = STEP_ELEMENTS / WIDTH;
  static constexpr int LIFT = std::is_same_v<T, __half> ? 15 : 0;  // or float16 would lose the small weights

  using Head = Line<T, WIDTH>;
  using Scores = Fragment<SLABS, KEYS>;
  using Sums = Fragment<SLABS, WIDTH>;
  static constexpr int OWN_ROWS = Sums::OWN_ROWS;

  struct Step {
    Head keys[KEYS], values[KEYS];
  };

  struct Row {
    T *out;  // NULL past the group's last row
    int reach;
  };

  struct Shared {
    Head queries[ROWS];
    Step steps[2];
    Row rows[ROWS];  // here because registers are scarce
  };

  const AttentionTask &task;
  const Plan &plan;
  Shared &shared;
  Group group;
  unsigned first_row;
  Softmax<LIFT> softmaxes[OWN_ROWS];  // each total is that of this lane's keys
  Sums sums;

  __device__ int size() const {
    return static_cast<int>(task.q.shape.dims[SIZE_AXIS]);
  }

  static __device__ int first_line_of_warp() {
    return threadIdx.x / WARP * SLABS * SIDE;
  }

  static __device__ int own_line(int r) {
    return first_line_of_warp() + own_row(r);
  }

  // Lines past the group's last row repeat it.
  __device__ unsigned row_of(int line) const {
    return min(first_row + line, plan.rows - 1);
  }

  // As `row_reach`, in 32 bits.
  __device__ int reach_of(int line) const {
    int later_queries = (plan.rows - 1 - row_of(line)) / plan.heads;
    return static_cast<int>(group.length) - (task.causal ? later_queries : 0);
  }

  // As `head_address`, without its branches on the dtype.
  __device__ T *head_at(const Layout &layout, int64_t token, int64_t head) const {
    const int64_t *strides = layout.strides;
    return reinterpret_cast<T *>(layout.data) +
           (group.sequence * strides[SEQUENCE_AXIS] + head * strides[HEAD_AXIS]) +
           token * strides[TOKEN_AXIS];
  }

  // In `q` or `out`.
  __device__ T *head_of(const Layout &layout, int line) const {
    unsigned row = row_of(line);
    return head_at(layout, row / plan.heads, group.kv_head * plan.heads + row % plan.heads);
  }

  __device__ Step &step_at(unsigned start) const {
    return shared.steps[start / KEYS % 2];
  }

  // Each warp describes its own rows, and reads no others.
  __device__ void describe_rows() {
    int lane = threadIdx.x % WARP, line = first_line_of_warp() + lane;
    if (lane < SLABS * SIDE)
      shared.rows[line] = {first_row + line < plan.rows ? head_of(task.out, line) : nullptr, reach_of(line)};
    __syncwarp();
  }

  __device__ void fetch_queries() {
#pragma unroll
    for (int r = 0; r < OWN_ROWS; r++) {
      const T *query = head_of(task.q, own_line(r));
#pragma unroll
      for (int i = 0; i < WIDTH / CHUNK / QUAD; i++) {
        int d = (i * QUAD + threadIdx.x % QUAD) * CHUNK;
        copy_async(&shared.queries[own_line(r)][d], query + d, d < size());
      }
    }
  }

  __device__ void fetch_heads(Head *lines, const Layout &layout, int start, int end) {
    constexpr int CHUNKS = WIDTH / CHUNK, LINES_AT_ONCE = BLOCK / CHUNKS;
    int line = threadIdx.x / CHUNKS, d = threadIdx.x % CHUNKS * CHUNK;
    int left = d < size() ? end - start - line : 0;
    const T *source = head_at(layout, start + line, group.kv_head) + d;
#pragma unroll
    for (int i = 0; i < KEYS; i += LINES_AT_ONCE, source += LINES_AT_ONCE * layout.strides[TOKEN_AXIS])
      copy_async(&lines[line + i][d], source, i < left);
  }

  __device__ void fetch_step(int start, int end) {
    fetch_heads(step_at(start).keys, task.k, start, end);
    fetch_heads(step_at(start).values, task.v, start, end);
  }

  // Gives the scores the scale's sign, and -inf where a row does not see the key. Most steps need neither.
  __device__ void mask(Scores &scores, int start) const {
#pragma unroll
    for (int r = 0; r < OWN_ROWS; r++) {
      int seen = shared.rows[own_line(r)].reach - start;
#pragma unroll
      for (int i = 0; i < Scores::OWN_COLUMNS; i++)
        scores.at(r, i) = own_column(i) < seen ? scores.at(r, i) * plan.sign : -INFINITY;
    }
  }

  // Turns a row's scores into weights. Returns the factor by which its earlier sums shrink.
  __device__ float weigh(Scores &scores, int r) {
    float largest = scores.at(r, 0);
#pragma unroll
    for (int i = 1; i < Scores::OWN_COLUMNS; i++) largest = fmaxf(largest, scores.at(r, i));
    float decay = softmaxes[r].admit(quad_max(largest), plan.rate);
#pragma unroll
    for (int i = 0; i < Scores::OWN_COLUMNS; i++)
      scores.at(r, i) = softmaxes[r].weigh(scores.at(r, i), plan.rate);
    return decay;
  }

  // Tensor cores round their sums towards zero, which would add up over many keys. So each step is summed
  // apart, and joins the earlier ones by an ordinary addition.
  __device__ void add_values(Scores &scores, const Head *values) {
    float decays[OWN_ROWS];
#pragma unroll
    for (int r = 0; r < OWN_ROWS; r++) decays[r] = weigh(scores, r);
    SplitFragment<T, SLABS, KEYS> weights(scores);
#pragma unroll
    for (int d = 0; d < WIDTH; d += STRIP) {
      // The branch also keeps the compiler from holding all the strips in registers at once.
      if (d > 0 && d >= size()) break;
      auto strip = multiply_strip<T, WIDTH, STRIP>(weights, values, d);
#pragma unroll
      for (int r = 0; r < OWN_ROWS; r++) {
#pragma unroll
        for (int i = 0; i < strip.OWN_COLUMNS; i++)
          sums.at(r, d / QUAD + i) = sums.at(r, d / QUAD + i) * decays[r] + strip.at(r, i);
      }
    }
  }

  __device__ void meet_keys() {
    int end = reach_of(ROWS - 1), first_line = first_line_of_warp();
    if (end > 0) {
      fetch_step(0, end);
      fetch_queries();
    }
    describe_rows();
    for (int start = 0; start < end; start += KEYS) {
      await_copies();
      __syncthreads();  // this step has arrived, and no warp still reads the one before
      if (start + KEYS < end) fetch_step(start + KEYS, end);
      if (shared.rows[first_line + SLABS * SIDE - 1].reach <= start) continue;
      Scores scores = multiply_lines<T, WIDTH, SLABS, KEYS>(&shared.queries[first_line], step_at(start).keys);
      if (shared.rows[first_line].reach < start + KEYS || plan.sign != 1) mask(scores, start);
      add_values(scores, step_at(start).values);
    }
  }

  // Returns whether all that it stored is finite.
  __device__ bool store_row(int r, float factor) {
    T *out = shared.rows[own_line(r)].out;
    bool finite = true, aligned = reinterpret_cast<uintptr_t>(out) % sizeof(Vector<T, 2>) == 0;
#pragma unroll
    for (int i = 0; i < Sums::OWN_COLUMNS; i += 2) {
      float first = sums.at(r, i) * factor, second = sums.at(r, i + 1) * factor;
      Vector<T, 2> pair = {{from_float<T>(first), from_float<T>(second)}};
      finite &= isfinite(first + second);
      int d = own_column(i);
      if (d < size() && aligned) *reinterpret_cast<Vector<T, 2> *>(out + d) = pair;
      if (d < size() && !aligned) out[d] = pair.lanes[0], out[d + 1] = pair.lanes[1];
    }
    return finite;
  }

  // This lane's columns of a row, from just the keys that the row sees.
  __device__ void redo_row(int r) const {
    const T *query = shared.queries[own_line(r)];
    Softmax<0> softmax;
    float own_sums[Sums::OWN_COLUMNS] = {};
    for (int key = 0; key < shared.rows[own_line(r)].reach; key++) {
      const T *k = head_at(task.k, key, group.kv_head), *v = head_at(task.v, key, group.kv_head);
      float score = 0;
#pragma unroll 8
      for (int d = 0; d < size(); d++) score += static_cast<float>(query[d]) * static_cast<float>(k[d]);
      score *= plan.sign;
      float decay = softmax.admit(score, plan.rate), weight = softmax.weigh(score, plan.rate);
#pragma unroll
      for (int i = 0; i < Sums::OWN_COLUMNS; i++) {
        if (own_column(i) < size())
          own_sums[i] = own_sums[i] * decay + weight * static_cast<float>(v[own_column(i)]);
      }
    }
    T *out = shared.rows[own_line(r)].out;
#pragma unroll
    for (int i = 0; i < Sums::OWN_COLUMNS; i++) {
      if (own_column(i) < size())
        out[own_column(i)] = from_float<T>(weighted_mean(own_sums[i], softmax.total));
    }
  }

  __device__ void store_rows() {
    unsigned doubtful = 0;
#pragma unroll
    for (int r = 0; r < OWN_ROWS; r++) {
      float total = quad_sum(softmaxes[r].total);
      if (!shared.rows[own_line(r)].out) continue;
      // A NaN in the total comes from a key that the row does see.
      if (!store_row(r, weighted_mean(1, total)) && !isnan(total)) doubtful |= 1 << r;
    }
    for (; doubtful; doubtful &= doubtful - 1) redo_row(__ffs(doubtful) - 1);
  }
};

// The last tiles of the groups come first, because under `causal` they see the most keys.
template <class T, int WIDTH, int SLABS>
__global__ void __launch_bounds__(BLOCK, 2)
    prefill_kernel(const __grid_constant__ AttentionTask task, const __grid_constant__ Plan plan,
                   IndexFault *fault) {
  using Own = Tile<T, WIDTH, SLABS>;
  extern __shared__ uint4 memory[];
  unsigned place = gridDim.x - 1 - blockIdx.x;
  Group group = numbered_group(&task, place % plan.groups, threadIdx.x == 0 ? fault : nullptr);
  Own tile = {task, plan, *reinterpret_cast<typename Own::Shared *>(memory), group,
              place / plan.groups * Own::ROWS};
  tile.meet_keys();
  tile.store_rows();
}

int64_t count_tiles(const AttentionTask &task, int rows_per_tile) {
  return attention_groups(&task) * divide_up(attention_rows_per_group(&task), rows_per_tile);
}

// A second slab halves the traffic in keys and values, but only pays while there are tiles for all the card.
template <class T, int WIDTH, int SLABS>
tycho_status launch_tiles(Queue queue, const AttentionTask &task, IndexFault *fault) {
  using Own = Tile<T, WIDTH, SLABS>;
  static_assert(sizeof(typename Own::Shared) <= MAX_SHARED_BYTES);
  int64_t tiles = count_tiles(task, Own::ROWS);
  if constexpr (SLABS > 1) {
    if (tiles < cuda_multiprocessors(queue.device)) return launch_tiles<T, WIDTH, 1>(queue, task, fault);
  }
  LaunchShape shape = {static_cast<unsigned>(tiles), BLOCK, sizeof(typename Own::Shared), LINK_NEVER};
  return launch(queue, shape, prefill_kernel<T, WIDTH, SLABS>, task, Plan(task), fault);
}

// A few blocks would walk through many keys, with the rest of the card idle.
bool wants_split_keys(const AttentionTask &task) {
  constexpr int FEW_TILES = 8, SMALL_TILE = 32, MANY_KEYS = 1024;
  return count_tiles(task, SMALL_TILE) <= FEW_TILES && task.k.shape.dims[TOKEN_AXIS] > MANY_KEYS;
}

// Rows and keys are counted in an int. Offsets are not.
bool counts_fit(const AttentionTask &task) {
  constexpr int64_t MOST = 1 << 30;
  return attention_groups(&task) * attention_rows_per_group(&task) <= MOST &&
         task.k.shape.dims[TOKEN_AXIS] <= MOST;
}

}  // namespace

// It does not look at `out`, which is still unknown when the workspace is sized.
bool prefill_serves(const AttentionTask &task) {
  return is_plain(task) && task.q.dtype != TYCHO_FLOAT32 && task.q.shape.dims[SIZE_AXIS] % CHUNK == 0 &&
         allows_lanes(task.q, CHUNK) && allows_lanes(task.k, CHUNK) && allows_lanes(task.v, CHUNK) &&
         counts_fit(task) && !wants_split_keys(task);
}

tycho_status attend_prefill(Queue queue, const AttentionTask &task, IndexFault *fault) {
  int64_t size = task.q.shape.dims[SIZE_AXIS];
  return with_half(task.q.dtype, [&](auto value) {
    using T = decltype(value);
    return size <= 64    ? launch_tiles<T, 64, 2>(queue, task, fault)
           : size <= 128 ? launch_tiles<T, 128, 2>(queue, task, fault)
                         : launch_tiles<T, MAX_HEAD_SIZE, 1>(queue, task, fault);
  });
}
