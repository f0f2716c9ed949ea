// linear_indexed: a linear layer whose weights an index picks.
#include "ops/gemm/linear_indexed.h"

#include <inttypes.h>

#include "ops/copy/fill.h"
#include "ops/transformer/operands.h"
#include "tycho/gemm.h"

tycho_status indexed_check_stack(const tycho_shape *weights) {
  if (weights->rank == 3) return TYCHO_OK;
  return FAIL(ARGUMENT, "the weights must have the shape {experts, n, k}, got %s", shape_text(weights).text);
}

static tycho_status check_shapes(const tycho_shape *x, const tycho_shape *weights, const tycho_shape *index) {
  TRY(indexed_check_stack(weights));
  if (index->rank == TYCHO_MAX_RANK)
    return FAIL(ARGUMENT, "the index may have %d axes at most, got %d", TYCHO_MAX_RANK - 1, index->rank);
  tycho_shape rows = leading_shape(x, 1), shared = leading_shape(index, 1);
  if (!shape_equal(&rows, &shared) && !shape_equal(&rows, index)) {
    return FAIL(ARGUMENT,
                "for an index {..., top}, the array must be {..., k} or {..., top, k}, got %s and %s",
                shape_text(index).text, shape_text(x).text);
  }
  if (x->dims[x->rank - 1] != weights->dims[2]) {
    return FAIL(ARGUMENT, "the array and the weights must have the same last axis, got %s and %s",
                shape_text(x).text, shape_text(weights).text);
  }
  int64_t sizes[] = {shape_count(index), weights->dims[0], weights->dims[1], weights->dims[2]};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    if (sizes[i] > INT32_MAX) {
      return FAIL(UNSUPPORTED,
                  "the index's size and each axis of the weights must be under 2^31, got %" PRId64, sizes[i]);
    }
  }
  if (weights->dims[0] > 0 || shape_count(index) == 0) return TYCHO_OK;
  return FAIL(ARGUMENT, "in the index, every index is out of range for an axis of length 0");
}

// Brings `x` to {rows, top, k}, without a copy for each choice that shares a row.
static tycho_status fit_rows(Op *op, View *x, const tycho_shape *index) {
  tycho_shape pairs = folded_shape(index, 1), *given = &x->layout.shape;
  bool is_shared = given->rank == index->rank;
  tycho_shape shape = {3, {pairs.dims[0], is_shared ? 1 : pairs.dims[1], given->dims[given->rank - 1]}};
  TRY(op_fit_input(op, x, &shape));
  // Unaligned rows get another kernel, and so other bits.
  int64_t steps = (x->layout.strides[0] | x->layout.strides[1]) * dtype_size(x->layout.dtype);
  if (op->stream->batch_invariant && ((intptr_t)x->layout.data | steps) % GEMM_VECTOR_ALIGNMENT)
    TRY(pack(op, x, x->layout.dtype));
  shape.dims[1] = pairs.dims[1];
  layout_broadcast(&x->layout, &shape);
  return TYCHO_OK;
}

tycho_status indexed_gather(Op *op, IndexedOperands *operands, bool *has_product,
                            const linear_indexed_arguments *arguments, const tycho_shape *stack) {
  View x = arguments->x->view, index = arguments->index->view, scales = view_or_nothing(arguments->scales),
       out;
  const tycho_shape choices = index.layout.shape;
  TRY(check_shapes(&x.layout.shape, stack, &choices));
  if (arguments->scales && !shape_equal(&scales.layout.shape, &choices)) {
    return FAIL(ARGUMENT, "scales must have the shape of the index, %s, got %s", shape_text(&choices).text,
                shape_text(&scales.layout.shape).text);
  }
  tycho_shape shape = leading_shape(&choices, arguments->scales ? 1 : 0);
  shape.dims[shape.rank++] = stack->dims[1];
  TRY(op_result(op, &out, &shape));
  *has_product = false;
  if (shape_count(&shape) == 0) return TYCHO_OK;
  if (layout_count(&x.layout) == 0 || shape_count(&choices) == 0)
    return fill_constant(op, &out, scalar_float(0));

  tycho_shape pairs = folded_shape(&choices, 1);
  TRY(fit_rows(op, &x, &choices));
  TRY(reshape_or_pack(op, &index, &pairs));
  if (arguments->scales) TRY(reshape_or_pack(op, &scales, &pairs));
  shape = (tycho_shape){2, {arguments->scales ? pairs.dims[0] : shape_count(&pairs), stack->dims[1]}};
  TRY(op_fit_result(op, &out, &shape));
  *operands = (IndexedOperands){out, x, arguments->weights->view, index, scales};
  *has_product = true;
  return TYCHO_OK;
}

LinearIndexedTask indexed_task(const Op *op, const IndexedOperands *operands) {
  return (LinearIndexedTask){operands->out.layout,     operands->x.layout,
                             operands->weights.layout, operands->index.layout,
                             operands->scales.layout,  .batch_invariant = op->stream->batch_invariant};
}

KernelCall indexed_call(const IndexedOperands *operands, const void *task) {
  return (KernelCall){TASK_LINEAR_INDEXED, task,
                      .reads = {&operands->x, &operands->weights, &operands->index, &operands->scales},
                      .writes = {&operands->out}, .may_fault = true};
}

tycho_status indexed_launch(const Op *op, const IndexedOperands *operands) {
  LinearIndexedTask task = indexed_task(op, operands);
  KernelCall call = indexed_call(operands, &task);
  return op_launch(op, &call);
}

tycho_status run_linear_indexed(Op *op, const linear_indexed_arguments *arguments) {
  const tycho_shape *stack = &arguments->weights->view.layout.shape;
  IndexedOperands operands;
  bool has_product = false;
  TRY(indexed_gather(op, &operands, &has_product, arguments, stack));
  if (!has_product) return TYCHO_OK;
  TRY(op_fit_input(op, &operands.weights, stack));
  return indexed_launch(op, &operands);
}

tycho_status tycho_array_linear_indexed(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                        const tycho_array *weights, const tycho_array *index,
                                        const tycho_array *scales) {
  return call_linear_indexed(stream, &out, &(linear_indexed_arguments){x, weights, index, scales});
}
