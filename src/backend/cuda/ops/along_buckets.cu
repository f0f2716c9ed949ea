// A dense scatter in which the last duplicate wins. Random accesses to global memory are what a scatter
// costs, so this one makes them in shared memory.
//
// The elements of `x` are cut into buckets, and the entries into tiles. The first kernel sorts each tile by
// bucket. In the second, a block collects its bucket's segment of every tile, finds the winners, and writes
// them in order.
#include <algorithm>
#include <cub/block/block_scan.cuh>

#include "backend/cuda/ops/along.cuh"
#include "backend/cuda/runtime/chain.cuh"

namespace {

constexpr int BLOCK = 512, ITEMS = 8, TILE = BLOCK * ITEMS;
constexpr int MOST_SHIFT = 13, MOST_BUCKETS = 2 * TILE - 1;  // the counters take the room of a tile's records
constexpr int MOST_TERMS = 4;
int probe(const char *name, int otherwise) {
  const char *value = getenv(name);
  return value ? atoi(value) : otherwise;
}
constexpr int ENOUGH_BUCKETS = 512;  // to fill the GPU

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

// One index, which adds `step` to the element's number for each of its own steps.
struct Term {
  Indexer<1> entries;
  IndexReader index;
  unsigned step;
};

// Each array has the fewest axes that it needs by itself.
struct Sort {
  Indexer<1> starts;  // no address, but the number to which the terms are added
  Indexer<1> values;
  int value_size, term_count;
  int streams;
  Term terms[MOST_TERMS];
};

// A thread's positions are BLOCK apart, and it has the loads of a few in flight. Those past the end repeat
// the last.
__device__ void locate_batch(char *(&at)[ENTRIES], const Indexer<1> &indexer, unsigned first) {
  unsigned rest[ENTRIES];
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) {
    rest[i] = min(first + i * BLOCK, static_cast<unsigned>(indexer.count) - 1);
    at[i] = indexer.origins[0];
  }
#pragma unroll 1
  for (int back = 0; back < indexer.rank - 1; back++) {
    const auto axis = indexer.axes[back];
#pragma unroll
    for (int i = 0; i < ENTRIES; i++) at[i] += axis.peel(rest[i]) * axis.steps[0];
  }
  int64_t step = indexer.axes[indexer.rank - 1].steps[0];
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) at[i] += rest[i] * step;
}

template <class T, class Wider>
__device__ void load_batch(Wider *loaded, char *const (&at)[ENTRIES], bool streams) {
  if (streams) {
#pragma unroll
    for (int i = 0; i < ENTRIES; i++) loaded[i] = __ldcs(reinterpret_cast<const T *>(at[i]));
    return;
  }
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) loaded[i] = *in_global_memory(reinterpret_cast<const T *>(at[i]));
}

// Returns a bit for each entry that is out of range.
__device__ unsigned add_term(unsigned *elements, const Term &term, unsigned first, bool streams) {
  char *at[ENTRIES];
  uint64_t entries[ENTRIES], outside = 0;
  locate_batch(at, term.entries, first);
  if (term.index.dtype == TYCHO_INT32) {
    load_batch<int32_t>(entries, at, streams);
  } else {
    load_batch<long long>(entries, at, streams);
  }
  unsigned skipped = 0;
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) {
    uint64_t target = wrap_entry(entries[i], term.index.wrap);
    elements[i] += static_cast<unsigned>(target) * term.step;
    skipped |= !term.index.allows(target) << i;
    outside = term.index.allows(target) ? outside : target;
  }
  if (skipped) term.index.report(outside);
  return skipped;
}

// Finds the numbers of a batch's elements, and returns a bit for each that is skipped.
__device__ unsigned find_elements(unsigned *elements, const Sort &sort, unsigned first) {
  char *at[ENTRIES];
  unsigned skipped = 0;
  locate_batch(at, sort.starts, first);
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) {
    elements[i] = static_cast<unsigned>(reinterpret_cast<uintptr_t>(at[i]));
    skipped |= (first + i * BLOCK >= static_cast<unsigned>(sort.starts.count)) << i;
  }
#pragma unroll 1
  for (int k = 0; k < sort.term_count; k++) skipped |= add_term(elements, sort.terms[k], first, sort.streams);
  return skipped;
}

__device__ void load_values(unsigned *values, const Sort &sort, unsigned first) {
  char *at[ENTRIES];
  locate_batch(at, sort.values, first);
  if (sort.value_size == 4) return load_batch<uint32_t>(values, at, sort.streams);
  if (sort.value_size == 2) return load_batch<uint16_t>(values, at, sort.streams);
  load_batch<uint8_t>(values, at, sort.streams);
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

template <int RESIDENT>
__global__ void __launch_bounds__(BLOCK, RESIDENT)
    sort_kernel(const __grid_constant__ Sort sort, const __grid_constant__ Buckets buckets) {
  __shared__ Record sorted[TILE];
  __shared__ Scan::TempStorage storage;
  auto *counters = reinterpret_cast<unsigned *>(sorted);
  enter_chain({LINK_NONE, true});
  for (unsigned i = threadIdx.x; i <= buckets.count; i += BLOCK) counters[i] = 0;

  constexpr unsigned SKIPPED = ~0U;
  unsigned first = blockIdx.x * TILE + threadIdx.x, skipped = 0, elements[ITEMS], values[ITEMS],
           places[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; i += ENTRIES)
    skipped |= find_elements(elements + i, sort, first + i * BLOCK) << i;
#pragma unroll
  for (int i = 0; i < ITEMS; i += ENTRIES) load_values(values + i, sort, first + i * BLOCK);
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
  await_chain();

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
    // Past the end the last record is taken again, which changes nothing.
    for (unsigned first = threadIdx.x; first < total; first += ENTRIES * BLOCK) {
      unsigned places[ENTRIES];
      Record records[ENTRIES];
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) {
        places[i] = segments.record_at(min(first + i * BLOCK, total - 1));
        records[i] = buckets.records[places[i]];
      }
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) {
        auto key = static_cast<unsigned>(records[i] >> 32);
        Slot own = Slot{places[i] / TILE * TILE + (key >> 16) + 1} << 32 | static_cast<unsigned>(records[i]);
        if (winners[key & 0xFFFF] < own) atomicMax(&winners[key & 0xFFFF], own);
      }
    }
    __syncthreads();
  }
  for (unsigned first = threadIdx.x; first < length; first += ENTRIES * BLOCK) {
    char *at[ENTRIES];
    locate_batch(at, elements, blockIdx.x * length + first);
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
  int64_t last = task.origin;
  for (int k = 0; k < task.count; k++) last += std::max<int64_t>(0, (task.lengths[k] - 1) * task.steps[k]);
  return {last + 1, layout_count(task.layouts)};
}

bool suit(Counts counts, int64_t size) {
  return size <= 4 && counts.elements <= 8 * counts.entries && counts.entries <= INT32_MAX &&
         counts.elements <= int64_t{MOST_BUCKETS} << MOST_SHIFT;
}

// The pointers are left out.
Buckets buckets_of(Counts counts) {
  unsigned shift = 0;
  while (shift < MOST_SHIFT && counts.elements > int64_t{probe("ENOUGH", ENOUGH_BUCKETS)} << shift) shift++;
  return {shift, static_cast<unsigned>(divide_up(counts.elements, int64_t{1} << shift)),
          static_cast<unsigned>(divide_up(counts.entries, TILE))};
}

size_t bytes_for(Counts counts) {
  Buckets buckets = buckets_of(counts);
  return buckets.tiles * (TILE * sizeof(Record) + (buckets.count + 1) * sizeof(uint16_t));
}

Indexer<1> indexer_of(Layout layout) {
  layouts_coalesce(&layout, 1);
  return Indexer<1>(&layout);
}

tycho_status scatter(Queue queue, Sort sort, const Layout &elements, Counts counts, void *workspace) {
  Buckets buckets = buckets_of(counts);
  buckets.records = static_cast<Record *>(workspace);
  buckets.bounds = reinterpret_cast<uint16_t *>(buckets.records + size_t{buckets.tiles} * TILE);
  sort.streams = probe("STREAMS", 0);
  int skip = probe("SKIP", 0);
  if (skip != 1)
    TRY(launch(queue, buckets.tiles, BLOCK, probe("RESIDENT", 3) == 3 ? sort_kernel<3> : sort_kernel<2>, sort,
               buckets));
  if (skip == 2) return TYCHO_OK;
  LaunchShape shape = {buckets.count, BLOCK, static_cast<unsigned>(sizeof(Slot) << buckets.shift),
                       probe("PDL", 0) ? LINK_OVERLAPS : LINK_NEVER, false};
  auto kernel = sort.value_size == 4   ? resolve_kernel<uint32_t>
                : sort.value_size == 2 ? resolve_kernel<uint16_t>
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
  Sort sort = {indexer_of(with_axis(task, numbering.starts, count, 0)),
               indexer_of(with_axis(task, task.values.starts, count, task.values.stride)),
               static_cast<int>(dtype_size(task.x.starts.dtype)), 1};
  sort.terms[0] = {indexer_of(with_axis(task, task.index.starts, count, task.index.stride)),
                   {task, fault},
                   static_cast<unsigned>(numbering.stride)};
  return scatter(queue, sort, numbering.elements[0], counts_of(task), workspace);
}

bool cuda_ravel_puts_many(const RavelTask *task) {
  if (!task->may_collide) return true;
  for (int k = 1; k <= task->count; k++) {
    if (task->layouts[k].dtype != TYCHO_INT32 && task->layouts[k].dtype != TYCHO_INT64) return false;
  }
  return task->count <= MOST_TERMS && suit(counts_of(*task), task->action.size);
}

size_t ravel_buckets_bytes(const RavelTask &task) {
  return bytes_for(counts_of(task));
}

tycho_status ravel_through_buckets(Queue queue, const RavelTask &task, void *workspace, IndexFault *fault) {
  const Layout &values = task.layouts[0];
  Counts counts = counts_of(task);
  Sort sort = {indexer_of({reinterpret_cast<char *>(task.origin), TYCHO_UINT8, values.shape, {}}),
               indexer_of(values), static_cast<int>(task.action.size), task.count};
  for (int k = 0; k < task.count; k++) {
    const Layout &index = task.layouts[1 + k];
    sort.terms[k] = {
        indexer_of(index), {index.dtype, task.lengths[k], true, fault}, static_cast<unsigned>(task.steps[k])};
  }
  Layout elements = {task.action.elements, TYCHO_UINT8, shape_flat(counts.elements), {task.action.step}};
  return scatter(queue, sort, elements, counts, workspace);
}
