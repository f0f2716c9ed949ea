// Attention for one query, where time goes to latency and not to arithmetic.
//
// A block takes up to eight heads of a group. Each of its warps takes a few keys at a time, and brings them
// and their values into its own shared memory in one trip.
#include "backend/cuda/attention/attention.cuh"
#include "backend/cuda/fragments.cuh"
#include "backend/cuda/runtime/chain.cuh"

namespace {

constexpr int ROWS = 8;                     // of a block
constexpr int64_t WANTED_BLOCKS = 128;      // no more than a large GPU has multiprocessors
constexpr int64_t MOST_UNSPLIT_KEYS = 512;  // a second trip costs less than a second kernel

// As many as leave shared memory for the other kernels of a chain. Heads have up to `width` elements.
__host__ __device__ constexpr int keys_per_warp(int64_t width) {
  return width <= 64 ? 32 : 16;
}

__host__ __device__ int64_t tiles_per_group(const AttentionTask &task) {
  return divide_up(attention_heads_per_group(&task), ROWS);
}

// A warp's shared memory. Its parts take the place of the rest at the end.
template <class T, int WIDTH>
union Workbench {
  struct {
    Line<T, WIDTH> keys[keys_per_warp(WIDTH)], values[keys_per_warp(WIDTH)];
  };
  float parts[ROWS][SUMS + WIDTH];
};

// One lane's share of copying keys or values: one chunk of every few lines.
template <class T, int WIDTH>
class Copier {
 public:
  __device__ Copier(Line<T, WIDTH> *lines, const Layout &layout, Group group, int64_t start)
      : target(kept(shared_address(&lines[own_line()][own_element()]))),
        source(kept(head_address(&layout, group.sequence, start + own_line(), group.kv_head) +
                    own_element() * 2)),
        pitch(layout.strides[TOKEN_AXIS] * 2),
        first(kept(own_element() < layout.shape.dims[SIZE_AXIS] ? own_line() : KEYS)) {}

  // Brings `count` lines, that many keys `ahead`, into L2, which is safe at any time.
  __device__ void announce(int count, int64_t ahead) const {
#pragma unroll 1
    for (int line = 0; first + line < count; line += AT_ONCE)
      asm volatile("prefetch.global.L2 [%0];" : : "l"(source + (ahead + line) * pitch));
  }

  // Copies them, fills the rest with zeros, and moves on by `stride` keys.
  __device__ void fetch(int count, int64_t stride) {
#pragma unroll
    for (int line = 0; line < KEYS; line += AT_ONCE)
      copy_async(target + line * sizeof(Line<T, WIDTH>), source + line * pitch, first + line < count);
    source += stride * pitch;
  }

 private:
  static constexpr int KEYS = keys_per_warp(WIDTH), CHUNKS = WIDTH / CHUNK, AT_ONCE = WARP / CHUNKS;

  __device__ static int own_line() {
    return threadIdx.x % WARP / CHUNKS;
  }

  __device__ static int own_element() {
    return threadIdx.x % CHUNKS * CHUNK;
  }

  uint32_t target;
  const char *source;
  int64_t pitch;  // in bytes
  int first;      // its first line, or none if the head ends before its chunk
};

// One warp's softmax so far. The tensor cores' other eight rows take the low halves of the weights.
template <class T, int WIDTH>
struct Running {
  static constexpr int KEYS = keys_per_warp(WIDTH);
  static constexpr float LIFT = std::is_same_v<T, __half> ? 0x1p14F : 1;  // small weights must not underflow

  uint32_t query[WIDTH / CHUNK] = {};
  float largest = -INFINITY, total = 0;
  Fragment<1, WIDTH> sums;

  // Of the first `count` keys.
  __device__ void take(const Workbench<T, WIDTH> &bench, int count, float scale) {
    int lane = threadIdx.x % WARP;
    Fragment<1, KEYS> scores;
#pragma unroll
    for (int d = 0; d < WIDTH; d += SIDE) {
#pragma unroll
      for (int key = 0; key < KEYS; key += SIDE) {
        scores.template add<T>(
            0, key, {query[d / CHUNK], 0, query[d / CHUNK + 1], 0},
            load_matrices<false>(&bench.keys[key + lane / 16 * 8 + lane % 8][d + lane / 8 % 2 * 8]));
      }
    }
    weigh(scores, count, scale);
#pragma unroll
    for (int key = 0; key < KEYS; key += SIDE) {
      SplitPair a = split_pair<T>(scores.at(0, key / QUAD), scores.at(0, key / QUAD + 1));
      SplitPair b = split_pair<T>(scores.at(0, key / QUAD + 2), scores.at(0, key / QUAD + 3));
#pragma unroll
      for (int d = 0; d < WIDTH; d += SIDE) {
        sums.template add<T>(0, d, {a.high, a.low, b.high, b.low},
                             load_matrices<true>(&bench.values[key + lane % 16][d + lane / 16 * 8]));
      }
    }
  }

  // Turns scores into weights.
  __device__ void weigh(Fragment<1, KEYS> &scores, int count, float scale) {
    float before = largest;
#pragma unroll
    for (int i = 0; i < scores.OWN_COLUMNS; i++) {
      scores.at(0, i) = own_column(i) < count ? scores.at(0, i) * scale : -INFINITY;
      largest = fmaxf(largest, scores.at(0, i));
    }
    largest = quad_max(largest);
    float shift = score_shift(largest), decay = __expf(before - shift);
    total *= decay;
#pragma unroll
    for (int i = 0; i < scores.OWN_COLUMNS; i++)
      total += scores.at(0, i) = LIFT * __expf(scores.at(0, i) - shift);
#pragma unroll
    for (int i = 0; i < sums.OWN_COLUMNS; i++) {
      sums.at(0, i) = (sums.at(0, i) + sums.at(1, i)) * decay;
      sums.at(1, i) = 0;
    }
  }

  __device__ void store(float *part) {
    total = quad_sum(total);
    if (threadIdx.x % QUAD == 0) Part{largest, total}.store_weight(part);
#pragma unroll
    for (int i = 0; i < sums.OWN_COLUMNS; i++) part[SUMS + own_column(i)] = sums.at(0, i) + sums.at(1, i);
  }
};

template <class T, int WIDTH>
__device__ Part join_warps(const Workbench<T, WIDTH> *benches, int row, int element) {
  Part parts[WARPS], joined;
  for (int warp = 0; warp < WARPS; warp++) {
    parts[warp] = Part::load(benches[warp].parts[row], element);
    joined.largest = fmaxf(joined.largest, parts[warp].largest);
  }
  for (const Part &part : parts) joined.add(part);
  return joined;
}

extern __shared__ uint4 shared[];

// The length is this kernel's constant.
template <class T, int WIDTH>
__global__ void __launch_bounds__(THREADS, 2)
    decode_kernel(const __grid_constant__ AttentionTask task, int splits, float *parts, IndexFault *fault,
                  Chaining chaining) {
  constexpr int KEYS = keys_per_warp(WIDTH);
  auto *benches = reinterpret_cast<Workbench<T, WIDTH> *>(shared), &bench = benches[threadIdx.x / WARP];
  enter_chain(chaining);
  int split = blockIdx.x % splits, size = static_cast<int>(task.q.shape.dims[SIZE_AXIS]);
  int64_t tile = blockIdx.x / splits, number = tile / tiles_per_group(task);
  if (number >= attention_groups(&task)) return await_chain();
  int64_t heads = attention_heads_per_group(&task), first = tile % tiles_per_group(task) * ROWS;
  int rows = static_cast<int>(min(heads - first, int64_t{ROWS}));
  Group group = numbered_group(&task, number, threadIdx.x == 0 ? fault : nullptr);
  int64_t start = (split * WARPS + threadIdx.x / WARP) * KEYS, stride = splits * WARPS * KEYS;
  int64_t head = group.kv_head * heads + first, left = group.length - start;
  auto count = [&](int64_t ahead = 0) {
    return static_cast<int>(max(min(left - ahead, int64_t{KEYS}), int64_t{0}));
  };
  Copier<T, WIDTH> keys(bench.keys, task.k, group, start), values(bench.values, task.v, group, start);
  auto fetch = [&] {
    if (left <= 0) return;
    keys.fetch(count(), stride);
    values.fetch(count(), stride);
  };
#pragma unroll 1
  for (int64_t ahead = 0; ahead <= stride; ahead += stride) {
    keys.announce(count(ahead), ahead);
    values.announce(count(ahead), ahead);
  }
  auto *query = kept(reinterpret_cast<const uint32_t *>(
                         head_address(&task.q, group.sequence, 0, head + min(own_row(0), rows - 1))) +
                     threadIdx.x % QUAD);
  int row = threadIdx.x / WIDTH, d = threadIdx.x % WIDTH;
  T *out = kept(reinterpret_cast<T *>(head_address(&task.out, group.sequence, 0, head)) + d);
  float *own_parts = kept(parts + ((number * heads + first) * splits + split) * (SUMS + size));

  await_chain();
  fetch();
  Running<T, WIDTH> running;
#pragma unroll
  for (int i = 0; i < WIDTH / CHUNK; i++) {
    if (i * CHUNK < size) running.query[i] = __ldcg(query + i * QUAD);
  }
#pragma unroll 1
  while (left > 0) {
    await_copies();
    __syncwarp();
    running.take(bench, count(), task.scale);
    __syncwarp();
    left -= stride;
    fetch();
  }
  running.store(bench.parts[own_row(0)]);
  __syncthreads();

#pragma unroll 1
  for (; row < rows && d < size; row += THREADS / WIDTH) {
    Part part = join_warps(benches, row, d);
    if (parts) {
      part.store(own_parts + row * splits * (SUMS + size), d);
    } else {
      out[row * task.out.strides[HEAD_AXIS]] = from_float<T>(part.mean());
    }
  }
}

}  // namespace

bool decode_serves(const AttentionTask &task) {
  constexpr int64_t MOST_BLOCKS = 1 << 22;
  int64_t size = task.q.shape.dims[SIZE_AXIS];
  return is_plain(task) && task.q.dtype != TYCHO_FLOAT32 && task.q.shape.dims[TOKEN_AXIS] == 1 &&
         size <= 128 && size % CHUNK == 0 && attention_groups(&task) * tiles_per_group(task) <= MOST_BLOCKS &&
         allows_lanes(task.q, CHUNK) && allows_lanes(task.k, CHUNK) && allows_lanes(task.v, CHUNK);
}

int64_t decode_splits(const AttentionTask &task) {
  if (task.k.shape.dims[TOKEN_AXIS] <= MOST_UNSPLIT_KEYS) return 1;
  return count_splits(task, WANTED_BLOCKS / (attention_groups(&task) * tiles_per_group(task)),
                      WARPS * keys_per_warp(task.q.shape.dims[SIZE_AXIS]));
}

tycho_status attend_decode(Queue queue, const AttentionTask &task, float *parts, IndexFault *fault,
                           Chaining chaining) {
  auto splits = static_cast<int>(decode_splits(task));
  auto blocks = static_cast<unsigned>(attention_groups(&task) * tiles_per_group(task) * splits);
  return with_half(task.q.dtype, [&](auto value) {
    using T = decltype(value);
    bool narrow = task.q.shape.dims[SIZE_AXIS] <= 64;
    unsigned bytes = WARPS * (narrow ? sizeof(Workbench<T, 64>) : sizeof(Workbench<T, 128>));
    return launch(queue, LaunchShape{blocks, THREADS, bytes, chaining.link, chaining.followed},
                  narrow ? decode_kernel<T, 64> : decode_kernel<T, 128>, task, splits, parts, fault,
                  chaining);
  });
}
