// The tiled product: up to 256 rows times a matrix of weights, or the groups of rows of a mixture of experts.
//
// A work item is one tile of columns, one group of rows and one split of k. The blocks are persistent, and
// their multistage cp.async pipeline runs on from one item into the next. The kernel only stores sums; those
// of finish.h add up the splits and run the epilogue.
#ifndef TYCHO_BACKEND_CUDA_TILED_CUH
#define TYCHO_BACKEND_CUDA_TILED_CUH

#include "backend/cuda/gemm/tiled_sums.cuh"
#include "backend/cuda/runtime/chain.cuh"

static_assert(THREADS == TILED_THREADS);

struct WorkItem {
  RowGroup rows;
  int first_column, split, first_step, steps;
};

template <bool GROUPED>
class WorkItems {
 public:
  __device__ explicit WorkItems(const TiledProduct &task)
      : task(task),
        tiles((task.n + TILED_COLUMNS - 1) / TILED_COLUMNS),
        groups(GROUPED ? __ldcg(task.group_count) : (task.m + task.group_rows - 1) / task.group_rows) {}

  __device__ int count() const {
    return tiles * groups * task.splits;
  }

  // A band of groups goes through the tiles together, so that both operands are reused from L2.
  __device__ WorkItem operator[](int number) const {
    constexpr int BAND = 8;
    int splits = GROUPED ? 1 : task.splits, split = number % splits, rest = number / splits;
    int band = GROUPED ? rest / (BAND * tiles) * BAND : 0, width = min(BAND, groups - band);
    rest -= band * tiles;
    int steps = (task.vectors + STEP_VECTORS - 1) / STEP_VECTORS, first = split * steps / splits;
    return {group(band + rest % width), rest / width * TILED_COLUMNS, split, first,
            (split + 1) * steps / splits - first};
  }

 private:
  __device__ RowGroup group(int number) const {
    if constexpr (GROUPED) return task.groups[number];
    int first = number * task.group_rows;
    return {first, min(task.group_rows, task.m - first), 0};
  }

  const TiledProduct &task;
  int tiles, groups;
};

// Walks through a block's stages, and copies them. A thread has one vector of every 32nd line.
template <class T, int ROWS, bool GROUPED>
class StageLoader {
 public:
  __device__ StageLoader(const TiledProduct &task, WorkItems<GROUPED> items)
      : task(task), items(items), swizzle(kept(swizzled(own_line(), own_vector()))) {
    seek();
  }

  // Columns past the end repeat the last one, and their sums are dropped.
  __device__ __forceinline__ void fetch_weights(uint32_t stage) const {
#pragma unroll
    for (int i = 0; steps && i < WEIGHT_COPIES; i++) {
      uint32_t target = (stage ^ swizzle % 1024) + swizzle / 1024 * 1024 + i * AT_ONCE * TILED_STEP_BYTES;
      if (task.streams) {
        stream_async(target, weights[i] + vector, vector < task.vectors);
      } else {
        copy_async(target, weights[i] + vector, vector < task.vectors);
      }
    }
#ifdef THROWAWAY_AHEAD

    if (task.ahead && steps % 4 == 0 && own_vector() == 0 && steps >= task.ahead + 4 &&
        vector + (task.ahead + 4) * 8 <= task.vectors) {
#pragma unroll
      for (int i = 0; i < WEIGHT_COPIES; i++)
        asm volatile(
            "cp.async.bulk.prefetch.L2.global [%0], 512;" ::"l"(weights[i] + vector + task.ahead * 8));
    }
#endif
  }

  // Brings the next weights into L2.
  __device__ __forceinline__ void prefetch() const {
    int vectors = min(min(steps, task.burst) * STEP_VECTORS, task.vectors - vector);
#pragma unroll
    for (int i = 0; i < WEIGHT_COPIES; i++) {
      if (own_vector() == 0 && vectors > 0) prefetch_stream(weights[i] + vector, vectors * VECTOR_BYTES);
    }
  }

  // The lines of rows past the end keep what they held, and their sums are dropped.
  __device__ __forceinline__ void fetch_input(uint32_t stage) const {
#pragma unroll
    for (int i = 0; i < INPUT_COPIES; i++) {
      if (steps && own_line() + i * AT_ONCE < rows) {
        copy_async(stage + WEIGHT_BYTES + swizzle + i * AT_ONCE * TILED_STEP_BYTES, inputs[i] + vector,
                   vector < task.vectors);
      }
    }
  }

  __device__ __forceinline__ void advance() {
    vector += STEP_VECTORS;
    if (!steps || --steps) return;
    number += gridDim.x;
    seek();
  }

 private:
  static constexpr int AT_ONCE = THREADS / STEP_VECTORS;  // lines
  static constexpr int WEIGHT_COPIES = TILED_COLUMNS / AT_ONCE, INPUT_COPIES = (ROWS + AT_ONCE - 1) / AT_ONCE;

  __device__ static int own_line() {
    return threadIdx.x / STEP_VECTORS;
  }

  __device__ static int own_vector() {
    return threadIdx.x % STEP_VECTORS;
  }

  __device__ __forceinline__ void seek() {
    if (number >= items.count()) return;
    WorkItem item = items[number];
    steps = item.steps;
    rows = item.rows.count;
    vector = item.first_step * STEP_VECTORS + own_vector();
    const char *matrix = task.b.data + item.rows.expert * task.expert_stride;
#pragma unroll
    for (int i = 0; i < WEIGHT_COPIES; i++) {
      int column = min(item.first_column + column_of_line(own_line()) + i * AT_ONCE, task.n - 1);
      weights[i] = reinterpret_cast<const uint4 *>(matrix + column * task.b.pitch * int64_t{sizeof(T)});
    }
#pragma unroll
    for (int i = 0; i < INPUT_COPIES; i++) {
      int row = item.rows.first + min(own_line() + i * AT_ONCE, rows - 1);
      int64_t offset = GROUPED ? task.pairs[row].offset : row * task.a.pitch * int64_t{sizeof(T)};
      inputs[i] = reinterpret_cast<const uint4 *>(task.a.data + offset);
    }
  }

  const TiledProduct &task;
  WorkItems<GROUPED> items;
  uint32_t swizzle;
  int number = blockIdx.x, steps = 0;  // the item, and what is left of it; 0 after the last
  int rows = 0, vector = 0;
  const uint4 *weights[WEIGHT_COPIES] = {}, *inputs[INPUT_COPIES] = {};
};

template <class Stored, bool GROUPED, class Sums>
__device__ __forceinline__ void store_sums(const Sums &sums, const TiledProduct &task, const WorkItem &item) {
  using Pair = Vector<Stored, 2>;
  int first_row = item.rows.first + Sums::first_row(), rows = item.rows.count - Sums::first_row();
  int first_column = item.first_column + Sums::first_column(), columns = task.n - first_column;
  Stored *origin = reinterpret_cast<Stored *>(task.sums.data) + item.split * task.split_stride +
                   first_column + (GROUPED ? 0 : first_row * task.sums.pitch);
  auto store_all = [&](auto store) {
    sums.each_pair([&](int row, int column, float left, float right) {
      bool is_inside = row < rows && column < columns;
      float scale = task.alpha;
      if constexpr (GROUPED) {
        const SortedPair &pair = task.pairs[is_inside ? first_row + row : 0];
        row = pair.number;
        scale = pair.scale;
      }
      Pair values = {from_float<Stored>(scale * left), from_float<Stored>(scale * right)};
      store(origin + row * task.sums.pitch + column, values, is_inside, is_inside && column + 1 < columns);
    });
  };
  if ((task.n | task.sums.pitch) % 2 == 0 &&
      reinterpret_cast<uintptr_t>(task.sums.data) % sizeof(Pair) == 0) {
    store_all([](Stored *at, Pair values, bool has_left, bool) {
      if (has_left) store_vector(reinterpret_cast<Pair *>(at), values);
    });
  } else {
    store_all([](Stored *at, Pair values, bool has_left, bool has_right) {
      if (has_left) at[0] = values.lanes[0];
      if (has_right) at[1] = values.lanes[1];
    });
  }
}

#ifdef THROWAWAY_REGS
#define REGISTER_ROWS 0
#else
#define REGISTER_ROWS 64
#endif

// Up to 128 rows, two blocks fit a multiprocessor: of one grouped product, or of neighbours in a chain.
template <class T, int ROWS, int STAGES, bool GROUPED>
__global__ void __launch_bounds__(THREADS, ROWS <= REGISTER_ROWS && !GROUPED && sizeof(T) == 2 ? 3
                                           : ROWS <= 128                                       ? 2
                                                                                               : 1)
    tiled_kernel(const __grid_constant__ TiledProduct task, Chaining chaining) {
  constexpr int STAGE_BYTES = WEIGHT_BYTES + ROWS * TILED_STEP_BYTES;
  extern __shared__ __align__(1024) uint4 stages[];
  using Sums = TileSums<T, ROWS>;
  enter_chain({chaining.link, chaining.followed && !task.release});
  WorkItems<GROUPED> items(task);
  if (blockIdx.x >= items.count()) return await_chain();
  uint32_t first = shared_address(stages), end = first + STAGES * STAGE_BYTES;
  StageLoader<T, ROWS, GROUPED> loader(task, items), early = loader;
#pragma unroll 1
  for (uint32_t stage = first; stage < end; stage += STAGE_BYTES) {
    early.fetch_weights(stage);
    early.advance();
  }
  early.prefetch();
  await_chain();
#pragma unroll 1
  for (uint32_t stage = first; stage < end; stage += STAGE_BYTES) {
    loader.fetch_input(stage);
    loader.advance();
    close_batch();
  }

  int passed = 0;
  uint32_t stage = first, used = end;  // `used` is the previous stage, which the barrier frees
#pragma unroll 1
  for (int number = blockIdx.x; number < items.count(); number += gridDim.x) {
    WorkItem item = items[number];
    Sums sums;
#pragma unroll 1
    for (int step = 0; step < item.steps; step++) {
      await_batches<STAGES - 2>();
      Sums::publish();
      __syncthreads();
      sums.add(stage, [&] {
        if (used == end) return;
        loader.fetch_weights(used);
        loader.fetch_input(used);
        loader.advance();
        close_batch();
      });
      if (++passed == task.release) release_chain();
      used = stage;
      stage = stage + STAGE_BYTES < end ? stage + STAGE_BYTES : first;
    }
    if (sizeof(T) == sizeof(float) || task.wide) {
      store_sums<float, GROUPED>(sums, task, item);
    } else {
      store_sums<T, GROUPED>(sums, task, item);
    }
  }
}

#endif
