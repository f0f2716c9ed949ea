// searchsorted: a binary search in each thread. All searches take the same number of steps, so that a warp
// does not diverge.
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

// `Position` is 32 bits wide where the sorted row's offsets allow it.
template <class Word, class Position, class Bound>
struct Search {
  Order<Word> order;
  Position length, stride;
  bool right;

  __device__ void operator()(char *const (&at)[3], int64_t) const {
    const Word *sorted = reinterpret_cast<const Word *>(at[STARTS]);
    Bound bound(order, *reinterpret_cast<const Word *>(at[VALUES]), right);
    Position low = 0;
    for (Position left = length; left > 0; left >>= 1) {
      Position half = (left + 1) >> 1;
      if (bound.follows(sorted[(low + half - 1) * stride])) low += half;
    }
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

}  // namespace

tycho_status cuda_searchsorted(Queue queue, const SearchTask *task, void *, IndexFault *) {
  bool fits = task->length * (llabs(task->stride) + 1) < INT32_MAX;
  if (fits && task->values.dtype == TYCHO_FLOAT32) return search<uint32_t, int32_t, FloatBound>(queue, *task);
  return with_word(dtype_size(task->values.dtype), [&](auto word) {
    using Word = decltype(word);
    return fits ? search<Word, int32_t>(queue, *task) : search<Word, int64_t>(queue, *task);
  });
}
