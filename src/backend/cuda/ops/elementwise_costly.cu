// The costly elementwise operations, on flat arrays of float32 or a half type.
#include "backend/cuda/ops/elementwise_typed.cuh"

namespace {

template <tycho_dtype DTYPE>
tycho_status compute_as(Queue queue, const ElementwiseTask &task) {
  switch (form_of(elementwise_traits(task.operation))) {
    case Form::UNARY:
      return compute_flat<TypedOperation<DTYPE, Form::UNARY, COST_COSTLY>>(queue, task, compute_any_costly);
    case Form::BINARY:
      return compute_flat<TypedOperation<DTYPE, Form::BINARY, COST_COSTLY>>(queue, task, compute_any_costly);
    default: return compute_any_costly(queue, task);
  }
}

}  // namespace

tycho_status compute_costly(Queue queue, const ElementwiseTask &task) {
  switch (task.mixed ? TYCHO_DTYPE_NONE : task.dtype) {
    case TYCHO_FLOAT32: return compute_as<TYCHO_FLOAT32>(queue, task);
    case TYCHO_FLOAT16: return compute_as<TYCHO_FLOAT16>(queue, task);
    case TYCHO_BFLOAT16: return compute_as<TYCHO_BFLOAT16>(queue, task);
    default: return compute_any_costly(queue, task);
  }
}
