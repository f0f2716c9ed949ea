// Rotary position embeddings.
#include <inttypes.h>

#include "ops/transformer/operands.h"
#include "tycho/transformer.h"

#define USUAL_THETA 10000

// Fills in what the task says of the pairs, for heads of that size.
static tycho_status read_frequencies(Op *op, RopeTask *task, View *frequencies, int64_t size,
                                     const rope_arguments *arguments) {
  *frequencies = view_or_nothing(arguments->frequencies);
  task->theta = arguments->theta.given ? arguments->theta.value : USUAL_THETA;
  task->pairs = size / 2;
  if (size % 2) return FAIL(ARGUMENT, "the size of a head must be even, got %" PRId64, size);
  if (!(task->theta > 0 && isfinite(task->theta)))
    return FAIL(ARGUMENT, "theta must be finite and above 0, got %g", task->theta);
  if (!arguments->frequencies) return TYCHO_OK;

  if (arguments->theta.given) return FAIL(ARGUMENT, "give theta or frequencies, not both");
  tycho_shape shape = frequencies->layout.shape;
  if (frequencies->layout.dtype != TYCHO_FLOAT32 || shape.rank != 1 || shape.dims[0] > task->pairs) {
    return FAIL(ARGUMENT, "frequencies must be float32 {%" PRId64 "} or shorter, got %s %s", task->pairs,
                tycho_dtype_name(frequencies->layout.dtype), shape_text(&shape).text);
  }
  TRY(op_fit_input(op, frequencies, &shape));
  task->frequencies = (const float *)frequencies->layout.data;
  task->pairs = shape.dims[0];
  return TYCHO_OK;
}

tycho_status run_rope(Op *op, const rope_arguments *arguments) {
  View x = arguments->x->view, positions, frequencies, out;
  RopeTask task = {.interleaved = arguments->interleaved};
  tycho_shape tokens = leading_shape(&x.layout.shape, 2), shape = folded_shape(&x.layout.shape, 2);
  TRY(broadcast_optional(&positions, arguments->positions, "positions", &tokens));
  TRY(read_frequencies(op, &task, &frequencies, shape.dims[2], arguments));
  TRY(op_result(op, &out, &x.layout.shape));
  if (layout_count(&x.layout) == 0) return TYCHO_OK;

  TRY(op_fit_input(op, &x, &shape));
  TRY(op_fit_result(op, &out, &shape));
  task.out = out.layout;
  task.x = x.layout;
  task.positions = positions.layout;
  task.sequence_length = tokens.dims[tokens.rank - 1];
  return op_launch(
      op, &(KernelCall){TASK_ROPE, &task, .reads = {&x, &positions, &frequencies}, .writes = {&out}});
}

tycho_status tycho_array_rope(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                              const tycho_array *positions, const tycho_rope_options *options) {
  tycho_rope_options given = options ? *options : (tycho_rope_options){0};
  rope_arguments arguments = {
      x, positions, {given.has_theta, given.theta}, given.frequencies, given.interleaved};
  return call_rope(stream, &out, &arguments);
}
