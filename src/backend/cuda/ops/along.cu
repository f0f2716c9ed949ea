// take_along_axis, put_along_axis and scatter_add, where one launch does the job.
#include "backend/cuda/ops/along.cuh"

#include <algorithm>

#include "backend/cuda/vectors.cuh"

namespace {

template <class Word>
struct Take {
  using Item = Word;
  int64_t stride;

  __device__ Word load(const Addresses &at, uint64_t target, bool valid) const {
    return valid ? reinterpret_cast<const Word *>(at[X])[static_cast<int64_t>(target) * stride] : 0;
  }

  __device__ void store(const Addresses &at, uint64_t, bool, Word item) const {
    *reinterpret_cast<Word *>(at[VALUES]) = item;
  }
};

template <class T>
struct Scatter {
  using Item = T;
  int64_t stride;
  bool is_constant;
  T constant;

  explicit Scatter(const AlongTask &task) : stride(task.x.stride), is_constant(!task.values.starts.data) {
    memcpy(&constant, &task.constant, sizeof constant);
  }

  __device__ T load(const Addresses &at, uint64_t, bool) const {
    return is_constant ? constant : *reinterpret_cast<const T *>(at[VALUES]);
  }

  __device__ T *element(const Addresses &at, uint64_t target) const {
    return reinterpret_cast<T *>(at[X]) + static_cast<int64_t>(target) * stride;
  }
};

template <class T>
struct Add : Scatter<T> {
  using Scatter<T>::Scatter;

  __device__ void store(const Addresses &at, uint64_t target, bool valid, T item) const {
    if (valid) atomicAdd(this->element(at, target), item);
  }
};

// Where targets may collide, the rows of the index are short, and an entry looks at all the later ones.
template <class Word>
struct Put : Scatter<Word> {
  tycho_dtype index_dtype;
  int64_t index_step;
  int rivals;  // the length of a row of the index, or 0

  explicit Put(const AlongTask &task)
      : Scatter<Word>(task),
        index_dtype(task.index.starts.dtype),
        index_step(task.index.stride * dtype_size(index_dtype)),
        rivals(task.may_collide ? task.index.length : 0) {}

  __device__ void store(const Addresses &at, uint64_t target, bool valid, Word item) const {
    int later = rivals ? rivals - 1 - static_cast<int>(reinterpret_cast<intptr_t>(at[PLACE])) : 0;
#pragma unroll 2
    for (int i = 1; i <= later; i++) valid &= along_entry(at[INDEX] + i * index_step, index_dtype) != target;
    if (valid) *this->element(at, target) = item;
  }
};

struct PutRows {
  Indexer<3> rows;
  int64_t x_stride, values_stride, index_step;
  unsigned count;  // of the entries in a row
  IndexReader index;
};

constexpr int MOST_ROW_THREADS = 512;

// A block takes a row, and finds the last entry for each of its elements in shared memory. So the stores are
// coalesced too.
template <class Word>
__global__ void __launch_bounds__(MOST_ROW_THREADS) put_rows_kernel(const __grid_constant__ PutRows put) {
  extern __shared__ unsigned winners[];  // an entry's position + 1
  unsigned length = put.index.limit;
  for (int64_t row = blockIdx.x; row < put.rows.count; row += gridDim.x) {
    char *at[3];
    put.rows.locate(at, row);
    for (unsigned i = threadIdx.x; i < length; i += blockDim.x) winners[i] = 0;
    __syncthreads();
    for (unsigned first = threadIdx.x; first < put.count; first += ENTRIES * blockDim.x) {
      uint64_t targets[ENTRIES], highest = 0;
      auto entry = [&](int i) { return min(first + i * blockDim.x, put.count - 1); };
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) targets[i] = put.index(at[INDEX] + entry(i) * put.index_step);
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) {
        if (put.index.allows(targets[i])) atomicMax(&winners[targets[i]], entry(i) + 1);
        highest = max(highest, targets[i]);
      }
      if (!put.index.allows(highest)) put.index.report(highest);
    }
    __syncthreads();
    for (unsigned first = threadIdx.x; first < length; first += ENTRIES * blockDim.x) {
      unsigned found[ENTRIES];
      Word words[ENTRIES];
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) {
        found[i] = first + i * blockDim.x < length ? winners[first + i * blockDim.x] : 0;
        words[i] = reinterpret_cast<const Word *>(at[VALUES])[(max(found[i], 1U) - 1) * put.values_stride];
      }
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) {
        if (found[i]) reinterpret_cast<Word *>(at[X])[(first + i * blockDim.x) * put.x_stride] = words[i];
      }
    }
  }
}

tycho_status put_rows(Queue queue, const AlongTask &task, IndexFault *fault) {
  const Layout layouts[] = {task.x.starts, task.index.starts, task.values.starts};
  tycho_dtype dtype = task.index.starts.dtype;
  PutRows put = {Indexer<3>(layouts),
                 task.x.stride,
                 task.values.stride,
                 task.index.stride * dtype_size(dtype),
                 static_cast<unsigned>(task.index.length),
                 {dtype, task.x.length, fault}};
  int64_t warps = divide_up(std::max(task.x.length, task.index.length), ENTRIES * 32);
  LaunchShape shape = {grid_size(put.rows.count),
                       static_cast<unsigned>(std::min<int64_t>(32 * warps, MOST_ROW_THREADS)),
                       static_cast<unsigned>(task.x.length * sizeof(unsigned)), LINK_NEVER, false};
  return with_word(dtype_size(task.x.starts.dtype),
                   [&](auto word) { return launch(queue, shape, put_rows_kernel<decltype(word)>, put); });
}

// Whether put_rows_kernel suits: a row fits shared memory, most of it is written, and it is not strided.
bool puts_by_rows(const AlongTask &task) {
  int64_t length = task.x.length, count = task.index.length, rows = layout_count(&task.x.starts);
  bool innermost = place_of_axis(task) == task.x.starts.shape.rank || rows * count <= 1 << 16;
  return task.may_collide && innermost && length <= 16384 && count > 16 && count <= 16384 &&
         length <= 32 * count;
}

bool needs_table(const AlongTask &task) {
  if (task.mode == ALONG_ADD) return dtype_size(task.x.starts.dtype) < 4;
  return task.mode == ALONG_PUT && task.may_collide && task.index.length > 64 && !puts_by_rows(task);
}

tycho_status add(Queue queue, const AlongTask &task, const Entries &entries) {
  tycho_dtype dtype = task.x.starts.dtype;
  if (dtype == TYCHO_FLOAT32) return for_each_entry(queue, entries, Add<float>(task));
  if (dtype == TYCHO_FLOAT64) return for_each_entry(queue, entries, Add<double>(task));
  if (dtype_size(dtype) == 4) return for_each_entry(queue, entries, Add<unsigned>(task));
  return for_each_entry(queue, entries, Add<unsigned long long>(task));
}

}  // namespace

Entries entries_of(const AlongTask &task, const Layout &rows, IndexFault *fault) {
  constexpr int64_t WARP_WIDTH = 32, FILLS_THE_GPU = 1 << 17;
  int64_t count = task.index.length;
  Layout layouts[ADDRESSES] = {with_axis(task, rows, count, 0),
                               with_axis(task, task.index.starts, count, task.index.stride),
                               with_axis(task, task.values.starts, count, task.values.stride),
                               with_axis(task, {nullptr, TYCHO_UINT8, rows.shape, {}}, count, 1)};
  layouts_coalesce(layouts, ADDRESSES);
  int last = layouts->shape.rank - 1;
  int64_t length = layouts->shape.dims[last], span = length;
  if (length > WARP_WIDTH && layout_count(layouts) > FILLS_THE_GPU)
    span = divide_up(length, ENTRIES * WARP_WIDTH) * WARP_WIDTH;
  for (Layout &layout : layouts) layout.shape.dims[last] = span;
  Entries entries = {
      Indexer<ADDRESSES>(layouts), length, span, {}, {task.index.starts.dtype, task.x.length, fault}};
  for (int a = 0; a < ADDRESSES; a++) entries.leaps[a] = span * entries.threads.axes[0].steps[a];
  return entries;
}

size_t cuda_along_workspace(const AlongTask *task) {
  return needs_table(*task) ? scatter_table_bytes(*task) : 0;
}

tycho_status cuda_along(Queue queue, const AlongTask *task, void *workspace, IndexFault *fault) {
  if (needs_table(*task)) return scatter_through_table(queue, *task, workspace, fault);
  if (puts_by_rows(*task)) return put_rows(queue, *task, fault);
  Entries entries = entries_of(*task, task->x.starts, fault);
  if (task->mode == ALONG_ADD) return add(queue, *task, entries);
  return with_word(dtype_size(task->x.starts.dtype), [&](auto word) {
    using Word = decltype(word);
    if (task->mode == ALONG_TAKE) return for_each_entry(queue, entries, Take<Word>{task->x.stride});
    return for_each_entry(queue, entries, Put<Word>(*task));
  });
}
