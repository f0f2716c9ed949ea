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

// Long rows that allow no vectors. A warp takes a run of one row, so a thread divides once for all its
// elements.
constexpr int WARP_WIDTH = 32, RUN_DEPTH = 8, RUN = WARP_WIDTH * RUN_DEPTH;

// The last axis of `runs` steps from one run of a row to the next.
template <class Op>
__global__ void __launch_bounds__(THREADS)
    runs_kernel(const __grid_constant__ Indexer<Op::SLOTS> runs, uint32_t length, const Op op) {
  using T = Stored<Op::DTYPE>;
  uint32_t run = blockIdx.x * (THREADS / WARP_WIDTH) + threadIdx.x / WARP_WIDTH,
           lane = threadIdx.x % WARP_WIDTH;
  if (run >= runs.count) return;
  char *at[Op::SLOTS];
  runs.locate_near(at, run);
  uint32_t left = length - runs.axes[0].peel(run) * RUN;
  auto element = [&](int slot, int i) {
    int64_t leap = runs.axes[0].steps[slot] / RUN_DEPTH;
    return reinterpret_cast<T *>(at[slot] + lane * (leap / WARP_WIDTH) + i * leap);
  };
  T loaded[Op::ARITY][RUN_DEPTH] = {};
#pragma unroll
  for (int k = 0; k < Op::ARITY; k++) {
#pragma unroll
    for (int i = 0; i < RUN_DEPTH; i++) {
      if (runs.origins[1 + k] && lane + i * WARP_WIDTH < left) loaded[k][i] = *element(1 + k, i);
    }
  }
  typename Op::Value operands[ELEMENTWISE_MAX_ARITY][RUN_DEPTH] = {}, results[RUN_DEPTH];
  for (int k = 0; k < Op::ARITY; k++) {
    for (int i = 0; i < RUN_DEPTH; i++)
      operands[k][i] = runs.origins[1 + k] ? widened<Op::DTYPE>(loaded[k][i]) : op.numbers[k];
  }
  evaluate<Op>(op.code, results, operands);
#pragma unroll
  for (int i = 0; i < RUN_DEPTH; i++) {
    if (lane + i * WARP_WIDTH < left) *element(0, i) = narrowed<Op::DTYPE>(results[i]);
  }
}

template <class Op>
tycho_status compute_by_runs(Queue queue, const ElementwiseTask &task, Layout (&layouts)[ELEMENTWISE_SLOTS]) {
  int last = layouts->shape.rank - 1;
  auto length = static_cast<uint32_t>(layouts->shape.dims[last]);
  layouts->shape.dims[last] = divide_up(length, RUN) * RUN;
  Indexer<Op::SLOTS> runs(layouts, RUN);
  return launch(queue, static_cast<unsigned>(divide_up(runs.count, THREADS / WARP_WIDTH)), THREADS,
                runs_kernel<Op>, runs, length, Op(task));
}

// Adding a bias and scaling rows are common enough for a kernel with whole vectors of the half types.
template <class Op>
tycho_status compute_by_rows(Queue queue, const ElementwiseTask &task) {
  Layout layouts[ELEMENTWISE_SLOTS];
  elementwise_layouts(layouts, &task);
  if (task.count > INT32_MAX) return compute_any_cheap(queue, task);
  int64_t length = layouts->shape.dims[layouts->shape.rank - 1];
  bool has_vectors = allow_vectors(layouts, Op::LANES);
  if (!has_vectors && length >= 2 * RUN) return compute_by_runs<Op>(queue, task, layouts);
  if (!has_vectors || length % Op::LANES) return compute_any_cheap(queue, task);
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
