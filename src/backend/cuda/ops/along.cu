// take_along_axis, put_along_axis and scatter_add, where one launch does the job.
#include "backend/cuda/ops/along.cuh"

#include <algorithm>

#include "backend/cuda/floats.cuh"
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

// Additions that return nothing. In a kernel with a fence, as for a fault, atomicAdd waits for the old value.
__device__ void add_to(float *element, float item) {
  asm volatile("red.global.add.f32 [%0], %1;" ::"l"(__cvta_generic_to_global(element)), "f"(item) : "memory");
}

__device__ void add_to(double *element, double item) {
  asm volatile("red.global.add.f64 [%0], %1;" ::"l"(__cvta_generic_to_global(element)), "d"(item) : "memory");
}

__device__ void add_to(unsigned *element, unsigned item) {
  asm volatile("red.global.add.u32 [%0], %1;" ::"l"(__cvta_generic_to_global(element)), "r"(item) : "memory");
}

__device__ void add_to(unsigned long long *element, unsigned long long item) {
  asm volatile("red.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(element)), "l"(item) : "memory");
}

template <class T>
struct Add : Scatter<T> {
  using Scatter<T>::Scatter;

  __device__ void store(const Addresses &at, uint64_t target, bool valid, T item) const {
    if (valid) add_to(this->element(at, target), item);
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

struct RowScatter {
  Indexer<3> rows;
  int64_t x_stride, values_stride, index_step;
  unsigned count;  // of the entries in a row
  IndexReader index;
};

// The two ways of combining a row's entries in a slot for each element. A slot of zeros changes nothing.

template <class Word>
struct LastWins {
  using Element = Word;
  using Slot = unsigned;  // an entry's position + 1

  static __device__ Slot load(const Word *, unsigned position, int64_t) {
    return position + 1;
  }

  static __device__ void enter(Slot *slot, Slot own) {
    atomicMax(slot, own);
  }

  static __device__ Word result(Slot slot, const Word *, const Word *values, int64_t stride) {
    return values[(max(slot, 1U) - 1) * stride];
  }
};

template <class Float>
struct FloatSum {
  using Element = Float;
  using Slot = float;

  static __device__ Slot load(const Float *values, unsigned position, int64_t stride) {
    return static_cast<float>(values[position * stride]);
  }

  static __device__ void enter(Slot *slot, Slot own) {
    atomicAdd(slot, own);
  }

  static __device__ Float result(Slot slot, const Float *element, const Float *, int64_t) {
    return from_float<Float>(static_cast<float>(*element) + slot);
  }
};

constexpr int MOST_ROW_THREADS = 512;

// A block takes a row, and combines its entries in shared memory. So the stores are coalesced too.
template <class Rule>
__global__ void __launch_bounds__(MOST_ROW_THREADS) rows_kernel(const __grid_constant__ RowScatter scatter) {
  using Element = typename Rule::Element;
  using Slot = typename Rule::Slot;
  extern __shared__ unsigned shared[];
  auto *slots = reinterpret_cast<Slot *>(shared);
  const IndexReader &index = scatter.index;
  unsigned length = index.limit;
  for (int64_t row = blockIdx.x; row < scatter.rows.count; row += gridDim.x) {
    char *at[3];
    scatter.rows.locate(at, row);
    auto *x = reinterpret_cast<Element *>(at[X]);
    const auto *values = reinterpret_cast<const Element *>(at[VALUES]);
    for (unsigned i = threadIdx.x; i < length; i += blockDim.x) slots[i] = 0;
    __syncthreads();
    for (unsigned first = threadIdx.x; first < scatter.count; first += ENTRIES * blockDim.x) {
      uint64_t targets[ENTRIES], highest = 0;
      Slot own[ENTRIES];
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) {
        unsigned position = min(first + i * blockDim.x, scatter.count - 1);
        targets[i] = index(at[INDEX] + position * scatter.index_step);
        own[i] = Rule::load(values, position, scatter.values_stride);
      }
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) {
        if (first + i * blockDim.x < scatter.count && index.allows(targets[i]))
          Rule::enter(&slots[targets[i]], own[i]);
        highest = max(highest, targets[i]);
      }
      if (!index.allows(highest)) index.report(highest);
    }
    __syncthreads();
    for (unsigned first = threadIdx.x; first < length; first += ENTRIES * blockDim.x) {
      Slot found[ENTRIES];
      Element results[ENTRIES];
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) {
        unsigned position = first + i * blockDim.x;
        found[i] = position < length ? slots[position] : 0;
        const Element *element = &x[(position < length ? position : first) * scatter.x_stride];
        results[i] = Rule::result(found[i], element, values, scatter.values_stride);
      }
#pragma unroll
      for (int i = 0; i < ENTRIES; i++) {
        if (found[i] != 0) x[(first + i * blockDim.x) * scatter.x_stride] = results[i];
      }
    }
  }
}

tycho_status scatter_rows(Queue queue, const AlongTask &task, IndexFault *fault) {
  const Layout layouts[] = {task.x.starts, task.index.starts, task.values.starts};
  tycho_dtype dtype = task.index.starts.dtype;
  RowScatter scatter = {Indexer<3>(layouts),
                        task.x.stride,
                        task.values.stride,
                        task.index.stride * dtype_size(dtype),
                        static_cast<unsigned>(task.index.length),
                        {task, fault}};
  int64_t warps = divide_up(std::max(task.x.length, task.index.length), ENTRIES * 32);
  LaunchShape shape = {grid_size(scatter.rows.count),
                       static_cast<unsigned>(std::min<int64_t>(32 * warps, MOST_ROW_THREADS)),
                       static_cast<unsigned>(task.x.length * sizeof(unsigned)), LINK_NEVER, false};
  if (task.mode == ALONG_ADD) {
    if (task.x.starts.dtype == TYCHO_FLOAT32)
      return launch(queue, shape, rows_kernel<FloatSum<float>>, scatter);
    return with_half(task.x.starts.dtype, [&](auto half) {
      return launch(queue, shape, rows_kernel<FloatSum<decltype(half)>>, scatter);
    });
  }
  return with_word(dtype_size(task.x.starts.dtype), [&](auto word) {
    return launch(queue, shape, rows_kernel<LastWins<decltype(word)>>, scatter);
  });
}

// Whether rows_kernel suits: a row fits shared memory, most of it is written, and it is not strided.
bool goes_by_rows(const AlongTask &task) {
  int64_t length = task.x.length, count = task.index.length, rows = layout_count(&task.x.starts);
  bool innermost = place_of_axis(task) == task.x.starts.shape.rank || rows * count <= 1 << 16;
  // For float32 the rival is one atomic for each entry, which loses only to many dense rows.
  tycho_dtype dtype = task.x.starts.dtype;
  bool is_dense = rows >= 128 && length >= 256 && length <= 2 * count && count <= 8 * length;
  bool sums = task.mode == ALONG_ADD && task.values.starts.data &&
              (is_half(dtype) || (dtype == TYCHO_FLOAT32 && is_dense));
  return (task.may_collide || sums) && innermost && length <= 16384 && count > 16 && count <= 16384 &&
         length <= 32 * count;
}

bool needs_table(const AlongTask &task) {
  if (task.mode == ALONG_ADD) return dtype_size(task.x.starts.dtype) < 4 && !goes_by_rows(task);
  return task.mode == ALONG_PUT && task.may_collide && task.index.length > 64 && !goes_by_rows(task);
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
  Entries entries = {Indexer<ADDRESSES>(layouts), length, span, {}, {task, fault}};
  for (int a = 0; a < ADDRESSES; a++) entries.leaps[a] = span * entries.threads.axes[0].steps[a];
  return entries;
}

size_t cuda_along_workspace(const AlongTask *task) {
  if (!needs_table(*task)) return 0;
  return suits_buckets(*task) ? scatter_buckets_bytes(*task) : scatter_table_bytes(*task);
}

tycho_status cuda_along(Queue queue, const AlongTask *task, void *workspace, IndexFault *fault) {
  if (needs_table(*task))
    return (suits_buckets(*task) ? scatter_through_buckets : scatter_through_table)(queue, *task, workspace,
                                                                                    fault);
  if (goes_by_rows(*task)) return scatter_rows(queue, *task, fault);
  Entries entries = entries_of(*task, task->x.starts, fault);
  if (task->mode == ALONG_ADD) return add(queue, *task, entries);
  return with_word(dtype_size(task->x.starts.dtype), [&](auto word) {
    using Word = decltype(word);
    if (task->mode == ALONG_TAKE) return for_each_entry(queue, entries, Take<Word>{task->x.stride});
    return for_each_entry(queue, entries, Put<Word>(*task));
  });
}
