// Chooses the reducer for a reduction of fold.h.
#include "backend/cuda/ops/fold.cuh"

tycho_status launch_fold(Queue queue, const ReduceTask &task, void *workspace, const Producer *producer) {
  return with_float(task.x.starts.dtype, [&](auto value) {
    using T = decltype(value);
    switch (family_of(fold_accumulator(task.reduction))) {
      case Family::PLAIN: return reduction::run<Fold<T, Family::PLAIN>>(queue, task, workspace, producer);
      case Family::MOMENTS: return reduction::run<Fold<T, Family::MOMENTS>>(queue, task, workspace, producer);
      default: return reduction::run<Fold<T, Family::SCALED>>(queue, task, workspace, producer);
    }
  });
}
