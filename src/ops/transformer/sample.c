// Drawing positions from logits.
#include <float.h>
#include <inttypes.h>

#include "ops/operands.h"
#include "tycho/reduce.h"
#include "tycho/transformer.h"

static tycho_status launch_sample(const Launch *launch, const void *task) {
  return launch->backend->sample(launch->queue, task, launch->workspace);
}

static tycho_status check_options(const tycho_sample_options *options) {
  if (!(options->temperature >= 0 && isfinite(options->temperature)))
    return FAIL(ARGUMENT, "temperature must be finite and 0 or more, got %g", options->temperature);
  if (options->top_k < 0) return FAIL(ARGUMENT, "top_k must be 0 or more, got %" PRId64, options->top_k);
  if (options->has_top_p && !(options->top_p >= 0 && options->top_p <= 1))
    return FAIL(ARGUMENT, "top_p must be from 0 to 1, got %g", options->top_p);
  return TYCHO_OK;
}

static tycho_status sample(Op *op, tycho_array *given, const tycho_array *array,
                           const tycho_sample_options *options) {
  View logits = array->view, counter, out;
  TRY(check_floats(op, &logits, "the logits", 1, "choices"));
  TRY(check_options(options));
  tycho_shape draws = leading_shape(&logits.layout.shape, 1), rows = folded_shape(&logits.layout.shape, 1);
  int64_t count = rows.dims[1];
  if (count < 1 || count > MAX_LOGITS)
    return FAIL(ARGUMENT, "there must be from 1 to %d logits in a row, got %" PRId64, MAX_LOGITS, count);
  TRY(read_integers(op, &counter, options->counter, "counter", &draws));
  TRY(op_output(op, &out, given, &logits, &draws, TYCHO_INT64));
  if (shape_count(&draws) == 0) return TYCHO_OK;
  if (options->temperature == 0) {
    tycho_reduce_options along_rows = {.has_axis = true, .axis = -1};
    return tycho_array_argmax(op->stream, given ? &given : &op->created, array, &along_rows);
  }

  TRY(fit_input(op, &logits, &rows));
  SampleTask task = {
      .logits = logits.layout,
      .counter = counter.layout,
      .seed = options->seed,
      .sharpness = (float)fmax(FLT_MIN, fmin(1 / options->temperature, FLT_MAX)),
      .top_k = options->top_k < count ? options->top_k : 0,
      .top_p = options->has_top_p ? options->top_p : 1,
  };
  const Backend *backend = op->stream->device->backend;
  KernelCall kernel = {launch_sample,
                       &task,
                       &task.out,
                       .name = "sample",
                       .workspace = backend->sample_workspace ? backend->sample_workspace(&task) : 0,
                       .inputs = {&logits, &counter}};
  return run_kernel(op, &kernel, &out, &(tycho_shape){2, {rows.dims[0], 1}});
}

tycho_status tycho_array_sample(tycho_stream *stream, tycho_array **out, const tycho_array *logits,
                                const tycho_sample_options *options) {
  static const tycho_sample_options DEFAULTS = {0};
  REQUIRE(out);
  REQUIRE(logits);
  Op op;
  TRY(op_open(&op, stream, logits->view.device));
  return op_close(&op, out, sample(&op, *out, logits, options ? options : &DEFAULTS));
}
