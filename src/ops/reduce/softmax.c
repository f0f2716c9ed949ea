// softmax and log_softmax.
#include "ops/frame.h"
#include "ops/rows.h"
#include "tycho/reduce.h"

static tycho_status normalize(Op *op, View x, int64_t given_axis, bool logarithm) {
  int axis = 0;
  View out;
  TRY(shape_axis(&axis, &x.layout.shape, given_axis));
  TRY(op_result(op, &out, &x.layout.shape));
  if (layout_count(&x.layout) == 0) return TYCHO_OK;
  TRY(op_regularize_input(op, &x));
  TRY(op_regularize_result(op, &out));
  SoftmaxTask task = {.logarithm = logarithm, .batch_invariant = op->stream->batch_invariant};
  rows_describe((Rows *[]){&task.x, &task.out}, (Layout[]){x.layout, out.layout}, 2, axis);
  return op_launch(op, &(KernelCall){TASK_SOFTMAX, &task, .reads = {&x}, .writes = {&out}});
}

tycho_status run_softmax(Op *op, const softmax_arguments *arguments) {
  return normalize(op, arguments->x->view, arguments->axis, false);
}

tycho_status run_log_softmax(Op *op, const log_softmax_arguments *arguments) {
  return normalize(op, arguments->x->view, arguments->axis, true);
}

tycho_status tycho_array_softmax(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                 int64_t axis) {
  return call_softmax(stream, &out, &(softmax_arguments){x, axis});
}

tycho_status tycho_array_log_softmax(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                     int64_t axis) {
  return call_log_softmax(stream, &out, &(log_softmax_arguments){x, axis});
}
