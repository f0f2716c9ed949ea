// Attention for one query, where time goes to latency and not to arithmetic.
//
// A unit has up to eight heads of a group, and a *team* of a block's warps takes it. Each warp takes a few
// keys at a time, and brings them, their values and the queries into its own shared memory in one trip.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_DECODE_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_DECODE_CUH

#include "backend/cuda/attention/fragments.cuh"
#include "backend/cuda/attention/parts.cuh"
#include "backend/cuda/runtime/chain.cuh"

constexpr int DECODE_ROWS = 8;

// As many keys and warps as leave shared memory for the other kernels of a chain, for lines of that many
// bytes.
__host__ __device__ constexpr int keys_per_warp(int64_t bytes) {
  return bytes <= 128 ? 32 : 16;
}

__host__ __device__ constexpr int decode_warps(int64_t bytes) {
  return bytes <= 256 ? 8 : bytes <= 512 ? 4 : 2;
}

// A warp's shared memory. Its parts take the place of the rest at the end.
template <class T, int WIDTH>
union WarpMemory {
  static constexpr int KEYS = keys_per_warp(WIDTH * sizeof(T));

  struct {
    Line<T, WIDTH> keys[KEYS], values[KEYS], queries[DECODE_ROWS];
  };
  float parts[DECODE_ROWS][SUMS + WIDTH];
};

// One lane's share of copying a warp's keys and values: the same chunks of every few lines.
template <class T, int WIDTH, bool PAGED>
class Copier {
 public:
  __device__ Copier(WarpMemory<T, WIDTH> &memory, const AttentionPlan &plan, Group group, int end)
      : plan(plan),
        group(group),
        target(kept(shared_address(&memory.keys[own_line()][own_element()]))),
        keys(kept(source(plan.task.k))),
        values(kept(source(plan.task.v))),
        pitch(static_cast<int>(plan.task.k.strides[TOKEN_AXIS] * sizeof(T))),
        end(end) {}

  // Finds the keys from `start` on, which the calls below then take. With pages each lane looks one up.
  __device__ void locate(int start) {
    int lane = threadIdx.x % WARP;
    lines = own_element() < plan.size ? end - start - own_line() : 0;
    offset = PAGED ? 0 : int64_t{start} * pitch;
    if (PAGED && lane < min(KEYS, end - start)) {
      KeyPlace place = key_place(&plan.task, group, start + lane, plan.fault);
      offset = key_address(&plan.task.k, {}, place) - plan.task.k.data;
    }
  }

  // Brings them into L2, which is safe at any time.
  __device__ void prefetch() const {
#pragma unroll 1
    for (int line = 0; line < KEYS; line += AT_ONCE) {
      for_each_chunk(line, [](int, const char *source, bool present) {
        if (present) asm volatile("prefetch.global.L2 [%0];" : : "l"(source));
      });
    }
  }

  // Copies them, and fills the rest with zeros.
  __device__ void fetch() const {
#pragma unroll
    for (int line = 0; line < KEYS; line += AT_ONCE)
      for_each_chunk(line, [&](int place, const char *source, bool present) {
        copy_async(target + place, source, present);
      });
  }

  // Where this lane's share of the queries from that one on starts.
  __device__ const char *own_query(const char *first) const {
    return first + (own_line() * plan.task.q.strides[HEAD_AXIS] + own_element()) * int64_t{sizeof(T)};
  }

  // Copies that many queries. Loads into registers would take a second trip to memory, since the compiler
  // moves them behind the wait for the keys.
  __device__ void fetch_queries(const char *own, int rows) const {
#pragma unroll
    for (int line = 0; line < DECODE_ROWS; line += AT_ONCE) {
#pragma unroll
      for (int d = 0; d < WIDTH; d += LANES * CHUNK<T>) {
        copy_async(target + (2 * KEYS + line) * LINE_BYTES + d * sizeof(T),
                   own + (line * plan.task.q.strides[HEAD_AXIS] + d) * int64_t{sizeof(T)},
                   line + own_line() < rows && d + own_element() < plan.size);
      }
    }
  }

 private:
  static constexpr int KEYS = WarpMemory<T, WIDTH>::KEYS, LINE_BYTES = sizeof(Line<T, WIDTH>);
  static constexpr int LANES = WIDTH / CHUNK<T> < WARP ? WIDTH / CHUNK<T> : WARP;  // that share a line
  static constexpr int AT_ONCE = WARP / LANES;                                     // the lines of one copy

  const AttentionPlan &plan;
  Group group;
  uint32_t target;
  const char *keys, *values;
  int pitch, end, lines;
  int64_t offset;  // in bytes, as is the pitch

  __device__ static int own_line() {
    return threadIdx.x % WARP / LANES;
  }

  __device__ static int own_element() {
    return threadIdx.x % LANES * CHUNK<T>;
  }

  __device__ const char *source(const Layout &layout) const {
    KeyPlace place = PAGED ? KeyPlace{} : KeyPlace{group.sequence, own_line()};
    return key_address(&layout, group, place) + own_element() * sizeof(T);
  }

  template <class Visit>
  __device__ void for_each_chunk(int line, Visit visit) const {
    int64_t at = PAGED ? __shfl_sync(~0U, offset, line + own_line()) : offset + int64_t{line} * pitch;
#pragma unroll
    for (int d = 0; d < WIDTH; d += LANES * CHUNK<T>) {
      bool present = line < lines && (d == 0 || d + own_element() < plan.size);
      visit(line * LINE_BYTES + d * sizeof(T), keys + at + d * sizeof(T), present);
      visit((KEYS + line) * LINE_BYTES + d * sizeof(T), values + at + d * sizeof(T), present);
    }
  }
};

// One warp's online softmax. For a half type, the slab's other eight rows take the low halves of the weights.
template <class T, int WIDTH>
struct Running {
  static constexpr int KEYS = WarpMemory<T, WIDTH>::KEYS;
  static constexpr bool HALF = !std::is_same_v<T, float>;
  static constexpr float LIFT = std::is_same_v<T, __half> ? 0x1p14F : 1;  // small weights must not underflow

  Part softmax;
  Fragment<1, WIDTH> sums;

  // Of the first `count` keys.
  __device__ __forceinline__ void take(const WarpMemory<T, WIDTH> &memory, int count,
                                       const AttentionPlan &plan) {
    int lane = threadIdx.x % WARP;
    uint4 query;
    auto left = [&](int, int d) {
      bool is_first = d % (4 * CHUNK<T>) == 0;
      if (is_first)
        query = load_matrices<false>(&memory.queries[lane % DECODE_ROWS][d + lane / DECODE_ROWS * CHUNK<T>]);
      return is_first ? uint4{query.x, 0, query.y, 0} : uint4{query.z, 0, query.w, 0};
    };
    auto scores = multiply_lines<T, WIDTH, 1, KEYS>(left, memory.keys);
    if (plan.squeeze != 0) {
#pragma unroll
      for (int i = 0; i < scores.OWN_COLUMNS; i++)
        scores.at(0, i) = tanh_for<T>(scores.at(0, i) * plan.squeeze);
    }
    float largest = -INFINITY;
#pragma unroll
    for (int i = 0; i < scores.OWN_COLUMNS; i++) {
      scores.at(0, i) = own_column(i) < count ? scores.at(0, i) * plan.gain : -INFINITY;
      largest = fmaxf(largest, scores.at(0, i));
    }
    float decay = softmax.admit(quad_max(largest));
    sums.scale_rows({decay, decay});
#pragma unroll
    for (int i = 0; i < scores.OWN_COLUMNS; i++) {
      float weight = scores.at(0, i) = LIFT * softmax.add({scores.at(0, i), 1});
      scores.at(1, i) = 0;
      if constexpr (HALF) scores.at(1, i) = weight - static_cast<float>(static_cast<T>(weight));
    }
    add_weighted_lines<T>(sums, scores, memory.values);
  }

  __device__ void store(float *part) {
    softmax.total = quad_sum(softmax.total);
    if (threadIdx.x % QUAD == 0) softmax.store_weight(part);
#pragma unroll
    for (int i = 0; i < sums.OWN_COLUMNS; i++)
      part[SUMS + own_column(i)] =
          (HALF ? high_plus_low(sums.at(0, i), sums.at(1, i)) : sums.at(0, i)) / LIFT;
  }
};

template <int TEAM, class Memory>
__device__ Part join_warps(const Memory *memories, int row, int element, float sink) {
  Part parts[TEAM], joined = {sink};
  for (int warp = 0; warp < TEAM; warp++) {
    parts[warp] = Part::load(memories[warp].parts[row], element);
    joined.largest = fmaxf(joined.largest, parts[warp].largest);
  }
  for (const Part &part : parts) joined.add(part);
  joined.add({sink, 1});
  return joined;
}

// The length, the pages and the sinks are this kernel's constants. The keys in k and v lie equally far apart.
template <class T, int WIDTH, int TEAM, bool PAGED>
__global__ void __launch_bounds__(decode_warps(WIDTH * sizeof(T)) * WARP, 2)
    decode_attention(const __grid_constant__ AttentionPlan plan, Chaining chaining) {
  constexpr int KEYS = WarpMemory<T, WIDTH>::KEYS, TEAMS = decode_warps(WIDTH * sizeof(T)) / TEAM;
  extern __shared__ uint4 memory[];
  enter_chain(chaining);
  const AttentionTask &task = plan.task;
  unsigned team = TEAMS > 1 ? threadIdx.x / (TEAM * WARP) : 0, thread = threadIdx.x % (TEAM * WARP);
  auto *memories = reinterpret_cast<WarpMemory<T, WIDTH> *>(memory) + team * TEAM,
       &own = memories[thread / WARP];
  unsigned unit = blockIdx.x * TEAMS + team, split = unit % plan.splits, tile = unit / plan.splits;
  if (unit >= plan.units) return await_chain();
  __builtin_assume(!task.offsets.data);
  unsigned number = tile / plan.tiles, first_row = tile % plan.tiles * DECODE_ROWS;
  int rows = min(plan.heads - first_row, DECODE_ROWS);
  Group group =
      attention_group(&task, number / plan.kv_heads, number % plan.kv_heads, thread ? nullptr : plan.fault);
  RowPlace place = {group.batch, 0, static_cast<int>(group.kv_head * plan.heads + first_row)};
  KeyRange seen = query_keys(&task, group, 0);
  int start = seen.begin + (split * TEAM + thread / WARP) * KEYS, end = seen.end;
  int stride = plan.splits * TEAM * KEYS;

  int own_head = place.head + min(own_row(0), rows - 1);
  T *out = kept(reinterpret_cast<T *>(row_address(&task.out, place)));
  float *parts = kept(part_of(plan, place, split)),
        own_sink = split == 0 ? row_sink(&task, own_head) : -INFINITY;
  Copier<T, WIDTH, PAGED> copier(own, plan, group, end);
  const char *query = kept(copier.own_query(head_address(&task.q, place.batch, 0, place.head)));
#pragma unroll 1
  for (int ahead = (TEAMS > 1 ? 2 : 1) * stride; ahead >= 0; ahead -= stride) {
    copier.locate(start + ahead);
    if (start + ahead < end) copier.prefetch();
  }

  await_chain();
  if (start < end) copier.fetch_queries(query, rows);
  Running<T, WIDTH> running;
#pragma unroll 1
  for (; start < end; start += stride) {
    copier.fetch();
    copier.locate(start + stride);
    await_copies();
    __syncwarp();
    running.take(own, end - start, plan);
    __syncwarp();
  }
  running.store(own.parts[own_row(0)]);
  if constexpr (TEAMS == 1) {
    __syncthreads();
  } else {
    asm volatile("bar.sync %0, %1;" : : "r"(1 + team), "n"(TEAM * WARP) : "memory");
  }

  // A thread takes two elements, which share the weights of the warps' parts.
#pragma unroll 1
  for (int i = 2 * thread; i < rows * WIDTH; i += 2 * TEAM * WARP) {
    int row = i / WIDTH, first = i % WIDTH;
    float sink = __shfl_sync(~0U, own_sink, row * QUAD);
    Part pair[] = {join_warps<TEAM>(memories, row, first, sink),
                   join_warps<TEAM>(memories, row, first + 1, sink)};
#pragma unroll
    for (int d = first, side = 0; side < 2 && d < plan.size; d++, side++) {
      if (plan.parts) {
        pair[side].store(parts + row * plan.splits * part_floats(plan.size), d);
      } else {
        out[row * task.out.strides[HEAD_AXIS] + d] = from_float<T>(pair[side].mean());
      }
    }
  }
}

#endif
