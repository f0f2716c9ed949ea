// Reductions over one axis or over all.
#include "tycho/reduce.h"

#include <math.h>

#include "ops/cast.h"
#include "ops/rows.h"
#include "tycho/ops.h"

enum { ALL_AXES = -1 };

static tycho_status launch_reduce(const Launch *launch, const void *task) {
  return launch->backend->reduce(launch->queue, task, launch->workspace);
}

static tycho_shape reduced_shape(const tycho_shape *shape, int axis, bool keepdims) {
  tycho_shape result = {0};
  for (int i = 0; i < shape->rank; i++) {
    bool reduced = axis == ALL_AXES || i == axis;
    if (!reduced || keepdims) result.dims[result.rank++] = reduced ? 1 : shape->dims[i];
  }
  return result;
}

static tycho_dtype reduced_dtype(tycho_dtype dtype, Reduction reduction) {
  if (!reduction_adds(reduction)) return reduction_gives_position(reduction) ? TYCHO_INT64 : dtype;
  if (tycho_dtype_is_float(dtype)) return is_float8(dtype) ? TYCHO_FLOAT32 : dtype;
  if (reduction == REDUCE_MEAN) return TYCHO_FLOAT64;
  return dtype >= TYCHO_UINT8 && dtype <= TYCHO_UINT64 ? TYCHO_UINT64 : TYCHO_INT64;
}

// Undoes reversals and permutations.
static void follow_memory(Layout *layout) {
  for (int axis = 0; axis < layout->shape.rank; axis++) {
    if (layout->strides[axis] >= 0) continue;
    layout->data += (layout->shape.dims[axis] - 1) * layout->strides[axis] * dtype_size(layout->dtype);
    layout->strides[axis] *= -1;
  }
  layouts_sort_axes(layout, 1);
}

static tycho_status flatten(Op *op, View *x, bool keep_order) {
  tycho_shape flat = shape_flat(layout_count(&x->layout));
  if (!keep_order) follow_memory(&x->layout);
  return reshape_or_pack(op, x, &flat);
}

static tycho_status submit_reduce(Op *op, const View *out, const View *x, int axis, Reduction reduction) {
  static const char *const NAMES[] = {
      [REDUCE_SUM] = "sum", [REDUCE_MEAN] = "mean",     [REDUCE_MAX] = "max",
      [REDUCE_MIN] = "min", [REDUCE_ARGMAX] = "argmax", [REDUCE_ARGMIN] = "argmin"};
  ReduceTask task = {.reduction = reduction};
  Layout layouts[] = {x->layout, out->layout};
  tycho_shape kept = reduced_shape(&x->layout.shape, axis, true);
  layout_reshape(&layouts[1], &kept);  // only adds or drops axes of length 1, so it cannot fail
  rows_describe((Rows *[]){&task.x, &task.out}, layouts, 2, axis);
  const Backend *backend = op->stream->device->backend;
  Access accesses[] = {access_to(x, false), access_to(out, true)};
  return submit(op->stream, &(Work){
                                .accesses = accesses,
                                .access_count = 2,
                                .workspace = backend->reduce_workspace ? backend->reduce_workspace(&task) : 0,
                                .launch = launch_reduce,
                                .task = &task,
                                .name = NAMES[reduction],
                            });
}

static tycho_status reduce(Op *op, tycho_array *given, View x, Reduction reduction,
                           const tycho_reduce_options *options) {
  const tycho_shape *shape = &x.layout.shape;
  int axis = ALL_AXES;
  TRY(op_check_input(op, &x, "the array"));
  if (options->has_axis) TRY(shape_axis(&axis, shape, options->axis));
  int64_t length = axis == ALL_AXES ? shape_count(shape) : shape->dims[axis];
  if (length == 0 && !reduction_adds(reduction)) {
    return FAIL(ARGUMENT, "there must be at least one element to choose from, got the shape %s",
                shape_text(shape).text);
  }
  View out;
  tycho_shape out_shape = reduced_shape(shape, axis, options->keepdims);
  TRY(op_output(op, &out, given, &x, &out_shape, reduced_dtype(x.layout.dtype, reduction)));
  if (shape_count(&out_shape) == 0) return TYCHO_OK;
  if (length == 0) {
    tycho_scalar of_nothing = scalar_float(reduction == REDUCE_MEAN ? NAN : 0);
    return tycho_array_fill(op->stream, given ? given : op->created, of_nothing);
  }
  if (views_overlap(&out, &x)) TRY(pack(op, &x, x.layout.dtype));
  if (axis == ALL_AXES) TRY(flatten(op, &x, reduction_gives_position(reduction)));
  return submit_reduce(op, &out, &x, axis == ALL_AXES ? 0 : axis, reduction);
}

static tycho_status open_and_reduce(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                    Reduction reduction, const tycho_reduce_options *options) {
  static const tycho_reduce_options DEFAULTS = {0};
  REQUIRE(out);
  REQUIRE(x);
  Op op;
  TRY(op_open(&op, stream, x->view.device));
  return op_close(&op, out, reduce(&op, *out, x->view, reduction, options ? options : &DEFAULTS));
}

tycho_status tycho_array_sum(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                             const tycho_reduce_options *options) {
  return open_and_reduce(stream, out, x, REDUCE_SUM, options);
}

tycho_status tycho_array_mean(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                              const tycho_reduce_options *options) {
  return open_and_reduce(stream, out, x, REDUCE_MEAN, options);
}

tycho_status tycho_array_max(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                             const tycho_reduce_options *options) {
  return open_and_reduce(stream, out, x, REDUCE_MAX, options);
}

tycho_status tycho_array_min(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                             const tycho_reduce_options *options) {
  return open_and_reduce(stream, out, x, REDUCE_MIN, options);
}

tycho_status tycho_array_argmax(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                const tycho_reduce_options *options) {
  return open_and_reduce(stream, out, x, REDUCE_ARGMAX, options);
}

tycho_status tycho_array_argmin(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                const tycho_reduce_options *options) {
  return open_and_reduce(stream, out, x, REDUCE_ARGMIN, options);
}
