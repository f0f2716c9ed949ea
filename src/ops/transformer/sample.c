// Drawing positions from logits.
#include <inttypes.h>

#include "ops/transformer/operands.h"
#include "ops/transformer/row_settings.h"
#include "tycho/transformer.h"

static tycho_status check_share(NumberOrArray given, const char *name) {
  if (given.array || (given.number >= 0 && given.number <= 1)) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s must be from 0 to 1, got %g", name, given.number);
}

static tycho_status check_options(const sample_arguments *options) {
  double temperature = options->temperature.number;
  if (!options->temperature.array && !(temperature >= 0 && isfinite(temperature)))
    return FAIL(ARGUMENT, "temperature must be finite and 0 or more, got %g", temperature);
  TRY(check_row_integers(options->top_k, "top_k"));
  TRY(check_share(options->top_p, "top_p"));
  return check_share(options->min_p, "min_p");
}

tycho_status run_sample(Op *op, const sample_arguments *arguments) {
  View logits = arguments->logits->view, counter, seeds, temperature, top_k, top_p, min_p, out;
  TRY(check_options(arguments));
  tycho_shape draws = leading_shape(&logits.layout.shape, 1), rows = folded_shape(&logits.layout.shape, 1);
  int64_t count = rows.dims[1];
  if (count < 1 || count > MAX_LOGITS)
    return FAIL(ARGUMENT, "there must be from 1 to %d logits in a row, got %" PRId64, MAX_LOGITS, count);
  SampleTask task;
  TRY(broadcast_optional(&counter, arguments->counter, "counter", &draws));
  TRY(fit_row_integers(op, &task.seed, &seeds, (NumberOrArray){arguments->seeds, 0}, "seeds", &draws));
  TRY(fit_row_numbers(op, &task.temperature, &temperature, arguments->temperature, "temperature", &draws));
  TRY(fit_row_integers(op, &task.top_k, &top_k, arguments->top_k, "top_k", &draws));
  TRY(fit_row_numbers(op, &task.top_p, &top_p, arguments->top_p, "top_p", &draws));
  TRY(fit_row_numbers(op, &task.min_p, &min_p, arguments->min_p, "min_p", &draws));
  if (!arguments->temperature.array && arguments->temperature.number == 0)
    return run_argmax(op, &(argmax_arguments){arguments->logits, .axis = {true, 1, {-1}}});
  TRY(op_result(op, &out, &draws));
  if (shape_count(&draws) == 0) return TYCHO_OK;

  TRY(op_fit_input(op, &logits, &rows));
  TRY(op_fit_result(op, &out, &(tycho_shape){2, {rows.dims[0], 1}}));
  task.out = out.layout;
  task.logits = logits.layout;
  task.counter = counter.layout;
  task.seed.all = (int64_t)arguments->seed;
  KernelCall call = {TASK_SAMPLE, &task,
                     .reads = {&logits, &counter, &seeds, &temperature, &top_k, &top_p, &min_p},
                     .writes = {&out}};
  return op_launch(op, &call);
}

tycho_status tycho_array_sample(tycho_stream *stream, tycho_array **out, const tycho_array *logits,
                                const tycho_sample_options *options) {
  tycho_sample_options given = options ? *options : (tycho_sample_options){0};
  sample_arguments arguments = {
      .logits = logits,
      .temperature = {given.each.temperature, given.temperature},
      .top_k = {given.each.top_k, (double)given.top_k},
      .top_p = {given.each.top_p, given.has_top_p ? given.top_p : 1},
      .min_p = {given.each.min_p, given.min_p},
      .seed = given.seed,
      .seeds = given.each.seed,
      .counter = given.counter,
  };
  return call_sample(stream, &out, &arguments);
}
