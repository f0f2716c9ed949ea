// Drawing positions from logits.
#include <float.h>
#include <inttypes.h>

#include "ops/transformer/operands.h"
#include "tycho/transformer.h"

static tycho_status check_options(const sample_arguments *options) {
  if (!(options->temperature >= 0 && isfinite(options->temperature)))
    return FAIL(ARGUMENT, "temperature must be finite and 0 or more, got %g", options->temperature);
  if (options->top_k < 0) return FAIL(ARGUMENT, "top_k must be 0 or more, got %" PRId64, options->top_k);
  if (!(options->top_p >= 0 && options->top_p <= 1))
    return FAIL(ARGUMENT, "top_p must be from 0 to 1, got %g", options->top_p);
  return TYCHO_OK;
}

tycho_status run_sample(Op *op, const sample_arguments *arguments) {
  View logits = arguments->logits->view, counter, out;
  TRY(check_options(arguments));
  tycho_shape draws = leading_shape(&logits.layout.shape, 1), rows = folded_shape(&logits.layout.shape, 1);
  int64_t count = rows.dims[1];
  if (count < 1 || count > MAX_LOGITS)
    return FAIL(ARGUMENT, "there must be from 1 to %d logits in a row, got %" PRId64, MAX_LOGITS, count);
  TRY(broadcast_optional(&counter, arguments->counter, "counter", &draws));
  if (arguments->temperature == 0)
    return run_argmax(op, &(argmax_arguments){arguments->logits, .axis = {true, 1, {-1}}});
  TRY(op_result(op, &out, &draws));
  if (shape_count(&draws) == 0) return TYCHO_OK;

  TRY(op_fit_input(op, &logits, &rows));
  TRY(op_fit_result(op, &out, &(tycho_shape){2, {rows.dims[0], 1}}));
  SampleTask task = {
      .out = out.layout,
      .logits = logits.layout,
      .counter = counter.layout,
      .seed = arguments->seed,
      .sharpness = (float)fmax(FLT_MIN, fmin(1 / arguments->temperature, FLT_MAX)),
      .top_k = arguments->top_k < count ? arguments->top_k : 0,
      .top_p = arguments->top_p,
  };
  return op_launch(op, &(KernelCall){TASK_SAMPLE, &task, .reads = {&logits, &counter}, .writes = {&out}});
}

tycho_status tycho_array_sample(tycho_stream *stream, tycho_array **out, const tycho_array *logits,
                                const tycho_sample_options *options) {
  tycho_sample_options given = options ? *options : (tycho_sample_options){0};
  sample_arguments arguments = {logits,     given.temperature, given.top_k, given.has_top_p ? given.top_p : 1,
                                given.seed, given.counter};
  return call_sample(stream, &out, &arguments);
}
