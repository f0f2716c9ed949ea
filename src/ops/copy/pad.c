// pad, roll and tile, which all read an array past its ends: see backend/pad.h.
#include <inttypes.h>
#include <string.h>

#include "ops/copy/fill.h"
#include "ops/frame.h"

static bool is_padded(const PadTask *task, int axis) {
  return task->before[axis] || task->dst.shape.dims[axis] != task->src.shape.dims[axis];
}

// An axis without padding joins the one before it, unless that one mirrors or repeats its edge.
static bool joins_previous(const PadTask *task, int axis) {
  bool keeps_order = task->mode == TYCHO_PAD_CONSTANT || task->mode == TYCHO_PAD_WRAP;
  if (is_padded(task, axis) || (!keeps_order && is_padded(task, axis - 1))) return false;
  int64_t dim = task->dst.shape.dims[axis];
  return task->dst.strides[axis - 1] == task->dst.strides[axis] * dim &&
         task->src.strides[axis - 1] == task->src.strides[axis] * dim;
}

static void remove_axis(PadTask *task, int axis) {
  layout_remove_axis(&task->dst, axis);
  layout_remove_axis(&task->src, axis);
  memmove(task->before + axis, task->before + axis + 1,
          (size_t)(task->dst.shape.rank - axis) * sizeof *task->before);
}

// Rewrites the task with fewer axes, and so with longer rows.
static void coalesce(PadTask *task) {
  for (int axis = task->dst.shape.rank - 1; axis >= 0; axis--) {
    if (task->dst.shape.dims[axis] == 1) {
      remove_axis(task, axis);
    } else if (task->src.shape.dims[axis] == 1 && task->mode != TYCHO_PAD_CONSTANT) {
      task->src.shape.dims[axis] = task->dst.shape.dims[axis];
      task->src.strides[axis] = task->before[axis] = 0;
    }
  }
  for (int axis = task->dst.shape.rank - 1; axis > 0; axis--) {
    if (!joins_previous(task, axis)) continue;
    task->before[axis] = task->before[axis - 1] * task->dst.shape.dims[axis];
    task->dst.shape.dims[axis] *= task->dst.shape.dims[axis - 1];
    task->src.shape.dims[axis] *= task->src.shape.dims[axis - 1];
    remove_axis(task, axis - 1);
  }
}

// `out` and `x` have one rank. Without any padding left this is a copy, which is better at transposed arrays.
static tycho_status launch_pad(Op *op, PadTask *task, View out, View x) {
  if (layout_count(&out.layout) == 0) return TYCHO_OK;
  task->dst = out.layout;
  task->src = x.layout;
  coalesce(task);
  for (int axis = 0; axis < task->dst.shape.rank; axis++) {
    if (is_padded(task, axis))
      return op_launch(op, &(KernelCall){TASK_PAD, task, .reads = {&x}, .writes = {&out}});
  }
  out.layout = task->dst;
  x.layout = task->src;
  return copy_elements(op, &out, &x);
}

// Gives the task each axis's leading width, and `shape` both.
static tycho_status add_widths(PadTask *task, tycho_shape *shape, const Widths *widths, const Axes *axes) {
  const tycho_shape old = *shape;
  int count = axes->given ? axes->count : old.rank;
  if (widths->count != 1 && widths->count != count) {
    return FAIL(ARGUMENT, "the widths must be one pair, or a pair for each of %d axes, got %d pairs", count,
                widths->count);
  }
  bool padded[TYCHO_MAX_RANK] = {0};
  for (int i = 0; i < count; i++) {
    int axis = i, pair = widths->count == 1 ? 0 : i;
    if (axes->given) TRY(shape_axis(&axis, &old, axes->items[i]));
    if (padded[axis]) return FAIL(ARGUMENT, "axis %d appears twice", axis);
    padded[axis] = true;
    int64_t before = widths->before[pair], after = widths->after[pair];
    if ((uint64_t)(before | after) >> 53) {
      return FAIL(ARGUMENT, "a width must be 0 or more and under 2^53, got %" PRId64 " and %" PRId64, before,
                  after);
    }
    if (before + after && !old.dims[axis] && task->mode != TYCHO_PAD_CONSTANT)
      return FAIL(ARGUMENT, "axis %d is empty, so only a constant can pad it", axis);
    task->before[axis] = before;
    shape->dims[axis] += before + after;
  }
  return TYCHO_OK;
}

tycho_status run_pad(Op *op, const pad_arguments *arguments) {
  const View *x = &arguments->x->view;
  if ((unsigned)arguments->mode > TYCHO_PAD_WRAP) return FAIL(ARGUMENT, "unknown mode %d", arguments->mode);
  PadTask task = {.mode = (tycho_pad_mode)arguments->mode};
  if (task.mode != TYCHO_PAD_CONSTANT && scalar_to_double(arguments->value) != 0)
    return FAIL(ARGUMENT, "only the mode \"constant\" takes a value");
  TRY(fill_pattern(&task.pattern, x->layout.dtype, arguments->value));
  tycho_shape shape = x->layout.shape;
  TRY(add_widths(&task, &shape, &arguments->widths, &arguments->axis));
  TRY(shape_check(&shape, x->layout.dtype));
  View out;
  TRY(op_result(op, &out, &shape));
  return layout_count(&x->layout) ? launch_pad(op, &task, out, *x)
                                  : fill_constant(op, &out, arguments->value);
}

tycho_status tycho_array_pad(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                             const tycho_pad_options *options) {
  REQUIRE(x);
  REQUIRE(options);
  pad_arguments arguments = {
      .x = x, .widths.count = x->view.layout.shape.rank, .mode = (int)options->mode, .value = options->value};
  memcpy(arguments.widths.before, options->before, sizeof options->before);
  memcpy(arguments.widths.after, options->after, sizeof options->after);
  return call_pad(stream, &out, &arguments);
}

// As in NumPy, one shift serves any number of axes, one axis any number of shifts, and an axis may repeat.
static tycho_status add_shifts(PadTask *task, const tycho_shape *shape, const tycho_shape *shifts,
                               const Axes *axes) {
  int count = shifts->rank == 1 ? axes->count : shifts->rank;
  if (axes->count != count && axes->count != 1)
    return FAIL(ARGUMENT, "expected an axis for each shift, got %d shifts and %d axes", count, axes->count);
  for (int i = 0; i < count; i++) {
    int axis = 0;
    TRY(shape_axis(&axis, shape, axes->items[axes->count == 1 ? 0 : i]));
    int64_t dim = shape->dims[axis], shift = shifts->dims[shifts->rank == 1 ? 0 : i];
    if (dim) task->before[axis] = (task->before[axis] + shift % dim + dim) % dim;
  }
  return TYCHO_OK;
}

tycho_status run_roll(Op *op, const roll_arguments *arguments) {
  View x = arguments->x->view, out;
  bool is_flat = !arguments->axis.given;
  tycho_shape shape = is_flat ? shape_flat(layout_count(&x.layout)) : x.layout.shape;
  PadTask task = {.mode = TYCHO_PAD_WRAP};
  TRY(add_shifts(&task, &shape, &arguments->shift, is_flat ? &(Axes){.count = 1} : &arguments->axis));
  TRY(op_result(op, &out, &x.layout.shape));
  if (is_flat) {
    TRY(reshape_or_pack(op, &x, &shape));
    TRY(op_fit_result(op, &out, &shape));
  }
  return launch_pad(op, &task, out, x);
}

tycho_status tycho_array_roll(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                              const int64_t *shift, const int64_t *axes, int count) {
  REQUIRE(shift);
  if (count < 0 || count > TYCHO_MAX_RANK)
    return FAIL(ARGUMENT, "expected 0 to %d shifts, got %d", TYCHO_MAX_RANK, count);
  roll_arguments arguments = {.x = x, .shift.rank = count, .axis = {.given = axes != NULL, .count = count}};
  memcpy(arguments.shift.dims, shift, (size_t)count * sizeof *shift);
  if (axes) memcpy(arguments.axis.items, axes, (size_t)count * sizeof *axes);
  return call_roll(stream, &out, &arguments);
}

tycho_status run_tile(Op *op, const tile_arguments *arguments) {
  const tycho_shape *repeats = &arguments->repeats;
  View x = arguments->x->view, out;
  if (repeats->rank < 0 || repeats->rank > TYCHO_MAX_RANK)
    return FAIL(ARGUMENT, "expected 0 to %d repeats, got %d", TYCHO_MAX_RANK, repeats->rank);
  while (x.layout.shape.rank < repeats->rank) layout_insert_axis(&x.layout, 0, 1);
  tycho_shape shape = x.layout.shape;
  for (int i = 0; i < repeats->rank; i++) {
    int64_t *dim = &shape.dims[shape.rank - repeats->rank + i];
    if (repeats->dims[i] < 0)
      return FAIL(ARGUMENT, "the repeats must not be negative, got %s", shape_text(repeats).text);
    if (__builtin_mul_overflow(*dim, repeats->dims[i], dim)) *dim = INT64_MAX;
  }
  TRY(shape_check(&shape, x.layout.dtype));
  TRY(op_result(op, &out, &shape));
  return launch_pad(op, &(PadTask){.mode = TYCHO_PAD_WRAP}, out, x);
}

tycho_status tycho_array_tile(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                              const tycho_shape *repeats) {
  REQUIRE(repeats);
  return call_tile(stream, &out, &(tile_arguments){x, *repeats});
}
