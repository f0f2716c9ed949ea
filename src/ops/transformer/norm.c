// layer_norm and rms_norm.
#include <float.h>

#include "ops/operands.h"
#include "tycho/transformer.h"

static tycho_status launch_norm(const Launch *launch, const void *task) {
  return launch->backend->norm(launch->queue, task);
}

static tycho_status read_parameter(Op *op, View *view, const tycho_array *array, const char *name,
                                   const Layout *x) {
  *view = view_or_nothing(array);
  if (!array) return TYCHO_OK;
  tycho_shape shape = shape_flat(x->shape.dims[x->shape.rank - 1]);
  TRY(op_check_input(op, view, name));
  TRY(op_check_same_dtype(x->dtype, view->layout.dtype));
  if (shape_equal(&view->layout.shape, &shape)) return fit_input(op, view, &shape);
  return FAIL(ARGUMENT, "%s must have the shape %s, got %s", name, shape_text(&shape).text,
              shape_text(&view->layout.shape).text);
}

typedef struct Norm {
  const tycho_array *weight, *bias;
  double eps;
  bool centered;
} Norm;

static tycho_status normalize(Op *op, const tycho_array *given, View x, const Norm *norm) {
  View weight, bias, out;
  TRY(check_floats(op, &x, "the array", 1, "width"));
  if (!(norm->eps >= 0 && norm->eps <= FLT_MAX))
    return FAIL(ARGUMENT, "eps must be finite and 0 or more, got %g", norm->eps);
  TRY(read_parameter(op, &weight, norm->weight, "the weight", &x.layout));
  TRY(read_parameter(op, &bias, norm->bias, "the bias", &x.layout));
  TRY(op_output(op, &out, given, &x, &x.layout.shape, x.layout.dtype));
  if (layout_count(&x.layout) == 0) return TYCHO_OK;

  tycho_shape rows = folded_shape(&x.layout.shape, 1);
  TRY(fit_input(op, &x, &rows));
  NormTask task = {
      .x = x.layout,
      .weight = weight.layout.data,
      .bias = bias.layout.data,
      .eps = (float)norm->eps,
      .centered = norm->centered,
  };
  KernelCall kernel = {launch_norm,
                       &task,
                       &task.out,
                       TASK_NORM,
                       norm->centered ? "layer_norm" : "rms_norm",
                       .in_place = true,
                       .inputs = {&x, &weight, &bias}};
  return run_kernel(op, &kernel, &out, &rows);
}

static tycho_status open_and_normalize(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                       Norm norm) {
  REQUIRE(out);
  REQUIRE(x);
  Op op;
  TRY(op_open(&op, stream, x->view.device));
  return op_close(&op, out, normalize(&op, *out, x->view, &norm));
}

tycho_status tycho_array_layer_norm(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                    const tycho_array *weight, const tycho_array *bias, double eps) {
  return open_and_normalize(stream, out, x, (Norm){weight, bias, eps, .centered = true});
}

tycho_status tycho_array_rms_norm(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                  const tycho_array *weight, double eps) {
  return open_and_normalize(stream, out, x, (Norm){.weight = weight, .eps = eps});
}
