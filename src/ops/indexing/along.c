// take_along_axis, put_along_axis and scatter_add, which are one kernel: see AlongTask.
#include "ops/frame.h"
#include "ops/rows.h"
#include "tycho/indexed.h"

// Gives the shape that the index takes: its own length on the axis, and on the others what both broadcast to.
static tycho_status find_shape(tycho_shape *shape, int *axis, const View *x, const View *index,
                               int64_t given_axis) {
  const tycho_shape *own = &x->layout.shape, *entries = &index->layout.shape;
  TRY(shape_axis(axis, own, given_axis));
  if (entries->rank != own->rank) {
    return FAIL(ARGUMENT, "the index must have as many axes as the array %s, got %s", shape_text(own).text,
                shape_text(entries).text);
  }
  *shape = *own;
  shape->dims[*axis] = entries->dims[*axis];
  if (!shape_join(shape, entries)) {
    return FAIL(ARGUMENT, "apart from axis %d, the array %s and the index %s must broadcast together", *axis,
                shape_text(own).text, shape_text(entries).text);
  }
  TRY(shape_check(shape, x->layout.dtype));
  if (own->dims[*axis] > 0 || shape_count(shape) == 0) return TYCHO_OK;
  return FAIL(ARGUMENT, "in the index, every index is out of range for an axis of length 0");
}

// `values` has the shape of the entries, and no storage if it is the task's constant.
static tycho_status launch_along(Op *op, AlongTask *task, const View *x, View index, const View *values,
                                 int axis) {
  bool takes = task->mode == ALONG_TAKE;
  const View *written = takes ? values : x;
  tycho_dtype dtype = index.layout.dtype;
  bool is_readable = dtype == TYCHO_INT32 || dtype_size(dtype) == 8;
  if (!is_readable || views_overlap(&index, written))
    TRY(pack(op, &index, is_readable ? dtype : TYCHO_INT64));

  tycho_shape shape = values->layout.shape;
  Layout layouts[] = {x->layout, values->layout, index.layout};
  layout_broadcast(&layouts[2], &shape);  // the shapes are checked, so neither can fail
  shape.dims[axis] = x->layout.shape.dims[axis];
  layout_broadcast(&layouts[0], &shape);
  if (takes) {
    rows_describe((Rows *[]){&task->values, &task->x, &task->index},
                  (Layout[]){layouts[1], layouts[0], layouts[2]}, 3, axis);
  } else {
    rows_describe((Rows *[]){&task->x, &task->values, &task->index}, layouts, 3, axis);
  }
  // Duplicates do no harm where they all bring one value.
  if (task->values.length == 1 || task->values.stride == 0) task->may_collide = false;
  // A scatter counts as reading `x` too, since most of it may stay.
  const View *source = !takes && values->storage ? values : NULL;
  return op_launch(op, &(KernelCall){TASK_ALONG, task, {x, &index, source}, {written}, .may_fault = true});
}

tycho_status run_take_along_axis(Op *op, const take_along_axis_arguments *arguments) {
  const View *x = &arguments->x->view, *index = &arguments->index->view;
  tycho_shape shape;
  int axis = 0;
  View out;
  TRY(find_shape(&shape, &axis, x, index, arguments->axis));
  TRY(op_result(op, &out, &shape));
  if (shape_count(&shape) == 0) return TYCHO_OK;
  return launch_along(op, &(AlongTask){.mode = ALONG_TAKE}, x, *index, &out, axis);
}

// Brings the values to the dtype of `x` and to the shape, apart from the memory of `x`.
static tycho_status open_values(Op *op, View *values, uint64_t *constant, const tycho_operand *given,
                                const View *x, const tycho_shape *shape) {
  tycho_dtype dtype = x->layout.dtype;
  if (!given->array) {
    *values = (View){.layout = {.dtype = dtype, .shape = *shape}};
    return tycho_scalar_store(constant, dtype, given->scalar);
  }
  *values = given->array->view;
  Layout tried = values->layout;
  if (!layout_broadcast(&tried, shape)) {
    return FAIL(ARGUMENT, "the values must broadcast to the shape of the index, %s, got %s",
                shape_text(shape).text, shape_text(&tried.shape).text);
  }
  if (values->layout.dtype != dtype || views_overlap(values, x)) TRY(pack(op, values, dtype));
  layout_broadcast(&values->layout, shape);
  return TYCHO_OK;
}

static tycho_status scatter(Op *op, AlongTask *task, const View *x, const View *index,
                            const tycho_operand *given, int64_t given_axis) {
  tycho_shape shape;
  int axis = 0;
  View values;
  TRY(find_shape(&shape, &axis, x, index, given_axis));
  if (!shape_equal_beside(&shape, &x->layout.shape, axis)) {
    return FAIL(ARGUMENT, "apart from axis %d, the index must broadcast to the array %s, got %s", axis,
                shape_text(&x->layout.shape).text, shape_text(&index->layout.shape).text);
  }
  TRY(open_values(op, &values, &task->constant, given, x, &shape));
  return shape_count(&shape) == 0 ? TYCHO_OK : launch_along(op, task, x, *index, &values, axis);
}

tycho_status run_put_along_axis(Op *op, const put_along_axis_arguments *arguments) {
  return scatter(op, &(AlongTask){.mode = ALONG_PUT, .may_collide = !arguments->unique}, &arguments->x->view,
                 &arguments->index->view, &arguments->values, arguments->axis);
}

tycho_status run_scatter_add(Op *op, const scatter_add_arguments *arguments) {
  return scatter(op, &(AlongTask){.mode = ALONG_ADD}, &arguments->x->view, &arguments->index->view,
                 &arguments->values, arguments->axis);
}

tycho_status tycho_array_take_along_axis(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                         const tycho_array *index, int64_t axis) {
  return call_take_along_axis(stream, &out, &(take_along_axis_arguments){x, index, axis});
}

tycho_status tycho_array_put_along_axis(tycho_stream *stream, tycho_array *x, const tycho_array *index,
                                        const tycho_operand *values, int64_t axis, bool unique) {
  REQUIRE(values);
  return call_put_along_axis(stream, NULL, &(put_along_axis_arguments){x, index, *values, axis, unique});
}

tycho_status tycho_array_scatter_add(tycho_stream *stream, tycho_array *x, const tycho_array *index,
                                     const tycho_operand *values, int64_t axis) {
  REQUIRE(values);
  return call_scatter_add(stream, NULL, &(scatter_add_arguments){x, index, *values, axis});
}
