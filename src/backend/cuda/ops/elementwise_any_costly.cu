// The costly elementwise operations, on any dtypes and layouts.
#include "backend/cuda/ops/elementwise_any.cuh"

#define CHECK_ARITY(constant, name, arity, rule, summary, cost, ...) \
  static_assert(COST_##cost == COST_CHEAP || (arity) <= 2,           \
                "there is no kernel for a costly function of three operands");
FOR_EACH_ELEMENTWISE(CHECK_ARITY)

tycho_status compute_any_costly(Queue queue, const ElementwiseTask &task) {
  return compute_any<2, COST_COSTLY>(queue, task);
}
