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
  // A cluster needs as many rows again for what the other blocks send.
  __device__ TileStore(const TiledProduct &task, const WorkItem &item, char *memory, unsigned bytes)
      : task(task), item(item), buffer(reinterpret_cast<float *>(memory)) {
    int rows = bytes / ROW_BYTES;
    capacity = (is_clustered() ? (rows - TILED_MOST_CLUSTER) / 2 : rows) / SIDE * SIDE;
  }

  __device__ __forceinline__ void run(const typename Tile::Sums &sums, hopper::Barrier &arrivals) const {
    if constexpr (Tile::FORM == TILED_PLAIN && Tile::ROWS <= FEW_ROWS) {
      if (!is_clustered() && !has_terms(task)) return store_directly(sums);
    }
#pragma unroll 1
    for (int first = 0, phase = 0; first < item.rows.count; first += capacity, phase++) {
      int count = min(capacity, item.rows.count - first), share = count;
      synchronize();
      if (is_clustered()) arrive_in_cluster();
      spill(sums, first);
      if constexpr (HAS_WGMMA) {
        if (is_clustered()) hopper::fence_async_proxy();
      }
      synchronize();
      if (is_clustered()) share = exchange(count, arrivals, phase);
      int own = is_clustered() ? item.split * share : 0;
      store_rows(first, own, min(share, count - own), share);
      if (is_clustered()) await_cluster();
    }
  }

 private:
  using Access = Packs<Stored, N>;
  using Floats = Vector<float, N>;
  static constexpr int PITCH = Tile::LINES + TILED_PADDING, ROW_BYTES = PITCH * sizeof(float);
  static constexpr int FEW_ROWS = 48;
  static constexpr int ROW_PACKS = Tile::LINES / Tile::HALVES / N;

  __device__ bool is_clustered() const {
    return HAS_WGMMA && Tile::FORM != TILED_GROUPED && Tile::FORM != TILED_SERIAL && task.cluster > 1;
  }

  // Of the consumers.
  __device__ static void synchronize() {
    asm volatile("bar.sync 1, %0;" : : "n"(Tile::THREADS) : "memory");
  }

  // It only says that a buffer is free. An ordered barrier would wait for the stores to global memory.
  __device__ static void arrive_in_cluster() {
    if constexpr (HAS_WGMMA) asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  }

  __device__ static void await_cluster() {
    if constexpr (HAS_WGMMA) asm volatile("barrier.cluster.wait;" ::: "memory");
  }

  // Each block of the cluster gets a share of the rows from all the others. Returns the size of a share.
  __device__ __forceinline__ int exchange(int count, hopper::Barrier &arrivals, int phase) const {
    int share = (count - 1U) / task.cluster + 1, rank = threadIdx.x / WARP;
    if constexpr (HAS_WGMMA) {
      await_cluster();
#pragma unroll 1
      for (; threadIdx.x % WARP == 0 && rank < task.cluster; rank += Tile::THREADS / WARP) {
        int bytes = max(min(share, count - rank * share), 0) * ROW_BYTES;
        if (rank == item.split) arrivals.arrive_and_expect((task.cluster - 1) * bytes);
        if (rank == item.split || !bytes) continue;
        asm volatile(
            "{ .reg .u32 target, barrier; mapa.shared::cluster.u32 target, %0, %4;"
            "  mapa.shared::cluster.u32 barrier, %3, %4;"
            "  cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [target], [%1], %2, "
            "[barrier]; }"
            :
            : "r"(shared_address(buffer + (capacity + item.split * share) * PITCH)),
              "r"(shared_address(buffer + rank * share * PITCH)), "r"(bytes), "r"(shared_address(&arrivals)),
              "r"(rank)
            : "memory");
      }
      __syncwarp();
      arrivals.await(phase);
      arrive_in_cluster();
    }
    return share;
  }

  // A few sums without terms are quicker to store from where they are.
  __device__ __forceinline__ void store_directly(const typename Tile::Sums &sums) const {
    Stored *origin =
        Access::at(task.out, item.rows.first, item.first_column)->lanes + item.split * task.split_stride;
    int columns = min(task.width, task.n - item.first_column);
#pragma unroll
    for (int i = 0; i < Tile::ROWS / 2; i++) {
      SumPlace place = Multiplier<Tile>::place_of(i / 4, i % 4);
      int row = place.rows + place.row;
      if (row < item.rows.count && place.line < columns)
        origin[row * task.out.pitch + place.line] = from_float<Stored>(sums.pieces[0][i / 4][i % 4]);
    }
  }

  __device__ __forceinline__ void spill(const typename Tile::Sums &sums, int first) const {
#pragma unroll
    for (int i = 0; i < Tile::ROWS / 2; i++) {
      SumPlace place = Multiplier<Tile>::place_of(i / 4, i % 4);
      if (static_cast<unsigned>(place.rows / SIDE * SIDE - first) < capacity)
        buffer[(place.row - first) * PITCH + place.rows * PITCH + place.line] = sums.pieces[0][i / 4][i % 4];
    }
  }

  // Of that row of the block's share, which starts at `own`. Adds the splits in the order of Packs::products.
  __device__ __forceinline__ Floats load(int own, int share, int row, int line) const {
    auto at = [&](int first) {
      return *reinterpret_cast<const Floats *>(buffer + (first + row) * PITCH + line);
    };
    if (!is_clustered()) return at(0);
    Floats total = {};
#pragma unroll 2
    for (int rank = 0; rank < task.cluster; rank++) {
      Floats part = at(rank == item.split ? own : capacity + rank * share);
      for (int i = 0; i < N; i++) total.lanes[i] += part.lanes[i];
    }
    return total;
  }

  __device__ __forceinline__ void store_rows(int first, int own, int count, int share) const {
    int width = task.width / Tile::HALVES, columns = min(width, task.n / Tile::HALVES - item.first_column);
    int line = threadIdx.x % ROW_PACKS * N, column = item.first_column + line;
    first += item.rows.first + own;
#pragma unroll(Tile::FORM == TILED_GATED ? 1 : 2)
    for (int row = threadIdx.x / ROW_PACKS; row < count && line < columns; row += Tile::THREADS / ROW_PACKS) {
      Floats sums = load(own, share, row, line);
      if constexpr (Tile::FORM == TILED_GATED) {
        store_gated(first + row, column, sums, load(own, share, row, width + line));
      } else {
        store_plain(first + row, column, sums);
      }
    }
    __syncwarp();
  }

  __device__ __forceinline__ void store_plain(int row, int column, Floats sums) const {
    if constexpr (Tile::FORM == TILED_GROUPED) {
      SortedPair pair = task.pairs[row];
      row = pair.number;
      for (float &sum : sums.lanes) sum *= pair.scale;
    }
    store_vector(Access::at(task.out, row, column) + item.split * task.split_stride / N,
                 Access::with_terms(task, sums, row, column));
  }

  __device__ __forceinline__ void store_gated(int row, int column, Floats gates, Floats others) const {
    auto gate = Access::with_terms(task, gates, row, column);
    auto other = Access::with_terms(task, others, row, task.n / 2 + column);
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
