// take_nd and put_nd. The indexed axes become one axis, which steps through all the memory that they span,
// and the indices become one index into it. What remains is a `take` or a `copy_indexed`.
#include <stdlib.h>

#include "ops/copy/fill.h"
#include "ops/frame.h"
#include "ops/indexing/index.h"

typedef struct Raveled {
  int axis;
  tycho_shape index_shape;
  tycho_shape shape;  // of the selected elements
} Raveled;

static tycho_status find_shapes(Raveled *raveled, const View *x, ArrayList indices, int64_t axis) {
  const tycho_shape *whole = &x->layout.shape;
  TRY(shape_axis(&raveled->axis, whole, axis));
  if (indices.count > (size_t)(whole->rank - raveled->axis)) {
    return FAIL(ARGUMENT, "%zu indices from axis %d on are too many for the shape %s", indices.count,
                raveled->axis, shape_text(whole).text);
  }
  tycho_shape *joined = &raveled->index_shape;
  *joined = (tycho_shape){0};
  for (size_t i = 0; i < indices.count; i++) {
    const View *index = &indices.items[i]->view;
    TRY(op_check_integers(index, "an index"));
    if (shape_join(joined, &index->layout.shape)) continue;
    return FAIL(ARGUMENT, "the indices must broadcast together, got %s and %s", shape_text(joined).text,
                shape_text(&index->layout.shape).text);
  }
  int rank = whole->rank - (int)indices.count + joined->rank;
  if (rank > TYCHO_MAX_RANK)
    return FAIL(ARGUMENT, "a shape has at most %d dimensions, but the selection needs %d", TYCHO_MAX_RANK,
                rank);
  Layout selected = x->layout;
  for (size_t i = 0; i < indices.count; i++) layout_remove_axis(&selected, raveled->axis);
  for (int i = 0; i < joined->rank; i++) layout_insert_axis(&selected, raveled->axis + i, joined->dims[i]);
  raveled->shape = selected.shape;
  TRY(shape_check(&raveled->shape, x->layout.dtype));
  if (shape_count(whole) || !shape_count(&raveled->shape)) return TYCHO_OK;
  return FAIL(ARGUMENT, "every index is out of range for an axis of length 0");
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return b ? greatest_common_divisor(b, a % b) : llabs(a);
}

// Replaces the task's axes of `x` by one that starts at their lowest address, and gives the task the steps
// along it.
static tycho_status merge_axes(Layout *x, RavelTask *task, int axis) {
  int64_t unit = 0, length = 1, count = 0;
  for (int i = 0; i < task->count; i++) {
    task->lengths[i] = x->shape.dims[axis + i];
    task->steps[i] = task->lengths[i] > 1 ? x->strides[axis + i] : 0;
    unit = greatest_common_divisor(unit, task->steps[i]);
  }
  for (int i = 0; i < task->count; i++) {
    if (unit) task->steps[i] /= unit;
    int64_t reach = (task->lengths[i] - 1) * task->steps[i];
    if (reach < 0) task->origin -= reach;
    length += llabs(reach);
    layout_remove_axis(x, axis);
  }
  if (__builtin_mul_overflow(layout_count(x) * dtype_size(x->dtype), length, &count))
    return FAIL(UNSUPPORTED, "the indexed axes lie too far apart in memory; call contiguous first");
  layout_insert_axis(x, axis, length);
  x->strides[axis] = unit;
  x->data -= task->origin * unit * dtype_size(x->dtype);
  return TYCHO_OK;
}

// `result` has the shape of the indices, and holds the values of a put.
static void set_layouts(RavelTask *task, const View *result, ArrayList indices) {
  task->layouts[0] = result->layout;
  for (size_t i = 0; i < indices.count; i++) {
    task->layouts[1 + i] = indices.items[i]->view.layout;
    layout_broadcast(&task->layouts[1 + i], &result->layout.shape);
  }
  layouts_coalesce(task->layouts, 1 + task->count);
}

// `x` is NULL for RAVEL_POSITIONS.
static tycho_status submit_ravel(Op *op, const RavelTask *task, const View *result, ArrayList indices,
                                 const View *x) {
  bool puts = task->action.mode == RAVEL_PUT;
  Access accesses[3 + TYCHO_MAX_RANK] = {access_to(result, !puts)};
  size_t count = 1;
  for (; count <= indices.count; count++) accesses[count] = access_to(&indices.items[count - 1]->view, false);
  if (x) accesses[count++] = access_to(x, false);  // by a put too, since most of it may stay
  if (puts) accesses[count++] = access_to(x, true);
  return op_submit(
      op,
      &(Work){
          .accesses = accesses, .access_count = count, .task = task, .kind = TASK_RAVEL, .may_fault = true});
}

static tycho_status select_rows(Op *op, Selection *selection, const Raveled *raveled, const View *x,
                                ArrayList indices) {
  const View *first = &indices.items[0]->view;
  *selection =
      (Selection){*x, *first, raveled->axis, indices.count == 1 && is_signed_integer(first->layout.dtype)};
  if (indices.count == 1) return TYCHO_OK;

  RavelTask task = {.count = (int)indices.count};
  TRY(merge_axes(&selection->x.layout, &task, raveled->axis));
  bool is_long = selection->x.layout.shape.dims[raveled->axis] > INT32_MAX;
  TRY(op_scratch(op, &selection->index, &raveled->index_shape, is_long ? TYCHO_INT64 : TYCHO_INT32));
  set_layouts(&task, &selection->index, indices);
  return submit_ravel(op, &task, &selection->index, indices, NULL);
}

static bool picks_elements(const View *x, ArrayList indices) {
  return indices.count > 1 && indices.count == (size_t)x->layout.shape.rank;
}

// With an index for every axis, the kernel that finds the elements also copies them.
static tycho_status describe_move(RavelTask *task, RavelMode mode, const View *values, const View *x,
                                  ArrayList indices) {
  *task = (RavelTask){.count = (int)indices.count};
  Layout merged = x->layout;
  TRY(merge_axes(&merged, task, 0));
  task->action = (RavelAction){mode, merged.data, merged.strides[0] * dtype_size(merged.dtype),
                               dtype_size(merged.dtype)};
  set_layouts(task, values, indices);
  return TYCHO_OK;
}

tycho_status run_take_nd(Op *op, const take_nd_arguments *arguments) {
  const View *x = &arguments->x->view;
  ArrayList indices = arguments->indices;
  Raveled raveled;
  View out;
  bool is_new = !op_result_is_given(op);
  TRY(find_shapes(&raveled, x, indices, arguments->axis));
  TRY(op_result(op, &out, &raveled.shape));
  if (shape_count(&raveled.shape) == 0) return TYCHO_OK;
  if (is_new && picks_elements(x, indices)) {
    RavelTask task;
    TRY(describe_move(&task, RAVEL_TAKE, &out, x, indices));
    return submit_ravel(op, &task, &out, indices, x);
  }
  Selection selection;
  TRY(select_rows(op, &selection, &raveled, x, indices));
  return selection_take(op, &selection, &out, is_new);
}

tycho_status tycho_array_take_nd(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                 const tycho_array *const *indices, size_t count, int64_t axis) {
  return call_take_nd(stream, &out, &(take_nd_arguments){x, {indices, count}, axis});
}

// Gives the values the dtype and the shape of the selected elements. As in NumPy, leading axes of length 1
// may be surplus.
static tycho_status spread_values(Op *op, View *values, const tycho_operand *given, const tycho_shape *shape,
                                  tycho_dtype dtype) {
  TRY(operand_view(op, values, given, dtype));
  Layout *layout = &values->layout;
  while (layout->shape.rank > shape->rank && layout->shape.dims[0] == 1) layout_remove_axis(layout, 0);
  if (layout_broadcast(layout, shape)) return TYCHO_OK;
  return FAIL(ARGUMENT, "cannot broadcast %s to %s", shape_text(&layout->shape).text, shape_text(shape).text);
}

// Whether all entries of the index bring the same values, so that it does not matter which duplicate wins.
static bool values_agree(const Layout *values, const Raveled *raveled) {
  for (int axis = raveled->axis; axis < raveled->axis + raveled->index_shape.rank; axis++) {
    if (values->shape.dims[axis] > 1 && values->strides[axis]) return false;
  }
  return true;
}

static bool suits_ravel_put(const View *x, const View *values, ArrayList indices) {
  for (size_t i = 0; i < indices.count; i++) {
    if (views_overlap(x, &indices.items[i]->view)) return false;
  }
  return picks_elements(x, indices) && !views_overlap(x, values);
}

static bool can_put(const Backend *backend, const RavelTask *task) {
  return backend->ravel_puts ? backend->ravel_puts(task) : layout_count(task->layouts) <= MOST_RAVEL_PUTS;
}

tycho_status run_put_nd(Op *op, const put_nd_arguments *arguments) {
  const View *x = &arguments->x->view;
  Raveled raveled;
  View values;
  TRY(find_shapes(&raveled, x, arguments->indices, arguments->axis));
  TRY(spread_values(op, &values, &arguments->values, &raveled.shape, x->layout.dtype));
  if (shape_count(&raveled.shape) == 0) return TYCHO_OK;
  bool unique = arguments->unique || values_agree(&values.layout, &raveled);
  if (suits_ravel_put(x, &values, arguments->indices)) {
    RavelTask task;
    TRY(describe_move(&task, RAVEL_PUT, &values, x, arguments->indices));
    task.may_collide = !unique;
    if (can_put(op->stream->device->backend, &task))
      return submit_ravel(op, &task, &values, arguments->indices, x);
  }
  Selection selection;
  TRY(select_rows(op, &selection, &raveled, x, arguments->indices));
  tycho_shape list = shape_flat(shape_count(&raveled.index_shape)), rows = selection.x.layout.shape;
  rows.dims[raveled.axis] = list.dims[0];
  TRY(reshape_or_pack(op, &selection.index, &list));
  TRY(reshape_or_pack(op, &values, &rows));
  return selection_put(op, &selection, &values, unique);
}

tycho_status tycho_array_put_nd(tycho_stream *stream, tycho_array *x, const tycho_array *const *indices,
                                size_t count, const tycho_operand *values, int64_t axis) {
  REQUIRE(values);
  return call_put_nd(stream, NULL, &(put_nd_arguments){x, {indices, count}, *values, axis, false});
}
