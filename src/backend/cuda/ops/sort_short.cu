// Sorting short rows in one launch, with CUB: a merge sort in a warp or a part of one, or a radix sort in a
// block. Rows are padded with the highest key, which a stable sort leaves at the end.
#include <cub/block/block_radix_sort.cuh>
#include <cub/warp/warp_merge_sort.cuh>

#include "backend/cuda/ops/sort.cuh"

namespace {

using Position = uint16_t;

// Each thread takes ITEMS neighbouring elements.
template <class Key, int ITEMS>
__device__ void load_pairs(Key (&keys)[ITEMS], Position (&positions)[ITEMS], const SortArrays<Key> &arrays,
                           char *const (&at)[3], unsigned lane) {
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    positions[i] = lane * ITEMS + i;
    keys[i] = arrays.element(at, min(lane * ITEMS + i, arrays.length - 1));
  }
#pragma unroll
  for (int i = 0; i < ITEMS; i++)
    keys[i] = lane * ITEMS + i < arrays.length ? arrays.order(keys[i]) : Order<Key>::ALL;
}

// The values come from the row again, which is still in the cache. That keeps the sign of a zero.
template <class Key>
__device__ void write_row(const SortArrays<Key> &arrays, char *const (&at)[3], int64_t row,
                          const Position *sorted, unsigned lane, unsigned lanes) {
#pragma unroll 4
  for (unsigned rank = lane; rank < arrays.kept; rank += lanes) {
    if (arrays.wants_values()) arrays.write_value(at, rank, arrays.element(at, sorted[rank]));
    if (arrays.wants_indices()) arrays.write_index(at, row, rank, sorted[rank]);
  }
}

struct Less {
  template <class Key>
  __device__ bool operator()(Key a, Key b) const {
    return a < b;
  }
};

constexpr int MERGE_THREADS = 128;

template <class Key, int LANES, int ITEMS>
__global__ void __launch_bounds__(MERGE_THREADS)
    warp_sort_kernel(const __grid_constant__ SortArrays<Key> arrays) {
  using Sort = cub::WarpMergeSort<Key, ITEMS, LANES, Position>;
  constexpr int TEAMS = MERGE_THREADS / LANES;
  __shared__ typename Sort::TempStorage storage[TEAMS];
  __shared__ Position sorted[TEAMS][LANES * ITEMS];
  unsigned team = threadIdx.x / LANES, lane = threadIdx.x % LANES;
  for (int64_t first = int64_t{blockIdx.x} * TEAMS; first < arrays.rows.count;
       first += int64_t{gridDim.x} * TEAMS) {
    int64_t row = min(first + team, arrays.rows.count - 1);  // a spare team sorts the last row again
    char *at[3];
    arrays.rows.locate(at, row);
    Key keys[ITEMS];
    Position positions[ITEMS];
    load_pairs(keys, positions, arrays, at, lane);
    Sort(storage[team]).StableSort(keys, positions, Less{});
#pragma unroll
    for (int i = 0; i < ITEMS; i++) sorted[team][lane * ITEMS + i] = positions[i];
    __syncwarp();
    if (row == first + team) write_row(arrays, at, row, sorted[team], lane, LANES);
    __syncwarp();
  }
}

template <class Key, int LANES, int ITEMS>
struct BlockSort {
  static constexpr int RADIX_BITS = 5;
  using Sort = cub::BlockRadixSort<Key, LANES, ITEMS, Position, RADIX_BITS>;
  union Storage {
    typename Sort::TempStorage sort;
    Position sorted[LANES * ITEMS];
  };
  static_assert(sizeof(Storage) <= MAX_SHARED_BYTES);
};

template <class Key, int LANES, int ITEMS>
__global__ void __launch_bounds__(LANES) block_sort_kernel(const __grid_constant__ SortArrays<Key> arrays) {
  using Block = BlockSort<Key, LANES, ITEMS>;
  constexpr int KEY_BITS = 8 * sizeof(Key);
  extern __shared__ uint4 shared[];
  auto &storage = *reinterpret_cast<typename Block::Storage *>(shared);
  char *at[3];
  arrays.rows.locate(at, blockIdx.x);
  Key keys[ITEMS];
  Position positions[ITEMS];
  load_pairs(keys, positions, arrays, at, threadIdx.x);
  typename Block::Sort(storage.sort)
      .SortBlockedToStriped(keys, positions, KEY_BITS - 8 * arrays.size(), KEY_BITS);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < ITEMS; i++) storage.sorted[i * LANES + threadIdx.x] = positions[i];
  write_row(arrays, at, blockIdx.x, storage.sorted, threadIdx.x,
            LANES);  // each thread reads only what it wrote
}

template <int LANES, int ITEMS, class Key>
tycho_status sort_in_warps(Queue queue, const SortArrays<Key> &arrays) {
  return launch(queue, grid_size(divide_up(arrays.rows.count, MERGE_THREADS / LANES)), MERGE_THREADS,
                warp_sort_kernel<Key, LANES, ITEMS>, arrays);
}

template <int LANES, int ITEMS, class Key>
tycho_status sort_in_blocks(Queue queue, const SortArrays<Key> &arrays) {
  LaunchShape shape = {static_cast<unsigned>(arrays.rows.count), LANES,
                       sizeof(typename BlockSort<Key, LANES, ITEMS>::Storage), LINK_NEVER, false};
  return launch(queue, shape, block_sort_kernel<Key, LANES, ITEMS>, arrays);
}

}  // namespace

tycho_status sort_short_rows(Queue queue, const SortTask &task, const int64_t *origins) {
  return with_key(task, [&](auto key) {
    SortArrays<decltype(key)> arrays(task, origins);
    if (arrays.length <= 32) return sort_in_warps<8, 4>(queue, arrays);
    if (arrays.length <= 128) return sort_in_warps<32, 4>(queue, arrays);
    if (arrays.length <= 256) return sort_in_warps<32, 8>(queue, arrays);
    if (arrays.length <= 1024) return sort_in_blocks<64, 16>(queue, arrays);
    if (arrays.length <= 2048) return sort_in_blocks<128, 16>(queue, arrays);
    if (arrays.length <= 4096) return sort_in_blocks<256, 16>(queue, arrays);
    if (arrays.length <= 8192) return sort_in_blocks<512, 16>(queue, arrays);
    return sort_in_blocks<512, SHORT_ROW_BYTES / sizeof key / 512>(queue, arrays);
  });
}
