// A dense scatter in which the last duplicate wins. Random accesses to global memory are what a scatter
// costs, so this one makes them in shared memory.
//
// The elements of `x` are cut into buckets, and the entries into tiles. The first kernel sorts each tile by
// bucket. In the second, a block collects its bucket's segment of every tile, finds the winners, and writes
// them in order.
#include <cub/block/block_scan.cuh>

#include "backend/cuda/ops/targets.cuh"

namespace {

constexpr int BLOCK = 512, ITEMS = 8, TILE = BLOCK * ITEMS;
constexpr int MOST_SHIFT = 13, ENOUGH_BUCKETS = 512;  // to fill the GPU
// Every bucket looks at every tile. With more of them than this, that costs more than atomics would.
constexpr int MOST_BUCKETS = 14000;

// An entry's position in its tile, its element within the bucket, and its value: 16, 16 and 32 bits.
using Record = unsigned long long;

// An entry's position among all + 1, above its value.
using Slot = unsigned long long;

using Scan = cub::BlockScan<unsigned, BLOCK, cub::BLOCK_SCAN_WARP_SCANS>;

struct Buckets {
  unsigned shift, count, tiles;  // a bucket has 2^shift elements
  unsigned head;     // the records of a segment that are taken without a search: a power of two, or 0
  Record *records;   // TILE for each tile
  uint16_t *bounds;  // count + 1 for each tile: where its segments begin and end
};

__device__ void load_values(unsigned *values, const Indexer<1> &indexer, int size, unsigned first) {
  char *at[ENTRIES];
  locate_batch<BLOCK>(at, indexer, first);
  if (size == 4) return load_batch<uint32_t>(values, at);
  if (size == 2) return load_batch<uint16_t>(values, at);
  load_batch<uint8_t>(values, at);
}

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

__global__ void __launch_bounds__(BLOCK, 3)
    sort_kernel(const __grid_constant__ Targets targets, const __grid_constant__ Indexer<1> sources, int size,
                const __grid_constant__ Buckets buckets) {
  extern __shared__ Record sorted[];  // the counters have its room first
  __shared__ Scan::TempStorage storage;
  auto *counters = reinterpret_cast<unsigned *>(sorted);
  for (unsigned i = threadIdx.x; i <= buckets.count; i += BLOCK) counters[i] = 0;

  constexpr unsigned SKIPPED = ~0U;
  unsigned first = blockIdx.x * TILE + threadIdx.x, skipped = 0, elements[ITEMS], values[ITEMS],
           places[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; i += ENTRIES)
    skipped |= find_elements<BLOCK>(elements + i, targets, first + i * BLOCK) << i;
#pragma unroll
  for (int i = 0; i < ITEMS; i += ENTRIES) load_values(values + i, sources, size, first + i * BLOCK);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < ITEMS; i++)
    places[i] = skipped >> i & 1 ? SKIPPED : atomicAdd(&counters[elements[i] >> buckets.shift], 1U);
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

// The segments of BLOCK tiles. A group of lanes takes the head of each, which is most of it if the entries
// are spread evenly. The rests form one list that the threads share, which costs a search for each record.
struct Segments {
  uint2 heads[BLOCK];       // where each begins among all records, and its length
  unsigned offsets[BLOCK];  // of the rests, in the list

  __device__ unsigned rest_at(unsigned offset) const {
    unsigned segment = 0;
#pragma unroll
    for (unsigned step = BLOCK / 2; step; step /= 2) segment += offsets[segment + step] <= offset ? step : 0;
    return heads[segment].x + heads[segment].y + offset - offsets[segment];
  }
};

constexpr unsigned NO_RECORD = ~0U;

template <int COUNT>
__device__ void enter_records(Slot *winners, const Record *all, const unsigned (&places)[COUNT]) {
  Record records[COUNT] = {};
#pragma unroll
  for (int i = 0; i < COUNT; i++) {
    if (places[i] != NO_RECORD) records[i] = all[places[i]];
  }
#pragma unroll
  for (int i = 0; i < COUNT; i++) {
    auto key = static_cast<unsigned>(records[i] >> 32);
    Slot own = Slot{places[i] / TILE * TILE + (key >> 16) + 1} << 32 | static_cast<unsigned>(records[i]);
    if (places[i] != NO_RECORD) atomicMax(&winners[key & 0xFFFF], own);
  }
}

__device__ void enter_heads(Slot *winners, const Buckets &buckets, const Segments &segments, unsigned count) {
  constexpr int TOGETHER = 3;
  unsigned lane = threadIdx.x & (buckets.head - 1), groups = BLOCK / buckets.head;
#pragma unroll 1
  for (unsigned first = threadIdx.x / buckets.head; first < count; first += TOGETHER * groups) {
    unsigned places[TOGETHER];
#pragma unroll
    for (int i = 0; i < TOGETHER; i++) {
      uint2 head = first + i * groups < count ? segments.heads[first + i * groups] : uint2{};
      places[i] = lane < head.y ? head.x + lane : NO_RECORD;
    }
    enter_records(winners, buckets.records, places);
  }
}

__device__ void enter_rests(Slot *winners, const Buckets &buckets, const Segments &segments, unsigned total) {
  constexpr int TOGETHER = 2;
#pragma unroll 1
  for (unsigned first = threadIdx.x; first < total; first += TOGETHER * BLOCK) {
    unsigned places[TOGETHER];
#pragma unroll
    for (int i = 0; i < TOGETHER; i++)
      places[i] = first + i * BLOCK < total ? segments.rest_at(first + i * BLOCK) : NO_RECORD;
    enter_records(winners, buckets.records, places);
  }
}

template <class Word>
__global__ void __launch_bounds__(BLOCK, 3)
    resolve_kernel(const __grid_constant__ Indexer<1> elements, const __grid_constant__ Buckets buckets) {
  extern __shared__ Slot winners[];
  __shared__ Segments segments;
  __shared__ Scan::TempStorage storage;
  unsigned length = 1U << buckets.shift;
#pragma unroll 1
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
    unsigned head = min(count, buckets.head);
    Scan(storage).ExclusiveSum(count - head, offset, total);
    segments.heads[threadIdx.x] = {begin, head};
    segments.offsets[threadIdx.x] = offset;
    __syncthreads();
    if (buckets.head) enter_heads(winners, buckets, segments, min(buckets.tiles - done, unsigned{BLOCK}));
    enter_rests(winners, buckets, segments, total);
    __syncthreads();
  }
  for (unsigned first = threadIdx.x; first < length; first += ENTRIES * BLOCK) {
    char *at[ENTRIES];
    locate_batch<BLOCK>(at, elements, blockIdx.x * length + first);
#pragma unroll
    for (int i = 0; i < ENTRIES; i++) {
      Slot winner = first + i * BLOCK < length ? winners[first + i * BLOCK] : 0;
      if (winner) *in_global_memory(reinterpret_cast<Word *>(at[i])) = static_cast<Word>(winner);
    }
  }
}

struct Counts {
  int64_t elements, entries;
};

Counts counts_of(const AlongTask &task) {
  int64_t rows = layout_count(&task.x.starts);
  return {rows * task.x.length, rows * task.index.length};
}

Counts counts_of(const RavelTask &task) {
  return {raveled_length(task), layout_count(task.layouts)};
}

bool suit(Counts counts, int64_t size) {
  return size <= 4 && counts.elements <= 8 * counts.entries && counts.entries <= INT32_MAX &&
         counts.elements <= int64_t{MOST_BUCKETS} << MOST_SHIFT;
}

// The pointers are left out.
Buckets buckets_of(Counts counts) {
  unsigned shift = 0;
  while (shift < MOST_SHIFT && counts.elements > int64_t{ENOUGH_BUCKETS} << shift) shift++;
  auto count = static_cast<unsigned>(divide_up(counts.elements, int64_t{1} << shift));
  unsigned typical = TILE / count, head = typical > 16 ? 32 : typical > 8 ? 16 : typical > 3 ? 8 : 0;
  return {shift, count, static_cast<unsigned>(divide_up(counts.entries, TILE)), head};
}

size_t bytes_for(Counts counts) {
  Buckets buckets = buckets_of(counts);
  return buckets.tiles * (TILE * sizeof(Record) + (buckets.count + 1) * sizeof(uint16_t));
}

tycho_status scatter(Queue queue, const Targets &targets, const Layout &values, const Layout &elements,
                     Counts counts, void *workspace) {
  Buckets buckets = buckets_of(counts);
  buckets.records = static_cast<Record *>(workspace);
  buckets.bounds = reinterpret_cast<uint16_t *>(buckets.records + size_t{buckets.tiles} * TILE);
  auto size = static_cast<int>(dtype_size(values.dtype));
  size_t room = std::max(TILE * sizeof(Record), (buckets.count + 1) * sizeof(unsigned));
  TRY(launch(queue, {buckets.tiles, BLOCK, static_cast<unsigned>(room), LINK_NEVER, false}, sort_kernel,
             targets, indexer_of(values), size, buckets));
  LaunchShape shape = {buckets.count, BLOCK, static_cast<unsigned>(sizeof(Slot) << buckets.shift), LINK_NEVER,
                       false};
  auto kernel = size == 4   ? resolve_kernel<uint32_t>
                : size == 2 ? resolve_kernel<uint16_t>
                            : resolve_kernel<uint8_t>;
  return launch(queue, shape, kernel, indexer_of(elements), buckets);
}

}  // namespace

bool suits_buckets(const AlongTask &task) {
  return task.mode == ALONG_PUT && suit(counts_of(task), dtype_size(task.x.starts.dtype));
}

size_t scatter_buckets_bytes(const AlongTask &task) {
  return bytes_for(counts_of(task));
}

tycho_status scatter_through_buckets(Queue queue, const AlongTask &task, void *workspace, IndexFault *fault) {
  Numbering numbering(task);
  int64_t count = task.index.length;
  Targets targets = {indexer_of(with_axis(task, numbering.starts, count, 0)), 1};
  targets.terms[0] = {indexer_of(with_axis(task, task.index.starts, count, task.index.stride)),
                      {task, fault},
                      static_cast<unsigned>(numbering.stride)};
  return scatter(queue, targets, with_axis(task, task.values.starts, count, task.values.stride),
                 numbering.elements[0], counts_of(task), workspace);
}

bool ravel_suits_buckets(const RavelTask &task) {
  return suit(counts_of(task), task.action.size);
}

size_t ravel_buckets_bytes(const RavelTask &task) {
  return bytes_for(counts_of(task));
}

tycho_status ravel_through_buckets(Queue queue, const RavelTask &task, void *workspace, IndexFault *fault) {
  Counts counts = counts_of(task);
  Layout elements = {task.action.elements, TYCHO_UINT8, shape_flat(counts.elements), {task.action.step}};
  return scatter(queue, targets_of(task, fault), task.layouts[0], elements, counts, workspace);
}
