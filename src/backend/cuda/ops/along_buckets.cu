// A dense scatter in which the last duplicate wins. Random accesses to global memory are what a scatter
// costs, so this one makes them in shared memory.
//
// The elements of `x` are cut into buckets, and the entries into tiles. The first kernel sorts each tile by
// bucket. In the second, a block collects its bucket's segment of every tile, finds the winners, and writes
// them in order.
#include <cub/block/block_scan.cuh>

#include "backend/cuda/ops/along.cuh"

namespace {

constexpr int BLOCK = 512, ITEMS = 8, TILE = BLOCK * ITEMS;
constexpr int MOST_SHIFT = 13, MOST_BUCKETS = 2 * TILE - 1;  // the counters take the room of a tile's records
constexpr int ENOUGH_BUCKETS = 512;                          // to fill the GPU

// An entry's position in its tile, its element within the bucket, and its value: 16, 16 and 32 bits.
using Record = unsigned long long;

// An entry's position among all + 1, above its value.
using Slot = unsigned long long;

using Scan = cub::BlockScan<unsigned, BLOCK, cub::BLOCK_SCAN_WARP_SCANS>;

struct Buckets {
  unsigned shift, count, tiles;  // a bucket has 2^shift elements
  Record *records;               // TILE for each tile
  uint16_t *bounds;              // count + 1 for each tile: where its segments begin and end
};

struct Sort {
  Indexer<3> entries;  // X is the number of the row's first element
  unsigned stride;     // between the numbers of a row's elements
  IndexReader index;
};

// Replaces the counts by the sums of those before them.
__device__ void scan_counters(unsigned *counters, unsigned count, Scan::TempStorage &storage) {
  unsigned share = (count + BLOCK - 1) / BLOCK | 1;  // odd, so that the threads use different banks
  unsigned first = threadIdx.x * share, end = min(first + share, count), sum = 0;
  for (unsigned i = first; i < end; i++) sum += counters[i];
  Scan(storage).ExclusiveSum(sum, sum);
  for (unsigned i = first; i < end; i++) {
    unsigned own = counters[i];
    counters[i] = sum;
    sum += own;
  }
}

template <class Index, class Word>
__global__ void __launch_bounds__(BLOCK, 3)
    sort_kernel(const __grid_constant__ Sort sort, const __grid_constant__ Buckets buckets) {
  __shared__ Record sorted[TILE];
  __shared__ Scan::TempStorage storage;
  auto *counters = reinterpret_cast<unsigned *>(sorted);
  for (unsigned i = threadIdx.x; i <= buckets.count; i += BLOCK) counters[i] = 0;

  constexpr unsigned SKIPPED = ~0U;
  unsigned first = blockIdx.x * TILE + threadIdx.x, count = sort.entries.count;
  unsigned elements[ITEMS], places[ITEMS];
  Index entries[ITEMS];
  Word values[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    char *at[3];
    sort.entries.locate_near(at, min(first + i * BLOCK, count - 1));
    elements[i] = static_cast<unsigned>(reinterpret_cast<uintptr_t>(at[X]));
    entries[i] = *reinterpret_cast<const Index *>(at[INDEX]);
    values[i] = *reinterpret_cast<const Word *>(at[VALUES]);
  }
  __syncthreads();
  uint64_t highest = 0;
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    uint64_t target = wrap_entry(static_cast<uint64_t>(entries[i]), sort.index.wrap);
    bool valid = first + i * BLOCK < count && sort.index.allows(target);
    elements[i] += static_cast<unsigned>(target) * sort.stride;
    places[i] = valid ? atomicAdd(&counters[elements[i] >> buckets.shift], 1U) : SKIPPED;
    highest = max(highest, target);
  }
  if (!sort.index.allows(highest)) sort.index.report(highest);
  __syncthreads();
  scan_counters(counters, buckets.count + 1, storage);
  __syncthreads();

  uint16_t *bounds = buckets.bounds + size_t{blockIdx.x} * (buckets.count + 1);
  for (unsigned i = threadIdx.x; i <= buckets.count; i += BLOCK) bounds[i] = counters[i];
  unsigned total = counters[buckets.count];
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    if (places[i] != SKIPPED) places[i] += counters[elements[i] >> buckets.shift];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    unsigned key = (threadIdx.x + i * BLOCK) << 16 | (elements[i] & ((1U << buckets.shift) - 1));
    if (places[i] != SKIPPED) sorted[places[i]] = Record{key} << 32 | values[i];
  }
  __syncthreads();
  Record *records = buckets.records + size_t{blockIdx.x} * TILE;
  for (unsigned i = threadIdx.x; i < total; i += BLOCK) records[i] = sorted[i];
}

// The segments of BLOCK tiles, as one list that the threads share evenly.
struct Segments {
  unsigned offsets[BLOCK];  // in the list
  unsigned begins[BLOCK];   // among all records

  __device__ unsigned record_at(unsigned offset) const {
    unsigned segment = 0;
#pragma unroll
    for (unsigned step = BLOCK / 2; step; step /= 2) segment += offsets[segment + step] <= offset ? step : 0;
    return begins[segment] + offset - offsets[segment];
  }
};

template <class Word>
__global__ void __launch_bounds__(BLOCK, 3)
    resolve_kernel(const __grid_constant__ Indexer<1> elements, const __grid_constant__ Buckets buckets) {
  extern __shared__ Slot winners[];
  __shared__ Segments segments;
  __shared__ Scan::TempStorage storage;
  unsigned length = 1U << buckets.shift;
  for (unsigned i = threadIdx.x; i < length; i += BLOCK) winners[i] = 0;

  // The last tiles come first, so that most losers see at once that they have lost.
  for (unsigned done = 0; done < buckets.tiles; done += BLOCK) {
    unsigned begin = 0, count = 0, offset = 0, total = 0;
    if (done + threadIdx.x < buckets.tiles) {
      unsigned tile = buckets.tiles - 1 - done - threadIdx.x;
      const uint16_t *bounds = buckets.bounds + size_t{tile} * (buckets.count + 1) + blockIdx.x;
      begin = tile * TILE + bounds[0];
      count = bounds[1] - bounds[0];
    }
    Scan(storage).ExclusiveSum(count, offset, total);
    segments.offsets[threadIdx.x] = offset;
    segments.begins[threadIdx.x] = begin;
    __syncthreads();
    for (unsigned first = threadIdx.x; first < total; first += ENTRIES * BLOCK) {
      unsigned places[ENTRIES];
      Record records[ENTRIES];
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) {
        if (first + i * BLOCK >= total) break;
        places[i] = segments.record_at(first + i * BLOCK);
        records[i] = buckets.records[places[i]];
      }
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) {
        if (first + i * BLOCK >= total) break;
        auto key = static_cast<unsigned>(records[i] >> 32);
        Slot own = Slot{places[i] / TILE * TILE + (key >> 16) + 1} << 32 | static_cast<unsigned>(records[i]);
        if (winners[key & 0xFFFF] < own) atomicMax(&winners[key & 0xFFFF], own);
      }
    }
    __syncthreads();
  }
  for (unsigned i = threadIdx.x; i < length; i += BLOCK) {
    if (!winners[i]) continue;
    char *at[1];
    elements.locate_near(at, blockIdx.x * length + i);
    *reinterpret_cast<Word *>(at[0]) = static_cast<Word>(winners[i]);
  }
}

int64_t element_count(const AlongTask &task) {
  return layout_count(&task.x.starts) * task.x.length;
}

int64_t entry_count(const AlongTask &task) {
  return layout_count(&task.x.starts) * task.index.length;
}

// The pointers are left out.
Buckets buckets_of(const AlongTask &task) {
  unsigned shift = 0;
  while (shift < MOST_SHIFT && element_count(task) > int64_t{ENOUGH_BUCKETS} << shift) shift++;
  return {shift, static_cast<unsigned>(divide_up(element_count(task), int64_t{1} << shift)),
          static_cast<unsigned>(divide_up(entry_count(task), TILE))};
}

template <class Word>
tycho_status scatter(Queue queue, const AlongTask &task, Buckets buckets, IndexFault *fault) {
  Numbering numbering(task);
  int64_t count = task.index.length;
  Layout layouts[] = {with_axis(task, numbering.starts, count, 0),
                      with_axis(task, task.index.starts, count, task.index.stride),
                      with_axis(task, task.values.starts, count, task.values.stride)};
  layouts_coalesce(layouts, 3);
  TRY(launch(queue, buckets.tiles, BLOCK,
             task.index.starts.dtype == TYCHO_INT32 ? sort_kernel<int32_t, Word> : sort_kernel<int64_t, Word>,
             Sort{Indexer<3>(layouts), static_cast<unsigned>(numbering.stride), {task, fault}}, buckets));
  LaunchShape shape = {buckets.count, BLOCK, static_cast<unsigned>(sizeof(Slot) << buckets.shift), LINK_NEVER,
                       false};
  return launch(queue, shape, resolve_kernel<Word>, Indexer<1>(numbering.elements), buckets);
}

}  // namespace

bool suits_buckets(const AlongTask &task) {
  return task.mode == ALONG_PUT && dtype_size(task.x.starts.dtype) <= 4 &&
         task.x.length <= 8 * task.index.length && entry_count(task) <= INT32_MAX &&
         element_count(task) <= int64_t{MOST_BUCKETS} << MOST_SHIFT;
}

size_t scatter_buckets_bytes(const AlongTask &task) {
  Buckets buckets = buckets_of(task);
  return buckets.tiles * (TILE * sizeof(Record) + (buckets.count + 1) * sizeof(uint16_t));
}

tycho_status scatter_through_buckets(Queue queue, const AlongTask &task, void *workspace, IndexFault *fault) {
  Buckets buckets = buckets_of(task);
  buckets.records = static_cast<Record *>(workspace);
  buckets.bounds = reinterpret_cast<uint16_t *>(buckets.records + size_t{buckets.tiles} * TILE);
  int size = dtype_size(task.x.starts.dtype);
  return (size == 4   ? scatter<uint32_t>
          : size == 2 ? scatter<uint16_t>
                      : scatter<uint8_t>)(queue, task, buckets, fault);
}
