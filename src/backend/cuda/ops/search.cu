// searchsorted: a binary search in each thread. All searches take the same number of steps, so that a warp
// does not diverge.
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/order.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

enum { OUT, VALUES, STARTS };

// `Position` is 32 bits wide where the sorted row's offsets allow it.
template <class Word, class Position>
struct Search {
  Order<Word> order;
  Position length, stride;
  bool right;

  __device__ void operator()(char *const (&at)[3], int64_t) const {
    const Word *sorted = reinterpret_cast<const Word *>(at[STARTS]);
    Word key = order(*reinterpret_cast<const Word *>(at[VALUES]));
    // A row goes before the value as far as its keys are below `bound`.
    Word bound = key + right;
    Position low = 0;
    for (Position left = length; left > 0; left /= 2) {
      Position half = (left + 1) / 2;
      if (order(sorted[(low + half - 1) * stride]) < bound) low += half;
    }
    *reinterpret_cast<int64_t *>(at[OUT]) = right && key == Order<Word>::ALL ? length : low;
  }
};

template <class Word, class Position>
tycho_status search(Queue queue, const SearchTask &task) {
  const Layout layouts[] = {task.out, task.values, task.starts};
  return visit(
      queue, layouts, 1,
      Search<Word, Position>{Order<Word>(task.values.dtype, false), static_cast<Position>(task.length),
                             static_cast<Position>(task.stride), task.right});
}

}  // namespace

tycho_status cuda_searchsorted(Queue queue, const SearchTask *task, void *, IndexFault *) {
  bool fits = task->length * (llabs(task->stride) + 1) < INT32_MAX;
  return with_word(dtype_size(task->values.dtype), [&](auto word) {
    using Word = decltype(word);
    return fits ? search<Word, int32_t>(queue, *task) : search<Word, int64_t>(queue, *task);
  });
}
