// Several index arrays into one.
#include "backend/cuda/ops/indexer.cuh"

namespace {

// For up to N indices.
template <int N>
struct Ravel {
  int count;
  int64_t origin, lengths[N], steps[N];
  tycho_dtype dtypes[1 + N];
  RavelSource source;
  IndexFault *fault;

  __device__ void operator()(char *const (&at)[1 + N], int64_t) const {
    int64_t result = origin;
#pragma unroll
    for (int k = 0; k < N; k++) {
      if (k < count) result = ravel_entry(result, at[1 + k], dtypes[1 + k], lengths[k], steps[k], fault);
    }
    ravel_store(at[0], dtypes[0], source, result);
  }
};

template <int N>
tycho_status ravel(Queue queue, const RavelTask &task, IndexFault *fault) {
  Ravel<N> visitor = {task.count, task.origin, {}, {}, {}, task.source, fault};
  Layout layouts[1 + N];
  for (int k = 0; k <= N; k++) {
    layouts[k] = task.layouts[k <= task.count ? k : 0];
    visitor.dtypes[k] = layouts[k].dtype;
  }
  memcpy(visitor.lengths, task.lengths, sizeof visitor.lengths);
  memcpy(visitor.steps, task.steps, sizeof visitor.steps);
  return visit(queue, layouts, 1, visitor);
}

}  // namespace

tycho_status cuda_ravel(Queue queue, const RavelTask *task, void *, IndexFault *fault) {
  return task->count <= 2 ? ravel<2>(queue, *task, fault) : ravel<TYCHO_MAX_RANK>(queue, *task, fault);
}
