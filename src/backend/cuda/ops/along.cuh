// Visiting the entries of an AlongTask. A thread takes a few entries along the innermost axis, so that they
// share its divisions and their loads are in flight together.
//
// An action has a type `Item` and two members, which get the addresses of an entry and its target:
//
//   Item load(at, target, valid)
//   void store(at, target, valid, item)
#ifndef TYCHO_BACKEND_CUDA_ALONG_CUH
#define TYCHO_BACKEND_CUDA_ALONG_CUH

#include "backend/cuda/ops/indexer.cuh"

// The addresses of an entry. X is the start of its row of `x`. PLACE is no address, but its position in the
// row.
enum { X, INDEX, VALUES, PLACE, ADDRESSES };

using Addresses = char *[ADDRESSES];

// Where the indexed axis goes among the others, so that the written array's smallest stride comes last.
inline int place_of_axis(const AlongTask &task) {
  const Rows &written = task.mode == ALONG_TAKE ? task.values : task.x;
  int axis = written.starts.shape.rank;
  while (axis > 0 && llabs(written.starts.strides[axis - 1]) < llabs(written.stride)) axis--;
  return axis;
}

inline Layout with_axis(const AlongTask &task, Layout starts, int64_t length, int64_t stride) {
  int axis = place_of_axis(task);
  layout_insert_axis(&starts, axis, length);
  starts.strides[axis] = stride;
  return starts;
}

// An atomic on a pointer that might lead to shared memory is a slower instruction, which waits for its
// result.
template <class T>
__device__ T *in_global_memory(T *pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

struct IndexReader {
  tycho_dtype dtype;
  int64_t limit;
  uint64_t wrap;
  IndexFault *fault;

  IndexReader() = default;

  IndexReader(tycho_dtype of_entries, int64_t length, bool wraps, IndexFault *to)
      : dtype(of_entries), limit(length), wrap(wraps ? limit : 0), fault(to) {}

  IndexReader(const AlongTask &task, IndexFault *to)
      : IndexReader(task.index.starts.dtype, task.x.length, task.wraps, to) {}

  __device__ uint64_t operator()(const char *entry) const {
    return wrap_entry(along_entry(entry, dtype), wrap);
  }

  __device__ bool allows(uint64_t target) const {
    return target < static_cast<uint64_t>(limit);
  }

  __device__ void report(uint64_t target) const {
    fault_report(fault, FAULT_OF_INDEX, dtype, target, limit);
  }
};

constexpr int ENTRIES = 4;  // for each thread

// A thread's entries lie `span` apart on the innermost axis, and the threads cover one span of it.
struct Entries {
  Indexer<ADDRESSES> threads;
  int64_t length, span;
  int64_t leaps[ADDRESSES];  // a span, in bytes
  IndexReader index;
};

// Indexer::locate, which also returns the innermost coordinate.
inline __device__ int64_t locate(Addresses &at, const Indexer<ADDRESSES> &threads, int64_t position) {
  int64_t innermost = 0;
  for (int a = 0; a < ADDRESSES; a++) at[a] = threads.origins[a];
#pragma unroll 1
  for (int back = 0; back < threads.rank; back++) {
    const auto &axis = threads.axes[back];
    int64_t rest = threads.count <= INT32_MAX ? axis.divide(position) : position / axis.dim;
    int64_t coordinate = position - rest * axis.dim;
    for (int a = 0; a < ADDRESSES; a++) at[a] += coordinate * axis.steps[a];
    if (back == 0) innermost = coordinate;
    position = rest;
  }
  return innermost;
}

template <class Action>
__global__ void __launch_bounds__(THREADS)
    along_kernel(const __grid_constant__ Entries entries, const __grid_constant__ Action action) {
  const auto &threads = entries.threads;
  for (int64_t thread = int64_t{blockIdx.x} * THREADS + threadIdx.x; thread < threads.count;
       thread += int64_t{gridDim.x} * THREADS) {
    Addresses at[ENTRIES];
    int64_t left = entries.length - locate(at[0], threads, thread);
    // Where the axis ends early, the last entry is loaded again.
    bool present[ENTRIES] = {true};
#pragma unroll
    for (int i = 1; i < ENTRIES; i++) {
      present[i] = i * entries.span < left;
#pragma unroll
      for (int a = 0; a < ADDRESSES; a++) at[i][a] = at[i - 1][a] + (present[i] ? entries.leaps[a] : 0);
    }
    uint64_t targets[ENTRIES];
    typename Action::Item items[ENTRIES];
#pragma unroll
    for (int i = 0; i < ENTRIES; i++) targets[i] = entries.index(at[i][INDEX]);
#pragma unroll
    for (int i = 0; i < ENTRIES; i++)
      items[i] = action.load(at[i], targets[i], entries.index.allows(targets[i]));
    uint64_t highest = 0;
#pragma unroll
    for (int i = 0; i < ENTRIES; i++) {
      if (present[i]) action.store(at[i], targets[i], entries.index.allows(targets[i]), items[i]);
      highest = max(highest, targets[i]);
    }
    if (!entries.index.allows(highest)) entries.index.report(highest);
  }
}

// `rows` takes the place of the starts of `x`.
Entries entries_of(const AlongTask &task, const Layout &rows, IndexFault *fault);

template <class Action>
tycho_status for_each_entry(Queue queue, const Entries &entries, Action action) {
  return launch(queue, grid_size(divide_up(entries.threads.count, THREADS)), THREADS, along_kernel<Action>,
                entries, action);
}

// The elements of `x`, numbered in the order of its memory.
struct Numbering {
  Layout elements[2];  // coalesced: each element, and the start of its row of the values
  Layout starts;       // has no data: an offset is the number of the row's first element
  int64_t stride;      // between the numbers of a row's elements

  explicit Numbering(const AlongTask &task)
      : elements{with_axis(task, task.x.starts, task.x.length, task.x.stride),
                 with_axis(task, task.values.starts, task.x.length, 0)},
        starts{nullptr, TYCHO_UINT8} {
    layout_set_shape(&starts, &elements->shape);
    stride = starts.strides[place_of_axis(task)];
    layout_remove_axis(&starts, place_of_axis(task));
    layouts_coalesce(elements, 2);
  }
};

// Lets the last duplicate win without atomics in global memory: see along_buckets.cu.
bool suits_buckets(const AlongTask &task);
size_t scatter_buckets_bytes(const AlongTask &task);
tycho_status scatter_through_buckets(Queue queue, const AlongTask &task, void *workspace, IndexFault *fault);
bool ravel_suits_buckets(const RavelTask &task);
size_t ravel_buckets_bytes(const RavelTask &task);
tycho_status ravel_through_buckets(Queue queue, const RavelTask &task, void *workspace, IndexFault *fault);

// Scatters through a table in the workspace, for what no atomic instruction does: see along_table.cu.
size_t scatter_table_bytes(const AlongTask &task);
tycho_status scatter_through_table(Queue queue, const AlongTask &task, void *workspace, IndexFault *fault);

#endif
