// Reductions over any set of axes.
#include "tycho/reduce.h"

#include <math.h>

#include "backend/reduce.h"
#include "base/element.h"
#include "ops/copy/fill.h"
#include "ops/frame.h"

typedef unsigned AxisSet;  // a bit for each axis

static tycho_status read_axes(AxisSet *set, const tycho_shape *shape, const Axes *axes) {
  *set = axes->given ? 0 : (1U << shape->rank) - 1;
  if (axes->count < 0 || axes->count > TYCHO_MAX_RANK)
    return FAIL(ARGUMENT, "expected 0 to %d axes, got %d", TYCHO_MAX_RANK, axes->count);
  for (int i = 0; i < axes->count; i++) {
    int axis = 0;
    TRY(shape_axis(&axis, shape, axes->items[i]));
    if (*set >> axis & 1) return FAIL(ARGUMENT, "axis %d is named twice", axis);
    *set |= 1U << axis;
  }
  return TYCHO_OK;
}

static Layout only_axes(Layout layout, AxisSet set) {
  for (int axis = layout.shape.rank - 1; axis >= 0; axis--) {
    if (!(set >> axis & 1)) layout_remove_axis(&layout, axis);
  }
  return layout;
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

// Describes the arrays to the kernel. False if the reduced axes need more than two strides, or if their
// segments are so short that a copy is quicker.
static bool describe(ReduceTask *task, const Layout *out, const Layout *x, AxisSet set) {
  enum { FEWEST_PER_SEGMENT = 256 };  // elements, over all the rows
  Layout reduced = only_axes(*x, set), starts[] = {only_axes(*x, ~set), *out};
  if (!reduction_gives_position(task->reduction)) follow_memory(&reduced);
  layouts_coalesce(&reduced, 1);
  int last = reduced.shape.rank - 1;
  if (last > 1 || (last == 1 && reduced.shape.dims[1] * layout_count(out) < FEWEST_PER_SEGMENT)) return false;
  starts[0].data = reduced.data;
  layouts_sort_axes(starts, 2);
  layouts_coalesce(starts, 2);
  task->x = (Rows){starts[0], reduced.shape.dims[last], reduced.strides[last]};
  task->out = (Rows){starts[1], 1, 1};
  task->segments = last ? reduced.shape.dims[0] : 1;
  task->segment_stride = last ? reduced.strides[0] : 0;
  return true;
}

// Replaces `x` by a copy whose reduced axes come last.
static tycho_status pack_rows(Op *op, View *x, AxisSet *set) {
  Layout *layout = &x->layout;
  int kept = 0;
  for (int axis = 0; axis < layout->shape.rank; axis++) {
    if (*set >> axis & 1) continue;
    for (int place = axis; place > kept; place--) layout_swap_axes(layout, place, place - 1);
    kept++;
  }
  *set = ~0U << kept;
  return pack(op, x, layout->dtype);
}

// Sums, means and what works on bits read every dtype, and a product every integer too.
static bool reads_as_it_is(Reduction reduction, tycho_dtype dtype) {
  if (reduction_adds(reduction) || reduction_chooses(reduction) || reduction_counts(reduction)) return true;
  return reduction == REDUCE_PROD ? !is_float8(dtype) : is_wide_float(dtype);
}

static double result_of_nothing(Reduction reduction) {
  if (reduction_counts(reduction)) return reduction == REDUCE_ALL;
  if (reduction == REDUCE_NORM_NEGATIVE) return INFINITY;
  if (reduction == REDUCE_NORM_2_SCALED || reduction == REDUCE_NORM_POSITIVE || reduction == REDUCE_NORM_MAX)
    return 0;
  return without_payload(fold_result(reduction, partial_of_nothing(fold_accumulator(reduction)), 0));
}

static tycho_status reduce(Op *op, Reduction reduction, double parameter, View x, const Axes *axes,
                           bool keepdims) {
  AxisSet set = 0;
  TRY(read_axes(&set, &x.layout.shape, axes));
  tycho_shape reduced = only_axes(x.layout, set).shape, kept = only_axes(x.layout, ~set).shape;
  if (shape_count(&reduced) == 0 && reduction_chooses(reduction)) {
    return FAIL(ARGUMENT, "there must be at least one element to choose from, got the shape %s",
                shape_text(&x.layout.shape).text);
  }
  View out;
  tycho_shape with_ones = x.layout.shape;
  for (int axis = 0; axis < with_ones.rank; axis++)
    with_ones.dims[axis] = set >> axis & 1 ? 1 : with_ones.dims[axis];
  TRY(op_result(op, &out, keepdims ? &with_ones : &kept));
  if (shape_count(&kept) == 0) return TYCHO_OK;
  if (shape_count(&reduced) == 0) return fill_constant(op, &out, scalar_float(result_of_nothing(reduction)));
  if (keepdims) out.layout = only_axes(out.layout, ~set);
  if (!reads_as_it_is(reduction, x.layout.dtype)) TRY(pack(op, &x, out.layout.dtype));
  // A choice or a count is exact in any order.
  bool rounds =
      dtype_is_float(x.layout.dtype) && !reduction_chooses(reduction) && !reduction_counts(reduction);
  if (rounds) TRY(op_regularize_input(op, &x));
  ReduceTask task = {.reduction = reduction,
                     .parameter = parameter,
                     .batch_invariant = rounds && op->stream->batch_invariant};
  if (!describe(&task, &out.layout, &x.layout, set)) {
    TRY(pack_rows(op, &x, &set));
    describe(&task, &out.layout, &x.layout, set);
  }
  return op_launch(op, &(KernelCall){TASK_REDUCE, &task, .reads = {&x}, .writes = {&out}});
}

static Axes axes_of(const tycho_reduce_options *options) {
  if (!options) return (Axes){0};
  if (!options->axes) return (Axes){options->has_axis, options->has_axis, {options->axis}};
  Axes axes = {true, options->axis_count, {0}};
  for (int i = 0; i < axes.count && i < TYCHO_MAX_RANK; i++) axes.items[i] = options->axes[i];
  return axes;
}

// The body and the public function of a reduction without a parameter.
#define DEFINE_REDUCTION(name, reduction)                                                        \
  tycho_status run_##name(Op *op, const name##_arguments *arguments) {                           \
    return reduce(op, reduction, 0, arguments->x->view, &arguments->axis, arguments->keepdims);  \
  }                                                                                              \
  tycho_status tycho_array_##name(tycho_stream *stream, tycho_array **out, const tycho_array *x, \
                                  const tycho_reduce_options *options) {                         \
    return call_##name(stream, &out,                                                             \
                       &(name##_arguments){x, axes_of(options), options && options->keepdims});  \
  }

DEFINE_REDUCTION(sum, REDUCE_SUM)
DEFINE_REDUCTION(mean, REDUCE_MEAN)
DEFINE_REDUCTION(prod, REDUCE_PROD)
DEFINE_REDUCTION(logsumexp, REDUCE_LOGSUMEXP)
DEFINE_REDUCTION(max, REDUCE_MAX)
DEFINE_REDUCTION(min, REDUCE_MIN)
DEFINE_REDUCTION(argmax, REDUCE_ARGMAX)
DEFINE_REDUCTION(argmin, REDUCE_ARGMIN)
DEFINE_REDUCTION(count_nonzero, REDUCE_COUNT_NONZERO)
DEFINE_REDUCTION(any, REDUCE_ANY)
DEFINE_REDUCTION(all, REDUCE_ALL)

static tycho_status check_correction(double correction) {
  if (isfinite(correction) && correction >= 0) return TYCHO_OK;
  return FAIL(ARGUMENT, "correction must be finite and 0 or more, got %g", without_payload(correction));
}

tycho_status run_var(Op *op, const var_arguments *arguments) {
  TRY(check_correction(arguments->correction));
  return reduce(op, REDUCE_VAR, arguments->correction, arguments->x->view, &arguments->axis,
                arguments->keepdims);
}

tycho_status run_std(Op *op, const std_arguments *arguments) {
  TRY(check_correction(arguments->correction));
  return reduce(op, REDUCE_STD, arguments->correction, arguments->x->view, &arguments->axis,
                arguments->keepdims);
}

static Reduction norm_of_order(double ord, tycho_dtype dtype) {
  if (ord == 0) return REDUCE_NORM_0;
  if (ord == 1) return REDUCE_NORM_1;
  // The squares of every other dtype fit float64.
  if (ord == 2) return dtype == TYCHO_FLOAT64 ? REDUCE_NORM_2_SCALED : REDUCE_NORM_2;
  if (isinf(ord)) return ord > 0 ? REDUCE_NORM_MAX : REDUCE_NORM_MIN;
  return ord > 0 ? REDUCE_NORM_POSITIVE : REDUCE_NORM_NEGATIVE;
}

tycho_status run_vector_norm(Op *op, const vector_norm_arguments *arguments) {
  const View *x = &arguments->x->view;
  if (isnan(arguments->ord)) return FAIL(ARGUMENT, "ord must be a number or infinite, got NaN");
  Reduction reduction = norm_of_order(arguments->ord, x->layout.dtype);
  return reduce(op, reduction, arguments->ord, *x, &arguments->axis, arguments->keepdims);
}

tycho_status tycho_array_var(tycho_stream *stream, tycho_array **out, const tycho_array *x, double correction,
                             const tycho_reduce_options *options) {
  return call_var(stream, &out,
                  &(var_arguments){x, axes_of(options), options && options->keepdims, correction});
}

tycho_status tycho_array_std(tycho_stream *stream, tycho_array **out, const tycho_array *x, double correction,
                             const tycho_reduce_options *options) {
  return call_std(stream, &out,
                  &(std_arguments){x, axes_of(options), options && options->keepdims, correction});
}

tycho_status tycho_array_vector_norm(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                     double ord, const tycho_reduce_options *options) {
  return call_vector_norm(stream, &out,
                          &(vector_norm_arguments){x, axes_of(options), options && options->keepdims, ord});
}
