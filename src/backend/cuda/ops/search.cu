// searchsorted: a binary search in each thread. All searches take the same number of steps, so that a warp
// does not diverge.
#include <algorithm>

#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/order.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

enum { OUT, VALUES, STARTS };

// Says whether an element of the sorted row goes before a value. `passes_all` overrules it.
template <class Word>
struct KeyBound {
  const Order<Word> &order;
  Word bound;
  bool passes_all;

  __device__ KeyBound(const Order<Word> &keys, Word value, bool right)
      : order(keys), bound(keys(value) + right), passes_all(right && bound == 0) {}

  __device__ bool follows(Word element) const {
    return order(element) < bound;
  }
};

// The same for float32, in one instruction.
struct FloatBound {
  float last;  // the largest element that goes before the value, or NaN if none does
  bool passes_all;

  __device__ FloatBound(const Order<uint32_t> &, uint32_t bits, bool right) {
    float value = __uint_as_float(bits), previous = value == -INFINITY ? NAN : nextafterf(value, -INFINITY);
    last = value != value ? INFINITY : right ? value : previous;
    passes_all = right && value != value;
  }

  __device__ bool follows(uint32_t element) const {
    return __uint_as_float(element) <= last;
  }
};

// How many of the first `length` positions pass a test that holds up to some point.
template <class Position, class Test>
__device__ Position count_passing(Position length, Test passes) {
  Position low = 0;
  for (Position left = length; left > 0; left >>= 1) {
    Position half = (left + 1) >> 1;
    if (passes(low + half - 1)) low += half;
  }
  return low;
}

// `Position` is 32 bits wide where the sorted row's offsets allow it.
template <class Word, class Position, class Bound>
struct Search {
  Order<Word> order;
  Position length, stride;
  bool right;

  __device__ void operator()(char *const (&at)[3], int64_t) const {
    const Word *sorted = reinterpret_cast<const Word *>(at[STARTS]);
    Bound bound(order, *reinterpret_cast<const Word *>(at[VALUES]), right);
    Position low = count_passing(length, [&](Position i) { return bound.follows(sorted[i * stride]); });
    *reinterpret_cast<int64_t *>(at[OUT]) = bound.passes_all ? length : low;
  }
};

template <class Word, class Position, class Bound = KeyBound<Word>>
tycho_status search(Queue queue, const SearchTask &task) {
  const Layout layouts[] = {task.out, task.values, task.starts};
  return visit(
      queue, layouts, 1,
      Search<Word, Position, Bound>{Order<Word>(task.values.dtype, false), static_cast<Position>(task.length),
                                    static_cast<Position>(task.stride), task.right});
}

constexpr int STAGED_THREADS = 512, STAGED_BYTES = 48 << 10;

// The values along the last axis share a sorted row. A block takes a chunk of them.
template <class Word>
struct StagedSearch {
  Indexer<3> lines;
  int64_t out_stride, values_stride, sorted_stride, count;
  unsigned chunk, chunks, length;
  Order<Word> order;
  bool right;
};

// Copies the row's keys to shared memory, which serves scattered reads several times quicker than the cache.
template <class Word>
__global__ void __launch_bounds__(STAGED_THREADS)
    staged_kernel(const __grid_constant__ StagedSearch<Word> search) {
  extern __shared__ uint64_t shared[];
  auto *keys = reinterpret_cast<Word *>(shared);
  char *at[3];
  search.lines.locate(at, blockIdx.x / search.chunks);
#pragma unroll 4
  for (unsigned i = threadIdx.x; i < search.length; i += STAGED_THREADS)
    keys[i] = search.order(reinterpret_cast<const Word *>(at[STARTS])[i * search.sorted_stride]);
  __syncthreads();
  int64_t first = int64_t{blockIdx.x % search.chunks} * search.chunk,
          end = min(first + search.chunk, search.count);
  auto load = [&](int64_t i) {
    return reinterpret_cast<const Word *>(at[VALUES])[min(i, end - 1) * search.values_stride];
  };
  Word next = load(first + threadIdx.x);
  for (int64_t i = first + threadIdx.x; i < end; i += STAGED_THREADS) {
    Word bound = search.order(next) + search.right;
    next = load(i + STAGED_THREADS);  // in flight during the search
    unsigned low = count_passing(search.length, [&](unsigned j) { return keys[j] < bound; });
    reinterpret_cast<int64_t *>(at[OUT])[i * search.out_stride] =
        search.right && bound == 0 ? search.length : low;
  }
}

bool repays_staging(const SearchTask &task) {
  int last = task.out.shape.rank - 1;
  int64_t count = task.out.shape.dims[last];
  return task.starts.strides[last] == 0 && task.length * dtype_size(task.values.dtype) <= STAGED_BYTES &&
         count >= STAGED_THREADS && count >= task.length / 4;
}

template <class Word>
tycho_status search_staged(Queue queue, const SearchTask &task) {
  constexpr int64_t BLOCKS = 512, LONGEST_CHUNK = 16384;
  int last = task.out.shape.rank - 1;
  int64_t count = task.out.shape.dims[last];
  int64_t chunk =
      std::min(divide_up(layout_count(&task.out), BLOCKS * STAGED_THREADS) * STAGED_THREADS, LONGEST_CHUNK);
  Layout lines[] = {task.out, task.values, task.starts};
  for (Layout &layout : lines) layout_remove_axis(&layout, last);
  StagedSearch<Word> search = {Indexer<3>(lines),
                               task.out.strides[last],
                               task.values.strides[last],
                               task.stride,
                               count,
                               static_cast<unsigned>(chunk),
                               static_cast<unsigned>(divide_up(count, chunk)),
                               static_cast<unsigned>(task.length),
                               Order<Word>(task.values.dtype, false),
                               task.right};
  LaunchShape shape = {static_cast<unsigned>(search.lines.count * search.chunks), STAGED_THREADS,
                       static_cast<unsigned>(task.length * sizeof(Word)), LINK_NEVER, false};
  return launch(queue, shape, staged_kernel<Word>, search);
}

}  // namespace

tycho_status cuda_searchsorted(Queue queue, const SearchTask *task, void *, IndexFault *) {
  if (repays_staging(*task)) {
    return with_word(dtype_size(task->values.dtype),
                     [&](auto word) { return search_staged<decltype(word)>(queue, *task); });
  }
  bool fits = task->length * (llabs(task->stride) + 1) < INT32_MAX;
  if (fits && task->values.dtype == TYCHO_FLOAT32) return search<uint32_t, int32_t, FloatBound>(queue, *task);
  return with_word(dtype_size(task->values.dtype), [&](auto word) {
    using Word = decltype(word);
    return fits ? search<Word, int32_t>(queue, *task) : search<Word, int64_t>(queue, *task);
  });
}
