// What the tiled kernel does with a finished tile. The sums go through free stages, so that a thread gets
// a pack of neighbouring columns, from every block of its cluster. It applies the terms and any gate to that.
#ifndef TYCHO_BACKEND_CUDA_TILED_STORE_CUH
#define TYCHO_BACKEND_CUDA_TILED_STORE_CUH

#include "backend/cuda/gemm/finish_packs.cuh"
#include "backend/cuda/gemm/steps.cuh"
#include "backend/cuda/gemm/tiled_sums.cuh"

template <class Tile, class Stored, int N>
class TileStore {
 public:
  __device__ TileStore(const TiledProduct &task, const WorkItem &item, char *memory, unsigned bytes)
      : task(task),
        item(item),
        buffer(reinterpret_cast<float *>(memory)),
        capacity(bytes / (SIDE * PITCH * sizeof(float)) * SIDE) {}

  __device__ __forceinline__ void run(const typename Tile::Sums &sums) const {
#pragma unroll 1
    for (int first = 0; first < item.rows.count; first += capacity) {
      __syncthreads();
      spill(sums, first);
      is_clustered() ? synchronize_cluster() : __syncthreads();
      store_rows(first, min(capacity, item.rows.count - first));
      if (is_clustered()) synchronize_cluster();
    }
    if constexpr (HAS_WGMMA) hopper::fence_async_proxy();
  }

 private:
  using Access = Packs<Stored, N>;
  using Floats = Vector<float, N>;
  static constexpr int PITCH = Tile::LINES + TILED_PADDING, ROW_PACKS = Tile::LINES / Tile::HALVES / N;

  __device__ bool is_clustered() const {
    return HAS_WGMMA && Tile::FORM != TILED_GROUPED && Tile::FORM != TILED_SERIAL && task.cluster > 1;
  }

  __device__ static void synchronize_cluster() {
    if constexpr (HAS_WGMMA) asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  }

  __device__ static const Floats *in_block(const Floats *address, int rank) {
    if constexpr (HAS_WGMMA) asm("mapa.u64 %0, %0, %1;" : "+l"(address) : "r"(rank));
    return address;
  }

  __device__ __forceinline__ void spill(const typename Tile::Sums &sums, int first) const {
#pragma unroll
    for (int i = 0; i < Tile::ROWS / 2; i++) {
      SumPlace place = Multiplier<Tile>::place_of(i / 4, i % 4);
      if (static_cast<unsigned>(place.rows / SIDE * SIDE - first) < capacity)
        buffer[(place.row - first) * PITCH + place.rows * PITCH + place.line] = sums.pieces[0][i / 4][i % 4];
    }
  }

  // Adds the splits in the order of Packs::add_up.
  __device__ __forceinline__ Floats load(int row, int line) const {
    auto own = reinterpret_cast<const Floats *>(buffer + row * PITCH + line);
    if (!is_clustered()) return *own;
    Floats total = {};
#pragma unroll 1
    for (int rank = 0; rank < task.cluster; rank += 2) {
      Floats first = *in_block(own, rank),
             second = load_or(in_block(own, min(rank + 1, task.cluster - 1)), rank + 1 < task.cluster, 0.0F);
      for (int i = 0; i < N; i++) total.lanes[i] = total.lanes[i] + first.lanes[i] + second.lanes[i];
    }
    return total;
  }

  // The blocks of a cluster take turns.
  __device__ __forceinline__ void store_rows(int first, int count) const {
    int width = task.width / Tile::HALVES, columns = min(width, task.n / Tile::HALVES - item.first_column);
    int blocks = is_clustered() ? task.cluster : 1, rank = is_clustered() ? item.split : 0;
#pragma unroll 1
    for (unsigned i = rank * Tile::THREADS + threadIdx.x; i < count * ROW_PACKS;
         i += blocks * Tile::THREADS) {
      int row = i / ROW_PACKS, line = i % ROW_PACKS * N;
      if (line >= columns) continue;
      Floats sums = load(row, line);
      if constexpr (Tile::FORM == TILED_GATED) {
        store_gated(item.rows.first + first + row, item.first_column + line, sums, load(row, width + line));
      } else {
        store_plain(item.rows.first + first + row, item.first_column + line, sums);
      }
    }
  }

  __device__ __forceinline__ void store_plain(int row, int column, Floats sums) const {
    if constexpr (Tile::FORM == TILED_GROUPED) {
      SortedPair pair = task.pairs[row];
      row = pair.number;
      for (float &sum : sums.lanes) sum *= pair.scale;
    }
    store_vector(Access::at(task.out, row, column) + item.split * task.split_stride / N,
                 Access::with_terms(task, sums, Access::load_terms(task, row, column)));
  }

  __device__ __forceinline__ void store_gated(int row, int column, Floats gates, Floats others) const {
    auto gate = Access::with_terms(task, gates, Access::load_terms(task, row, column));
    auto other = Access::with_terms(task, others, Access::load_terms(task, row, task.n / 2 + column));
    Access::store(task.out, row, column, gate);
    Access::store(task.out, row, task.n / 2 + column, other);
    gate = activated(task.activation, gate);
    Access::store(task.activated, row, column, gate);
    Access::store(task.gated, row, column, combined(true, gate, other));
  }

  const TiledProduct &task;
  const WorkItem &item;
  float *buffer;
  int capacity;  // in rows
};

#endif
