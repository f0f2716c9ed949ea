// Stream compaction in two passes: count the selected elements in each part of a row, then give each its
// rank.
//
// A selector sorts elements into KINDS kinds, which are ranked separately. `selector.row(number)` gives an
// object with these members:
//
//   kind(position)              a kind, or UNSELECTED
//   emit(position, kind, rank)  for each selected element; `rank` counts the earlier ones of its kind
//
// With EMITS_ALL, `emit` gets the unselected elements too, with the count of kind 0 before them.
#ifndef TYCHO_BACKEND_CUDA_COMPACT_CUH
#define TYCHO_BACKEND_CUDA_COMPACT_CUH

#include "backend/cuda/ops/order.cuh"

constexpr int UNSELECTED = -1;
constexpr int PART_ITEMS = PART_GRANULE / THREADS;  // the elements that a thread has in flight

// A block takes one part of one row.
struct Partition {
  int64_t length, span;  // of a row and of a part; a span is a multiple of PART_GRANULE
  unsigned parts;        // in each row

  __device__ unsigned row() const {
    return blockIdx.x / parts;
  }

  __device__ int64_t begin() const {
    return blockIdx.x % parts * span;
  }

  __device__ int64_t end() const {
    return min(begin() + span, length);
  }
};

struct Prefix {
  int64_t before, total;
};

// An exclusive scan across the threads of a block, which all call it.
inline __device__ Prefix block_prefix(int64_t value) {
  __shared__ int64_t warp_totals[THREADS / 32];
  unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int64_t sum = value;
  for (unsigned distance = 1; distance < 32; distance *= 2) {
    int64_t earlier = __shfl_up_sync(~0U, sum, distance);
    if (lane >= distance) sum += earlier;
  }
  __syncthreads();
  if (lane == 31) warp_totals[warp] = sum;
  __syncthreads();
  Prefix prefix = {sum - value, 0};
  for (unsigned other = 0; other < THREADS / 32; other++) {
    if (other < warp) prefix.before += warp_totals[other];
    prefix.total += warp_totals[other];
  }
  return prefix;
}

// Each warp takes a contiguous piece of a tile, and each of its loads is coalesced.
inline __device__ int64_t position_in_tile(int64_t tile, int item) {
  return tile + (threadIdx.x / 32 * PART_ITEMS + item) * 32 + threadIdx.x % 32;
}

// Clamping the position, instead of branching on it, keeps all the loads in flight together.
template <class Row>
__device__ void classify_tile(int (&kinds)[PART_ITEMS], const Row &row, int64_t tile, int64_t end) {
  if (tile > 0 && tile + PART_GRANULE <= end) {  // which spares most tiles the tests for both ends
#pragma unroll
    for (int i = 0; i < PART_ITEMS; i++) {
      int64_t position = position_in_tile(tile, 0) + i * 32;
      __builtin_assume(position > 0);
      kinds[i] = row.kind(position);
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < PART_ITEMS; i++) {
    int64_t position = position_in_tile(tile, i);
    int kind = row.kind(min(position, end - 1));
    kinds[i] = position < end ? kind : UNSELECTED;
  }
}

// Writes KINDS counts for each part to `counts`, and to `copy` unless that is NULL.
template <class Selector>
__global__ void __launch_bounds__(THREADS) count_kernel(const __grid_constant__ Selector selector,
                                                        Partition partition, int64_t *counts, int64_t *copy) {
  auto row = selector.row(partition.row());
  unsigned found[Selector::KINDS] = {};
  for (int64_t tile = partition.begin(), end = partition.end(); tile < end; tile += PART_GRANULE) {
    int kinds[PART_ITEMS];
    classify_tile(kinds, row, tile, end);
#pragma unroll
    for (int kind = 0; kind < Selector::KINDS; kind++) {
#pragma unroll
      for (int i = 0; i < PART_ITEMS; i++) found[kind] += kinds[i] == kind;
    }
  }
#pragma unroll
  for (int kind = 0; kind < Selector::KINDS; kind++) {
    int64_t total = block_prefix(found[kind]).total;
    if (threadIdx.x != 0) continue;
    counts[blockIdx.x * Selector::KINDS + kind] = total;
    if (copy) copy[blockIdx.x * Selector::KINDS + kind] = total;
  }
}

// Emits the elements of one kind in a tile, and returns how many there are. `before` counts the earlier ones.
template <bool EMITS_ALL, class Row>
__device__ unsigned emit_tile(const Row &row, const int (&kinds)[PART_ITEMS], int kind, int64_t tile,
                              int64_t end, int64_t before) {
  __shared__ unsigned warp_totals[THREADS / 32];
  unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32, in_warp = 0, ranks[PART_ITEMS];
#pragma unroll
  for (int i = 0; i < PART_ITEMS; i++) {
    unsigned ballot = __ballot_sync(~0U, kinds[i] == kind);
    ranks[i] = in_warp + __popc(ballot & ((1U << lane) - 1));
    in_warp += __popc(ballot);
  }
  if (!__syncthreads_or(in_warp) && !EMITS_ALL) return 0;
  if (lane == 0) warp_totals[warp] = in_warp;
  __syncthreads();
  unsigned other = lane < THREADS / 32 ? warp_totals[lane] : 0;
  before += __reduce_add_sync(~0U, lane < warp ? other : 0);
  unsigned total = __reduce_add_sync(~0U, other);
#pragma unroll
  for (int i = 0; i < PART_ITEMS; i++) {
    int64_t position = position_in_tile(tile, i);
    if (EMITS_ALL ? position < end : kinds[i] == kind) row.emit(position, kinds[i], before + ranks[i]);
  }
  return total;
}

// `counts` is read only if a row has several parts.
template <class Selector>
__global__ void __launch_bounds__(THREADS)
    compact_kernel(const __grid_constant__ Selector selector, Partition partition, const int64_t *counts) {
  constexpr int KINDS = Selector::KINDS;
  bool has_work = Selector::EMITS_ALL || partition.parts == 1;
  for (int kind = 0; kind < KINDS; kind++) has_work = has_work || counts[blockIdx.x * KINDS + kind];
  if (!has_work) return;
  int64_t before[KINDS] = {};
#pragma unroll
  for (int kind = 0; kind < KINDS; kind++) {
    for (unsigned part = partition.row() * partition.parts + threadIdx.x; part < blockIdx.x; part += THREADS)
      before[kind] += counts[part * KINDS + kind];
    before[kind] = block_prefix(before[kind]).total;
  }
  auto row = selector.row(partition.row());
  for (int64_t tile = partition.begin(), end = partition.end(); tile < end; tile += PART_GRANULE) {
    int kinds[PART_ITEMS];
    classify_tile(kinds, row, tile, end);
#pragma unroll
    for (int kind = 0; kind < KINDS; kind++)
      before[kind] += emit_tile<Selector::EMITS_ALL>(row, kinds, kind, tile, end, before[kind]);
  }
}

#endif
