// Rotary position embeddings.
#include <inttypes.h>

#include "ops/operands.h"
#include "tycho/transformer.h"

#define USUAL_THETA 10000

static tycho_status launch_rope(const Launch *launch, const void *task) {
  return launch->backend->rope(launch->queue, task);
}

// Fills in what the task says of the pairs, for heads of that size.
static tycho_status read_frequencies(Op *op, RopeTask *task, View *frequencies, int64_t size,
                                     const tycho_rope_options *options) {
  *frequencies = view_or_nothing(options->frequencies);
  task->theta = options->has_theta ? options->theta : USUAL_THETA;
  task->pairs = size / 2;
  if (size % 2) return FAIL(ARGUMENT, "the size of a head must be even, got %" PRId64, size);
  if (!(task->theta > 0 && isfinite(task->theta)))
    return FAIL(ARGUMENT, "theta must be finite and above 0, got %g", task->theta);
  if (!options->frequencies) return TYCHO_OK;

  if (options->has_theta) return FAIL(ARGUMENT, "give theta or frequencies, not both");
  tycho_shape shape = frequencies->layout.shape;
  TRY(op_check_input(op, frequencies, "frequencies"));
  if (frequencies->layout.dtype != TYCHO_FLOAT32 || shape.rank != 1 || shape.dims[0] > task->pairs) {
    return FAIL(ARGUMENT, "frequencies must be float32 {%" PRId64 "} or shorter, got %s %s", task->pairs,
                tycho_dtype_name(frequencies->layout.dtype), shape_text(&shape).text);
  }
  TRY(fit_input(op, frequencies, &shape));
  task->frequencies = (const float *)frequencies->layout.data;
  task->pairs = shape.dims[0];
  return TYCHO_OK;
}

static tycho_status rope(Op *op, const tycho_array *given, View x, const tycho_array *given_positions,
                         const tycho_rope_options *options) {
  View positions, frequencies, out;
  RopeTask task = {.interleaved = options->interleaved};
  TRY(check_floats(op, &x, "the array", 3, "tokens, heads, size"));
  tycho_shape tokens = leading_shape(&x.layout.shape, 2), shape = folded_shape(&x.layout.shape, 2);
  TRY(read_integers(op, &positions, given_positions, "positions", &tokens));
  TRY(read_frequencies(op, &task, &frequencies, shape.dims[2], options));
  TRY(op_output(op, &out, given, &x, &x.layout.shape, x.layout.dtype));
  if (layout_count(&x.layout) == 0) return TYCHO_OK;

  TRY(fit_input(op, &x, &shape));
  task.x = x.layout;
  task.positions = positions.layout;
  task.sequence_length = tokens.dims[tokens.rank - 1];
  KernelCall kernel = {launch_rope,
                       &task,
                       &task.out,
                       TASK_ROPE,
                       "rope",
                       .in_place = true,
                       .inputs = {&x, &positions, &frequencies}};
  return run_kernel(op, &kernel, &out, &shape);
}

tycho_status tycho_array_rope(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                              const tycho_array *positions, const tycho_rope_options *options) {
  static const tycho_rope_options DEFAULTS = {0};
  REQUIRE(out);
  REQUIRE(x);
  Op op;
  TRY(op_open(&op, stream, x->view.device));
  return op_close(&op, out, rope(&op, *out, x->view, positions, options ? options : &DEFAULTS));
}
