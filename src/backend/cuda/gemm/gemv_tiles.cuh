// Where a GEMV's tiles find their operands: in one matrix of weights, or in those that an index picks.
//
// A *tile* is two runs of eight rows of weights, `distance` apart. A *pass* goes once along k. A tile has
// one, or one for each choice whose products are summed.
#ifndef TYCHO_BACKEND_CUDA_GEMV_TILES_CUH
#define TYCHO_BACKEND_CUDA_GEMV_TILES_CUH

#include "backend/cuda/gemm/gemv.h"
#include "backend/cuda/ops/teams.cuh"

constexpr int TILE_ROWS = 2 * GEMV_LANES;

inline __device__ int first_column(int tile, int distance) {
  return tile * GEMV_LANES / distance * distance + tile * GEMV_LANES;
}

inline __device__ int first_column(int tile, const GemvPlan &plan) {
  return plan.by_distance.divide(tile * GEMV_LANES) * plan.distance + tile * GEMV_LANES;
}

// The row of weights that is this row of the tile whose first one is `first`.
inline __device__ int column_of(int first, int row, const GemvPlan &plan) {
  return first + row / GEMV_LANES * plan.distance + row % GEMV_LANES;
}

template <class T>
__device__ uint4 *vectors_of(Strip strip, int row) {
  return reinterpret_cast<uint4 *>(strip.data + row * strip.pitch * int64_t{sizeof(T)});
}

// Whether a fused norm gives the input.
template <class Tiles>
__device__ bool is_normed(const FusedProduct &task) {
  return !Tiles::INDEXED && task.norm.x.data;
}

// A tile has all the rows of the result.
class DenseTiles {
 public:
  static constexpr bool INDEXED = false;

  __device__ DenseTiles(const FusedProduct &task, const GemvPlan &plan) : task(task), plan(plan) {}

  __device__ int passes() const {
    return 1;
  }

  __device__ int row(int) const {
    return 0;
  }

  __device__ int column(int tile) const {
    return first_column(tile, plan);
  }

  __device__ Strip weights(int, int) const {
    return task.b;
  }

  __device__ Strip input(int, int) const {
    return task.a;
  }

  __device__ float add_pass(float, float sum, int, int) const {
    return sum;
  }

 private:
  const FusedProduct &task;
  const GemvPlan &plan;
};

// A tile has one row of the result. Lane i of each warp holds what is known of pair i, so the whole warp
// calls the methods that take a pass.
class IndexedTiles {
 public:
  static constexpr bool INDEXED = true;
  static_assert(GEMV_MAX_PAIRS == WARP);

  __device__ IndexedTiles(const FusedProduct &task, const GemvPlan &plan) : task(task), plan(plan) {
    const LinearIndexedTask &indexed = task.indexed;
    int pair = min(static_cast<int>(threadIdx.x % WARP), task.m * plan.passes - 1);
    expert = static_cast<int>(pair_expert(&indexed, pair, blockIdx.x == 0 ? task.fault : nullptr));
    scale = indexed.scales.data ? pair_scale(&indexed, pair) : 1;
    x = pair_row(&indexed.x, pair);
  }

  __device__ int passes() const {
    return plan.passes;
  }

  __device__ int row(int tile) const {
    return tile / plan.row_tiles;
  }

  __device__ int column(int tile) const {
    return first_column(tile % plan.row_tiles, plan);
  }

  __device__ Strip weights(int tile, int pass) const {
    int64_t stride = task.indexed.weights.strides[0] * dtype_size(task.indexed.weights.dtype);
    return {task.b.data + of_pair(expert, tile, pass) * stride, task.b.pitch};
  }

  __device__ Strip input(int tile, int pass) const {
    return {of_pair(x, tile, pass), 0};
  }

  __device__ float add_pass(float total, float sum, int tile, int pass) const {
    return fmaf(of_pair(scale, tile, pass), sum, total);
  }

 private:
  template <class Value>
  __device__ Value of_pair(Value value, int tile, int pass) const {
    return shuffle_from(value, row(tile) * plan.passes + pass);
  }

  const FusedProduct &task;
  const GemvPlan &plan;
  int expert;
  float scale;
  char *x;
};

#endif
