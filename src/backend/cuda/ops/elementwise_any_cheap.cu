// The cheap elementwise operations, on any dtypes and layouts.
#include "backend/cuda/ops/elementwise_any.cuh"

tycho_status compute_any_cheap(Queue queue, const ElementwiseTask &task) {
  if (elementwise_traits(task.operation).arity == 3) return compute_any<3, COST_CHEAP>(queue, task);
  return compute_any<2, COST_CHEAP>(queue, task);
}
