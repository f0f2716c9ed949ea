// Constants, ranges and random numbers.
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

template <class Word>
struct FillWord {
  Word word;
  __device__ void operator()(char *const (&at)[1], int64_t) const {
    *reinterpret_cast<Word *>(at[0]) = word;
  }
};

struct FillByPosition {
  FillTask task;
  __device__ void operator()(char *const (&at)[1], int64_t position) const {
    element_store(at[0], task.dst.dtype, fill_value(&task, position));
  }
};

}  // namespace

tycho_status cuda_fill(Queue queue, const FillTask *task, void *workspace, IndexFault *fault) {
  const Layout layouts[] = {task->dst};
  if (task->kind != FILL_CONSTANT) return visit(queue, layouts, 1, FillByPosition{*task});
  int64_t size = dtype_size(task->dst.dtype);
  const uint64_t pattern[] = {task->bits, task->bits};
  return with_lanes(layouts, VECTOR_BYTES / size, [&](const Layout(&part)[1], int64_t lanes) {
    return with_word_or_vector(lanes * size, [&](auto word) {
      memcpy(&word, pattern, sizeof word);
      return visit(queue, part, lanes, FillWord<decltype(word)>{word});
    });
  });
}
