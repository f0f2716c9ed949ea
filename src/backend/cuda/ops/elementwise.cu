// Choosing an elementwise kernel, and the kernels of the cheap operations for the common dtypes.
#include "backend/cuda/ops/elementwise_typed.cuh"
#include "backend/cuda/ops/strided.cuh"

namespace {

// The second position keeps bytes in flight during the index arithmetic.
constexpr int STRIDED_DEPTH = 2;

template <class Op>
__global__ void __launch_bounds__(THREADS)
    strided_kernel(const __grid_constant__ StridedArrays<Op::SLOTS> arrays, const Op op) {
  Source sources[Op::SLOTS];
  for (int slot = 0; slot < Op::SLOTS; slot++)
    sources[slot] = !arrays.indexer.origins[slot] ? Source::NUMBER
                    : arrays.repeats(slot)        ? Source::ELEMENT
                                                  : Source::VECTOR;
  char *at[Op::SLOTS][STRIDED_DEPTH];
  int present = arrays.locate(at);
  Piece<Op, Op::LANES> pieces[STRIDED_DEPTH];
#pragma unroll
  for (int i = 0; i < STRIDED_DEPTH; i++) {
    if (i < present) pieces[i].load({at[0][i], at[1][i], at[2][i]}, sources);
  }
#pragma unroll
  for (int i = 0; i < STRIDED_DEPTH; i++) {
    if (i < present) pieces[i].finish(op, sources);
  }
}

// Adding a bias and scaling rows are common enough for a kernel with whole vectors of the half types.
template <class Op>
tycho_status compute_by_rows(Queue queue, const ElementwiseTask &task) {
  Layout layouts[ELEMENTWISE_SLOTS];
  elementwise_layouts(layouts, &task);
  if (task.count > INT32_MAX || layouts->shape.dims[layouts->shape.rank - 1] % Op::LANES ||
      !allow_vectors(layouts, Op::LANES))
    return compute_any_cheap(queue, task);
  StridedArrays<Op::SLOTS> arrays(layouts, Op::LANES);
  return launch(queue, arrays.blocks(STRIDED_DEPTH), THREADS, strided_kernel<Op>, arrays, Op(task));
}

template <tycho_dtype DTYPE, Form FORM>
tycho_status compute_form(Queue queue, const ElementwiseTask &task) {
  using Op = TypedOperation<DTYPE, FORM, COST_CHEAP>;
  if constexpr (FORM == Form::BINARY && dtype_working(DTYPE) == TYCHO_FLOAT32) {
    return compute_flat<Op>(queue, task, compute_by_rows<Op>);
  } else {
    return compute_flat<Op>(queue, task, compute_any_cheap);
  }
}

template <tycho_dtype DTYPE>
tycho_status compute_as(Queue queue, const ElementwiseTask &task, Form form) {
  switch (form) {
    case Form::UNARY: return compute_form<DTYPE, Form::UNARY>(queue, task);
    case Form::BINARY: return compute_form<DTYPE, Form::BINARY>(queue, task);
    case Form::TERNARY: return compute_form<DTYPE, Form::TERNARY>(queue, task);
    case Form::CHOICE: return compute_form<DTYPE, Form::CHOICE>(queue, task);
    case Form::TEST: return compute_form<DTYPE, Form::TEST>(queue, task);
    default: return compute_form<DTYPE, Form::COMPARISON>(queue, task);
  }
}

}  // namespace

tycho_status cuda_elementwise(Queue queue, const ElementwiseTask *task, void *workspace, IndexFault *fault) {
  ElementwiseTraits traits = elementwise_traits(task->operation);
  if (traits.cost == COST_COSTLY) return compute_costly(queue, *task);
  Form form = form_of(traits);
  switch (task->mixed ? TYCHO_DTYPE_NONE : task->dtype) {
    case TYCHO_FLOAT64: return compute_as<TYCHO_FLOAT64>(queue, *task, form);
    case TYCHO_FLOAT32: return compute_as<TYCHO_FLOAT32>(queue, *task, form);
    case TYCHO_FLOAT16: return compute_as<TYCHO_FLOAT16>(queue, *task, form);
    case TYCHO_BFLOAT16: return compute_as<TYCHO_BFLOAT16>(queue, *task, form);
    case TYCHO_INT8: return compute_as<TYCHO_INT8>(queue, *task, form);
    case TYCHO_INT16: return compute_as<TYCHO_INT16>(queue, *task, form);
    case TYCHO_INT32: return compute_as<TYCHO_INT32>(queue, *task, form);
    case TYCHO_INT64: return compute_as<TYCHO_INT64>(queue, *task, form);
    case TYCHO_UINT8: return compute_as<TYCHO_UINT8>(queue, *task, form);
    case TYCHO_BOOL: return compute_as<TYCHO_BOOL>(queue, *task, form);
    default: return compute_any_cheap(queue, *task);
  }
}
