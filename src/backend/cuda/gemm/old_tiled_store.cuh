// What the tiled kernel does with a finished tile: it stores the sums, or applies a gate to them.
#ifndef TYCHO_BACKEND_CUDA_TILED_STORE_CUH
#define TYCHO_BACKEND_CUDA_TILED_STORE_CUH

#include "backend/cuda/gemm/steps.cuh"
#include "backend/cuda/gemm/old_tiled_loader.cuh"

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
        // The address is known only after the wait for the chain, so these loads cannot move before it.
        const SortedPair *pair = &task.pairs[is_inside ? first_row + row : 0];
        row = __ldg(&pair->number);
        scale = __ldg(&pair->scale);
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

// The rounded sums go through a free stage, so that a thread gets a pack of the gate with its operand. An XOR
// swizzle keeps the rows of a quad on different banks.
template <class T, class Sums>
__device__ __forceinline__ void store_gated(const Sums &sums, const TiledProduct &task, const WorkItem &item,
                                            void *stage) {
  constexpr int N = VECTOR_BYTES / sizeof(T), PACKS = TILED_COLUMNS / 2 / N;
  using Pack = Vector<T, N>;
  auto place = [&](int row, int column) {
    return static_cast<T *>(stage) + row * TILED_COLUMNS + (column ^ (row & 6) * N);
  };
  __syncthreads();
  sums.each_pair([&](int row, int column, float left, float right) {
    *reinterpret_cast<Vector<T, 2> *>(place(Sums::first_row() + row, Sums::first_column() + column)) = {
        from_float<T>(task.alpha * left), from_float<T>(task.alpha * right)};
  });
  __syncthreads();
  int own = threadIdx.x % PACKS * N, column = item.first_column + own;
#pragma unroll 1
  for (int row = threadIdx.x / PACKS; row < item.rows.count && column < task.n / 2; row += THREADS / PACKS) {
    auto store = [&](Strip strip, int at, Pack pack) {
      store_vector(reinterpret_cast<Pack *>(reinterpret_cast<T *>(strip.data) +
                                            (item.rows.first + row) * strip.pitch + at),
                   pack);
    };
    Pack gate = load_or(reinterpret_cast<Pack *>(place(row, own)), true, T{});
    Pack other = load_or(reinterpret_cast<Pack *>(place(row, TILED_COLUMNS / 2 + own)), true, T{});
    store(task.sums, column, gate);
    store(task.sums, task.n / 2 + column, other);
    gate = activated(task.activation, gate);
    store(task.activated, column, gate);
    store(task.gated, column, combined(true, gate, other));
  }
}

#endif
