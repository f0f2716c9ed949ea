// softmax and log_softmax.
#include "ops/cast.h"
#include "ops/rows.h"
#include "tycho/reduce.h"

static tycho_status launch_softmax(const Launch *launch, const void *task) {
  return launch->backend->softmax(launch->queue, task, launch->workspace);
}

static tycho_status softmax(Op *op, const tycho_array *given, View x, int64_t given_axis, bool logarithm) {
  tycho_dtype dtype = x.layout.dtype;
  int axis = 0;
  TRY(op_check_input(op, &x, "the array"));
  if (!is_wide_float(dtype)) {
    return FAIL(ARGUMENT,
                "the array must be float64, float32, float16 or bfloat16, got %s; convert it with `cast`",
                tycho_dtype_name(dtype));
  }
  TRY(shape_axis(&axis, &x.layout.shape, given_axis));
  View out;
  TRY(op_output(op, &out, given, &x, &x.layout.shape, dtype));
  if (layout_count(&x.layout) == 0) return TYCHO_OK;
  if (views_overlap(&out, &x) && !layout_equal(&out.layout, &x.layout)) TRY(pack(op, &x, dtype));

  SoftmaxTask task = {.logarithm = logarithm};
  rows_describe((Rows *[]){&task.x, &task.out}, (Layout[]){x.layout, out.layout}, 2, axis);
  const Backend *backend = op->stream->device->backend;
  size_t workspace = backend->softmax_workspace ? backend->softmax_workspace(&task) : 0;
  Access accesses[] = {access_to(&x, false), access_to(&out, true)};
  return submit(op->stream, &(Work){
                                .accesses = accesses,
                                .access_count = 2,
                                .workspace = workspace,
                                .launch = launch_softmax,
                                .task = &task,
                                .name = logarithm ? "log_softmax" : "softmax",
                            });
}

static tycho_status open_and_normalize(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                       int64_t axis, bool logarithm) {
  REQUIRE(out);
  REQUIRE(x);
  Op op;
  TRY(op_open(&op, stream, x->view.device));
  return op_close(&op, out, softmax(&op, *out, x->view, axis, logarithm));
}

tycho_status tycho_array_softmax(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                 int64_t axis) {
  return open_and_normalize(stream, out, x, axis, false);
}

tycho_status tycho_array_log_softmax(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                     int64_t axis) {
  return open_and_normalize(stream, out, x, axis, true);
}
