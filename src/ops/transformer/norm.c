// layer_norm and rms_norm.
#include <float.h>

#include "ops/transformer/operands.h"
#include "tycho/transformer.h"

static tycho_status read_parameter(Op *op, View *view, const tycho_array *array, const char *name,
                                   const Layout *x) {
  *view = view_or_nothing(array);
  if (!array) return TYCHO_OK;
  tycho_shape shape = shape_flat(x->shape.dims[x->shape.rank - 1]);
  if (shape_equal(&view->layout.shape, &shape)) return op_fit_input(op, view, &shape);
  return FAIL(ARGUMENT, "%s must have the shape %s, got %s", name, shape_text(&shape).text,
              shape_text(&view->layout.shape).text);
}

static tycho_status normalize(Op *op, const layer_norm_arguments *arguments, bool centered, bool plus_one) {
  View x = arguments->x->view, weight, bias, out;
  if (!(arguments->eps >= 0 && arguments->eps <= FLT_MAX))
    return FAIL(ARGUMENT, "eps must be finite and 0 or more, got %g", arguments->eps);
  TRY(read_parameter(op, &weight, arguments->weight, "the weight", &x.layout));
  TRY(read_parameter(op, &bias, arguments->bias, "the bias", &x.layout));
  TRY(op_result(op, &out, &x.layout.shape));
  if (layout_count(&x.layout) == 0) return TYCHO_OK;

  tycho_shape rows = folded_shape(&x.layout.shape, 1);
  TRY(op_regularize_input(op, &x));
  TRY(op_regularize_result(op, &out));
  TRY(op_fit_input(op, &x, &rows));
  TRY(op_fit_result(op, &out, &rows));
  NormTask task = {
      .out = out.layout,
      .x = x.layout,
      .weight = weight.layout.data,
      .bias = bias.layout.data,
      .eps = (float)arguments->eps,
      .centered = centered,
      .plus_one = plus_one,
  };
  return op_launch(op, &(KernelCall){TASK_NORM, &task, .reads = {&x, &weight, &bias}, .writes = {&out}});
}

tycho_status run_layer_norm(Op *op, const layer_norm_arguments *arguments) {
  return normalize(op, arguments, true, false);
}

tycho_status run_rms_norm(Op *op, const rms_norm_arguments *arguments) {
  if (arguments->plus_one && !arguments->weight) return FAIL(ARGUMENT, "plus_one needs a weight");
  layer_norm_arguments shared = {arguments->x, arguments->weight, NULL, arguments->eps};
  return normalize(op, &shared, false, arguments->plus_one);
}

tycho_status tycho_array_layer_norm(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                    const tycho_array *weight, const tycho_array *bias, double eps) {
  return call_layer_norm(stream, &out, &(layer_norm_arguments){x, weight, bias, eps});
}

tycho_status tycho_array_rms_norm(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                  const tycho_array *weight, double eps) {
  return call_rms_norm(stream, &out, &(rms_norm_arguments){x, weight, eps, false});
}
