// cumsum and cumprod.
#include "base/element.h"
#include "ops/copy/fill.h"
#include "ops/frame.h"
#include "ops/rows.h"
#include "tycho/reduce.h"

static tycho_status launch_scan(Op *op, const View *out, View x, int axis, bool multiplies) {
  if (layout_count(&x.layout) == 0) return TYCHO_OK;
  if (x.layout.dtype != out->layout.dtype) TRY(pack(op, &x, out->layout.dtype));
  if (!shape_equal(&x.layout.shape, &out->layout.shape)) TRY(reshape_or_pack(op, &x, &out->layout.shape));
  TRY(op_regularize_input(op, &x));
  ScanTask task = {.multiplies = multiplies, .batch_invariant = op->stream->batch_invariant};
  rows_describe((Rows *[]){&task.x, &task.out}, (Layout[]){x.layout, out->layout}, 2, axis);
  return op_launch(op, &(KernelCall){TASK_SCAN, &task, .reads = {&x}, .writes = {out}});
}

static tycho_status scan(Op *op, const View *x, const Axes *axes, bool include_initial, bool multiplies) {
  tycho_shape shape = axes->given ? x->layout.shape : shape_flat(layout_count(&x->layout));
  int axis = 0;
  if (axes->given && axes->count != 1) return FAIL(ARGUMENT, "expected one axis, got %d", axes->count);
  if (axes->given) TRY(shape_axis(&axis, &shape, axes->items[0]));
  int64_t length = shape.dims[axis];
  shape.dims[axis] += include_initial;
  View out;
  TRY(op_result(op, &out, &shape));
  if (shape_count(&shape) == 0) return TYCHO_OK;
  View initial = out;
  layout_narrow(&out.layout, axis, include_initial, length);
  TRY(launch_scan(op, &out, *x, axis, multiplies));
  if (!include_initial) return TYCHO_OK;
  layout_narrow(&initial.layout, axis, 0, 1);
  return fill_constant(op, &initial, scalar_signed(multiplies));
}

static Axes axis_of(const tycho_scan_options *options) {
  return options && options->has_axis ? (Axes){true, 1, {options->axis}} : (Axes){0};
}

tycho_status run_cumsum(Op *op, const cumsum_arguments *arguments) {
  return scan(op, &arguments->x->view, &arguments->axis, arguments->include_initial, false);
}

tycho_status run_cumprod(Op *op, const cumprod_arguments *arguments) {
  return scan(op, &arguments->x->view, &arguments->axis, arguments->include_initial, true);
}

tycho_status tycho_array_cumsum(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                const tycho_scan_options *options) {
  return call_cumsum(stream, &out,
                     &(cumsum_arguments){x, axis_of(options), options && options->include_initial});
}

tycho_status tycho_array_cumprod(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                 const tycho_scan_options *options) {
  return call_cumprod(stream, &out,
                      &(cumprod_arguments){x, axis_of(options), options && options->include_initial});
}
