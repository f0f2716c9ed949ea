// sort, argsort and topk.
#include "ops/order/sort.h"

#include <inttypes.h>

#include "ops/frame.h"
#include "ops/rows.h"
#include "tycho/order.h"
#include "tycho/reduce.h"

tycho_status sort_check_length(int64_t length) {
  if (length <= LONGEST_SORT) return TYCHO_OK;
  return FAIL(UNSUPPORTED, "at most %d elements can be put in order, got %" PRId64, LONGEST_SORT, length);
}

static tycho_status launch_sort(const Op *op, TaskKind kind, SortTask task, const View *values,
                                const View *indices, const View *x, int axis) {
  const View *first = values ? values : indices;
  if (layout_count(&first->layout) == 0) return TYCHO_OK;
  Layout unwanted = {.dtype = x->layout.dtype, .shape = first->layout.shape};
  Layout layouts[] = {x->layout, values ? values->layout : unwanted, indices ? indices->layout : unwanted};
  rows_describe((Rows *[]){&task.x, &task.values, &task.indices}, layouts, 3, axis);
  return op_launch(op, &(KernelCall){kind, &task, .reads = {x}, .writes = {first, values ? indices : NULL}});
}

tycho_status sort_flat(const Op *op, const View *values, const View *indices, const View *x) {
  return launch_sort(op, TASK_SORT, (SortTask){.may_drop_signs = true}, values, indices, x, 0);
}

static tycho_status open_sort(Op *op, View *out, int *axis, const View *x, int64_t given_axis) {
  TRY(shape_axis(axis, &x->layout.shape, given_axis));
  TRY(sort_check_length(x->layout.shape.dims[*axis]));
  return op_result(op, out, &x->layout.shape);
}

tycho_status run_sort(Op *op, const sort_arguments *arguments) {
  View values;
  int axis = 0;
  TRY(open_sort(op, &values, &axis, &arguments->x->view, arguments->axis));
  return launch_sort(op, TASK_SORT, (SortTask){.descending = arguments->descending}, &values, NULL,
                     &arguments->x->view, axis);
}

tycho_status run_argsort(Op *op, const argsort_arguments *arguments) {
  View indices;
  int axis = 0;
  TRY(open_sort(op, &indices, &axis, &arguments->x->view, arguments->axis));
  return launch_sort(op, TASK_SORT, (SortTask){.descending = arguments->descending}, NULL, &indices,
                     &arguments->x->view, axis);
}

tycho_status run_topk(Op *op, const topk_arguments *arguments) {
  const View *x = &arguments->x->view;
  tycho_shape shape = x->layout.shape;
  int64_t k = arguments->k;
  int axis = 0;
  TRY(shape_axis(&axis, &shape, arguments->axis));
  if (k < 0 || k > shape.dims[axis]) {
    return FAIL(ARGUMENT, "k must be from 0 to %" PRId64 ", the length of axis %d, got %" PRId64,
                shape.dims[axis], axis, k);
  }
  TRY(sort_check_length(k));
  shape.dims[axis] = k;
  View values, indices;
  TRY(op_result(op, &values, &shape));
  TRY(op_result(op, &indices, &shape));
  return launch_sort(op, TASK_TOPK, (SortTask){.descending = arguments->largest}, &values, &indices, x, axis);
}

static int64_t axis_of(const tycho_sort_options *options) {
  return options && options->has_axis ? options->axis : -1;
}

tycho_status tycho_array_sort(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                              const tycho_sort_options *options) {
  return call_sort(stream, &out, &(sort_arguments){x, axis_of(options), options && options->descending});
}

tycho_status tycho_array_argsort(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                 const tycho_sort_options *options) {
  return call_argsort(stream, &out,
                      &(argsort_arguments){x, axis_of(options), options && options->descending});
}

tycho_status tycho_array_topk(tycho_stream *stream, tycho_array **values, tycho_array **indices,
                              const tycho_array *x, int64_t k, const tycho_topk_options *options) {
  topk_arguments arguments = {x, k, .axis = options && options->has_axis ? options->axis : -1,
                              .largest = !options || !options->smallest};
  return call_topk(stream, (tycho_array * *[]){values, indices}, &arguments);
}
