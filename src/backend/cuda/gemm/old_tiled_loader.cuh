// The work items of the tiled kernel, and the copies of their stages into shared memory.
#ifndef TYCHO_BACKEND_CUDA_TILED_LOADER_CUH
#define TYCHO_BACKEND_CUDA_TILED_LOADER_CUH

#include "backend/cuda/gemm/old_tiled_sums.cuh"
#include "backend/cuda/runtime/chain.cuh"

static_assert(THREADS == TILED_THREADS);

// One tile of columns, one group of rows and one split of k. A step along k fills one stage.
struct WorkItem {
  RowGroup rows;
  int first_column, split, first_step, steps;
};

template <int PANELS, TiledForm FORM>
class WorkItems {
 public:
  static constexpr int STEP_VECTORS = PANELS * LINE_VECTORS;

  __device__ explicit WorkItems(const TiledProduct &task)
      : task(task),
        tiles((task.n + TILED_COLUMNS - 1) / TILED_COLUMNS),
        groups(GROUPED ? __ldcg(task.group_count) : (task.m + task.group_rows - 1) / task.group_rows) {}

  __device__ int count() const {
    return tiles * groups * task.splits;
  }

  // A band of groups goes through the tiles together, so that both operands are reused from L2.
  __device__ WorkItem operator[](unsigned number) const {
    constexpr unsigned BAND = 8, WIDTH = FORM == TILED_GATED ? TILED_COLUMNS / 2 : TILED_COLUMNS;
    unsigned splits = FORM == TILED_PLAIN ? task.splits : 1, split = number % splits, rest = number / splits;
    unsigned band = GROUPED ? rest / (BAND * tiles) * BAND : 0, width = min(BAND, groups - band);
    rest -= band * tiles;
    unsigned steps = (task.vectors + STEP_VECTORS - 1) / STEP_VECTORS, first = split * steps / splits;
    return {group(band + rest % width), static_cast<int>(rest / width * WIDTH), static_cast<int>(split),
            static_cast<int>(first), static_cast<int>((split + 1) * steps / splits - first)};
  }

 private:
  static constexpr bool GROUPED = FORM == TILED_GROUPED;

  __device__ RowGroup group(int number) const {
    if constexpr (GROUPED) return task.groups[number];
    int first = number * task.group_rows;
    return {first, min(task.group_rows, task.m - first), 0};
  }

  const TiledProduct &task;
  int tiles, groups;
};

// Walks through a block's stages, and copies them. A thread has one vector of every 32nd line.
template <class T, int ROWS, int PANELS, TiledForm FORM>
class StageLoader {
 public:
  using Items = WorkItems<PANELS, FORM>;

  __device__ StageLoader(const TiledProduct &task, Items items)
      : task(task), items(items), swizzle(kept(swizzled(own_line(), own_vector()))) {
    seek();
  }

  __device__ bool has_ended() const {
    return !steps;
  }

  // The stage enters the address through an XOR, as stream_async needs.
  __device__ __forceinline__ void fetch_weights(uint32_t stage) const {
    uint32_t first = (stage ^ swizzle % 1024) + swizzle / 1024 * 1024;
    auto fetch = [&](auto copy) {
#pragma unroll
      for (int i = 0; i < WEIGHT_COPIES * PANELS; i++) {
        int at = vector + i % PANELS * LINE_VECTORS;
        copy(first + offset_of(i / PANELS, i % PANELS), weights[i / PANELS] + at, at < task.vectors);
      }
    };
    if (task.streams) {
      fetch([](uint32_t to, const void *from, bool present) { stream_async(to, from, present); });
    } else {
      fetch([](uint32_t to, const void *from, bool present) { copy_async(to, from, present); });
    }
  }

  // The lines of rows past the end keep what they held, and their sums are dropped.
  __device__ __forceinline__ void fetch_input(uint32_t stage) const {
#pragma unroll
    for (int i = 0; i < INPUT_COPIES * PANELS; i++) {
      int at = vector + i % PANELS * LINE_VECTORS;
      if (own_line() + i / PANELS * AT_ONCE < rows)
        copy_async(stage + WEIGHT_BYTES + swizzle + offset_of(i / PANELS, i % PANELS),
                   inputs[i / PANELS] + at, at < task.vectors);
    }
  }

  __device__ __forceinline__ void advance() {
    vector += Items::STEP_VECTORS;
    if (--steps) return;
    number += gridDim.x;
    seek();
  }

 private:
  static constexpr int AT_ONCE = THREADS / LINE_VECTORS;  // lines
  static constexpr int WEIGHT_COPIES = TILED_COLUMNS / AT_ONCE, INPUT_COPIES = (ROWS + AT_ONCE - 1) / AT_ONCE;

  __device__ static int own_line() {
    return threadIdx.x / LINE_VECTORS;
  }

  __device__ static int own_vector() {
    return threadIdx.x % LINE_VECTORS;
  }

  __device__ static constexpr int offset_of(int copy, int panel) {
    return copy * AT_ONCE * TILED_LINE_BYTES + panel * PANEL_BYTES<ROWS>;
  }

  // Columns past the end repeat the last one, and their sums are dropped.
  __device__ int column_of(const WorkItem &item, int copy) const {
    int offset = FORM == TILED_GATED ? copy / 2 * (task.n / 2) + copy % 2 * AT_ONCE : copy * AT_ONCE;
    return min(item.first_column + column_of_line(own_line()) + offset, task.n - 1);
  }

  __device__ __forceinline__ void seek() {
    if (number >= items.count()) return;
    WorkItem item = items[number];
    steps = item.steps;
    rows = item.rows.count;
    vector = item.first_step * Items::STEP_VECTORS + own_vector();
    const char *matrix = task.b.data + item.rows.expert * task.expert_stride;
#pragma unroll
    for (int i = 0; i < WEIGHT_COPIES; i++)
      weights[i] =
          reinterpret_cast<const uint4 *>(matrix + column_of(item, i) * task.b.pitch * int64_t{sizeof(T)});
#pragma unroll
    for (int i = 0; i < INPUT_COPIES; i++) {
      int row = item.rows.first + min(own_line() + i * AT_ONCE, rows - 1);
      int64_t offset =
          FORM == TILED_GROUPED ? task.pairs[row].offset : row * task.a.pitch * int64_t{sizeof(T)};
      inputs[i] = reinterpret_cast<const uint4 *>(task.a.data + offset);
    }
  }

  const TiledProduct &task;
  Items items;
  uint32_t swizzle;
  int number = blockIdx.x, steps = 0;  // the item, and what is left of it; 0 after the last
  int rows = 0, vector = 0;
  const uint4 *weights[WEIGHT_COPIES] = {}, *inputs[INPUT_COPIES] = {};
};

#endif
