// Chooses the reducer of a task.
#include "backend/cuda/ops/reducers.cuh"

using reduction::run;

namespace {

template <template <class> class Reducer>
tycho_status run_on_words(Queue queue, const ReduceTask &task, void *workspace, const Producer *producer) {
  return with_word(dtype_size(task.x.starts.dtype),
                   [&](auto word) { return run<Reducer<decltype(word)>>(queue, task, workspace, producer); });
}

}  // namespace

size_t cuda_reduce_workspace(const ReduceTask *task) {
  unsigned parts = reduction::plan_for(*task).parts();
  return parts > 1 ? static_cast<size_t>(layout_count(&task->x.starts)) * parts * reduction::LARGEST_STATE
                   : 0;
}

tycho_status cuda_reduce_from(Queue queue, const ReduceTask *task, void *workspace,
                              const Producer *producer) {
  tycho_dtype dtype = task->x.starts.dtype;
  Reduction kind = task->reduction;
  bool is_float = dtype_is_float(dtype);
  if (reduction_chooses(kind)) return run_on_words<Extreme>(queue, *task, workspace, producer);
  if (!is_float && kind == REDUCE_PROD)
    return run_on_words<IntegerProduct>(queue, *task, workspace, producer);
  if (!is_float || reduction_counts(kind)) return run_on_words<IntegerSum>(queue, *task, workspace, producer);
  if (!reduction_adds(kind)) return launch_fold(queue, *task, workspace, producer);
  if (dtype == TYCHO_FLOAT8_E4M3) return run<FloatSum<Float8<4>, float>>(queue, *task, workspace, producer);
  if (dtype == TYCHO_FLOAT8_E5M2) return run<FloatSum<Float8<5>, float>>(queue, *task, workspace, producer);
  return with_float(
      dtype, [&](auto value) { return run<FloatSum<decltype(value)>>(queue, *task, workspace, producer); });
}

tycho_status cuda_reduce(Queue queue, const ReduceTask *task, void *workspace, IndexFault *) {
  return cuda_reduce_from(queue, task, workspace, nullptr);
}
