// topk. A small k has its own kernel, and a k near the length takes the start of a full sort.
//
// Between the two, radix selection finds the key of the kth element, one digit in each pass. A compaction
// then collects the elements before that key, and as many equal ones as are needed. Those k are sorted.
#include <algorithm>

#include "backend/cuda/ops/compact.cuh"
#include "backend/cuda/ops/sort.cuh"
#include "backend/cuda/ops/topk.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

constexpr int RADIX_BITS = 11, BINS = 1 << RADIX_BITS, BINS_PER_THREAD = BINS / THREADS;

using Count = unsigned long long;

// What the passes know about the kth key of a row. It starts as zeros.
struct Threshold {
  uint64_t key;      // the digits that are settled
  int64_t below;     // how many elements have lower digits
  unsigned arrived;  // the blocks that have finished the current pass
};

// Also the selector of the compaction.
template <class Word>
struct Selection {
  enum { BELOW, EQUAL, KINDS };
  static constexpr bool EMITS_ALL = false;
  Indexer<1> rows;
  int64_t stride, k;
  Order<Word> order;  // the first elements have the lowest keys
  Threshold *thresholds;
  Word *chosen;  // k for each row
  int64_t *origins;

  struct Row {
    const Selection &selection;
    const Word *elements;
    Word threshold;
    int64_t below, first_slot;

    __device__ Word key(int64_t position) const {
      return selection.order(elements[position * selection.stride]);
    }

    __device__ int kind(int64_t position) const {
      Word own = key(position);
      return own < threshold ? BELOW : own == threshold ? EQUAL : UNSELECTED;
    }

    __device__ void emit(int64_t position, int kind, int64_t rank) const {
      if (kind == EQUAL) rank += below;
      if (rank >= selection.k) return;
      selection.chosen[first_slot + rank] = elements[position * selection.stride];
      selection.origins[first_slot + rank] = position;
    }
  };

  __device__ Row row(int64_t number) const {
    char *at[1];
    rows.locate(at, number);
    return {*this, reinterpret_cast<const Word *>(at[0]), static_cast<Word>(thresholds[number].key),
            thresholds[number].below, number * k};
  }
};

// Adds the block's histogram to its row's. True in the last block of the row, which then sees the whole sum.
__device__ bool merge_histogram(Count *merged, const unsigned *histogram, unsigned *arrived, unsigned parts) {
  for (int bin = threadIdx.x; bin < BINS; bin += THREADS) {
    if (histogram[bin]) atomicAdd(&merged[bin], Count{histogram[bin]});
  }
  __threadfence();
  __syncthreads();
  bool last = __syncthreads_or(threadIdx.x == 0 && atomicInc(arrived, parts - 1) == parts - 1);
  __threadfence();
  return last;
}

// Settles the bits from `shift` up to those in `settled`. The histograms are left as zeros again.
template <class Word>
__global__ void __launch_bounds__(THREADS)
    digit_kernel(const __grid_constant__ Selection<Word> selection, Partition partition, Count *histograms,
                 Word settled, int shift) {
  __shared__ unsigned histogram[BINS];
  auto row = selection.row(partition.row());
  for (int bin = threadIdx.x; bin < BINS; bin += THREADS) histogram[bin] = 0;
  __syncthreads();
  for (int64_t tile = partition.begin(), end = partition.end(); tile < end; tile += PART_GRANULE) {
    Word keys[PART_ITEMS];
#pragma unroll
    for (int i = 0; i < PART_ITEMS; i++) keys[i] = row.key(min(position_in_tile(tile, i), end - 1));
#pragma unroll
    for (int i = 0; i < PART_ITEMS; i++) {
      if (position_in_tile(tile, i) < end && (keys[i] & settled) == row.threshold)
        atomicAdd(&histogram[(keys[i] ^ row.threshold) >> shift], 1);
    }
  }
  __syncthreads();

  Threshold &threshold = selection.thresholds[partition.row()];
  Count *merged = partition.parts > 1 ? histograms + size_t{partition.row()} * BINS : nullptr;
  if (merged && !merge_histogram(merged, histogram, &threshold.arrived, partition.parts)) return;
  int64_t counts[BINS_PER_THREAD], sum = 0;
  unsigned first_bin = threadIdx.x * BINS_PER_THREAD;
#pragma unroll
  for (int i = 0; i < BINS_PER_THREAD; i++)
    sum += counts[i] = merged ? atomicExch(&merged[first_bin + i], 0) : histogram[first_bin + i];
  int64_t below = row.below + block_prefix(sum).before;
#pragma unroll
  for (int i = 0; i < BINS_PER_THREAD; below += counts[i++]) {
    if (below >= selection.k || below + counts[i] < selection.k) continue;
    threshold.key = row.threshold | uint64_t{first_bin + i} << shift;
    threshold.below = below;
  }
}

// Selection takes several launches, which short rows repay only in bulk.
bool selects(const SortTask &task) {
  int64_t length = task.x.length, elements = layout_count(&task.x.starts) * length;
  if (length > LONGEST_SORT) return true;
  return task.values.length <= length / 4 &&
         (!has_short_rows(task) || (length >= 2048 && elements >= 1 << 22));
}

Partition partition_of(const SortTask &task) {
  constexpr int64_t BLOCKS = 1024, SHORTEST = 2 * PART_GRANULE, LONGEST = 1 << 30;
  int64_t length = task.x.length, parts = divide_up(BLOCKS, layout_count(&task.x.starts));
  int64_t span = std::clamp(divide_up(length, parts * PART_GRANULE) * PART_GRANULE, SHORTEST, LONGEST);
  return {length, span, static_cast<unsigned>(divide_up(length, span))};
}

// The sort of the chosen elements, which lie in row-major order at `chosen`.
SortTask final_sort(const SortTask &task, char *chosen) {
  SortTask sort = task;
  Layout &starts = sort.x.starts;
  starts.data = chosen;
  layout_set_shape(&starts, &task.x.starts.shape);
  for (int axis = 0; axis < starts.shape.rank; axis++) starts.strides[axis] *= task.values.length;
  sort.x.length = task.values.length;
  sort.x.stride = 1;
  return sort;
}

// Where the pieces of the workspace begin. The thresholds come first, and all before `counts` starts as
// zeros.
struct Offsets {
  size_t histograms, counts, chosen, origins, sort;

  explicit Offsets(const SortTask &task) {
    auto aligned = [](size_t bytes) { return divide_up(bytes, 256) * 256; };
    size_t rows = layout_count(&task.x.starts), parts = partition_of(task).parts, k = task.values.length;
    histograms = aligned(rows * sizeof(Threshold));
    counts = histograms + (parts > 1 ? rows * BINS * sizeof(Count) : 0);
    chosen = counts + aligned(rows * parts * Selection<uint32_t>::KINDS * sizeof(int64_t));
    origins = chosen + aligned(rows * k * dtype_size(task.x.starts.dtype));
    sort = origins + aligned(rows * k * sizeof(int64_t));
  }
};

template <class Word>
tycho_status select_and_sort(Queue queue, const SortTask &task, char *workspace) {
  Offsets offsets(task);
  Partition partition = partition_of(task);
  Selection<Word> selection = {Indexer<1>(&task.x.starts),
                               task.x.stride,
                               task.values.length,
                               Order<Word>(task.x.starts.dtype, task.descending),
                               reinterpret_cast<Threshold *>(workspace),
                               reinterpret_cast<Word *>(workspace + offsets.chosen),
                               reinterpret_cast<int64_t *>(workspace + offsets.origins)};
  auto *histograms = reinterpret_cast<Count *>(workspace + offsets.histograms);
  auto *counts = reinterpret_cast<int64_t *>(workspace + offsets.counts);
  auto blocks = static_cast<unsigned>(selection.rows.count * partition.parts);
  TRY(ON_DEVICE(queue.device, "clearing a histogram",
                cudaMemsetAsync(workspace, 0, offsets.counts, static_cast<cudaStream_t>(queue.native))));
  Word settled = 0;
  for (int shift = 8 * sizeof(Word); shift > 0; settled = static_cast<Word>(~uint64_t{0} << shift)) {
    shift = std::max(shift - RADIX_BITS, 0);
    TRY(launch(queue, blocks, THREADS, digit_kernel<Word>, selection, partition, histograms, settled, shift));
  }
  if (partition.parts > 1) {
    TRY(launch(queue, blocks, THREADS, count_kernel<Selection<Word>>, selection, partition, counts,
               static_cast<int64_t *>(nullptr)));
  }
  TRY(launch(queue, blocks, THREADS, compact_kernel<Selection<Word>>, selection, partition,
             static_cast<const int64_t *>(counts)));
  return sort_rows(queue, final_sort(task, workspace + offsets.chosen), selection.origins,
                   workspace + offsets.sort);
}

}  // namespace

size_t cuda_topk_workspace(const SortTask *task) {
  if (is_small_topk(*task)) return small_topk_workspace(*task);
  if (!selects(*task)) return cuda_sort_workspace(task);
  SortTask sort = final_sort(*task, nullptr);
  return Offsets(*task).sort + cuda_sort_workspace(&sort);
}

tycho_status cuda_topk(Queue queue, const SortTask *task, void *workspace, IndexFault *) {
  if (is_small_topk(*task)) return small_topk(queue, *task, workspace);
  if (!selects(*task)) return sort_rows(queue, *task, nullptr, workspace);
  return with_word(dtype_size(task->x.starts.dtype), [&](auto word) {
    return select_and_sort<decltype(word)>(queue, *task, static_cast<char *>(workspace));
  });
}
