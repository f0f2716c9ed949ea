// Reductions over one axis or over all.
#include "tycho/reduce.h"

#include <math.h>

#include "ops/copy/fill.h"
#include "ops/frame.h"
#include "ops/rows.h"

enum { ALL_AXES = -1 };

static tycho_shape reduced_shape(const tycho_shape *shape, int axis, bool keepdims) {
  tycho_shape result = {0};
  for (int i = 0; i < shape->rank; i++) {
    bool reduced = axis == ALL_AXES || i == axis;
    if (!reduced || keepdims) result.dims[result.rank++] = reduced ? 1 : shape->dims[i];
  }
  return result;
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

static tycho_status launch_reduce(Op *op, const View *out, const View *x, int axis, Reduction reduction) {
  ReduceTask task = {.reduction = reduction};
  Layout layouts[] = {x->layout, out->layout};
  tycho_shape kept = reduced_shape(&x->layout.shape, axis, true);
  layout_reshape(&layouts[1], &kept);  // only adds or drops axes of length 1, so it cannot fail
  rows_describe((Rows *[]){&task.x, &task.out}, layouts, 2, axis);
  return op_launch(op, &(KernelCall){TASK_REDUCE, &task, .reads = {x}, .writes = {out}});
}

static tycho_status reduce(Op *op, Reduction reduction, View x, const Axes *axes, bool keepdims) {
  const tycho_shape *shape = &x.layout.shape;
  int axis = ALL_AXES;
  if (axes->given && axes->count != 1) return FAIL(ARGUMENT, "expected one axis, got %d", axes->count);
  if (axes->given) TRY(shape_axis(&axis, shape, axes->items[0]));
  int64_t length = axis == ALL_AXES ? shape_count(shape) : shape->dims[axis];
  if (length == 0 && !reduction_adds(reduction)) {
    return FAIL(ARGUMENT, "there must be at least one element to choose from, got the shape %s",
                shape_text(shape).text);
  }
  View out;
  tycho_shape out_shape = reduced_shape(shape, axis, keepdims);
  TRY(op_result(op, &out, &out_shape));
  if (shape_count(&out_shape) == 0) return TYCHO_OK;
  if (length == 0) return fill_constant(op, &out, scalar_float(reduction == REDUCE_MEAN ? NAN : 0));
  if (axis == ALL_AXES) TRY(flatten(op, &x, reduction_gives_position(reduction)));
  return launch_reduce(op, &out, &x, axis == ALL_AXES ? 0 : axis, reduction);
}

static Axes axes_of(const tycho_reduce_options *options) {
  return options && options->has_axis ? (Axes){true, 1, {options->axis}} : (Axes){0};
}

// An operation's body and its public function.
#define DEFINE_REDUCTION(name, reduction)                                                        \
  tycho_status run_##name(Op *op, const name##_arguments *arguments) {                           \
    return reduce(op, reduction, arguments->x->view, &arguments->axis, arguments->keepdims);     \
  }                                                                                              \
  tycho_status tycho_array_##name(tycho_stream *stream, tycho_array **out, const tycho_array *x, \
                                  const tycho_reduce_options *options) {                         \
    return call_##name(stream, &out,                                                             \
                       &(name##_arguments){x, axes_of(options), options && options->keepdims});  \
  }

DEFINE_REDUCTION(sum, REDUCE_SUM)
DEFINE_REDUCTION(mean, REDUCE_MEAN)
DEFINE_REDUCTION(max, REDUCE_MAX)
DEFINE_REDUCTION(min, REDUCE_MIN)
DEFINE_REDUCTION(argmax, REDUCE_ARGMAX)
DEFINE_REDUCTION(argmin, REDUCE_ARGMIN)
