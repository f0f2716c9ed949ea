// topk.
#include <inttypes.h>

#include "ops/cast.h"
#include "ops/rows.h"
#include "tycho/reduce.h"

static tycho_status launch_topk(const Launch *launch, const void *task) {
  return launch->backend->topk(launch->queue, task, launch->workspace);
}

static tycho_status submit_topk(Op *op, const View *values, const View *indices, const View *x, int axis,
                                bool smallest) {
  TopkTask task = {.smallest = smallest};
  Layout layouts[] = {x->layout, values->layout, indices->layout};
  rows_describe((Rows *[]){&task.x, &task.values, &task.indices}, layouts, 3, axis);
  const Backend *backend = op->stream->device->backend;
  Access accesses[] = {access_to(x, false), access_to(values, true), access_to(indices, true)};
  return submit(op->stream, &(Work){
                                .accesses = accesses,
                                .access_count = 3,
                                .workspace = backend->topk_workspace ? backend->topk_workspace(&task) : 0,
                                .launch = launch_topk,
                                .task = &task,
                                .name = "topk",
                            });
}

// An Op holds one output, so the indices have their own.
static tycho_status topk(Op *op, Op *indices_op, const tycho_array *given_values,
                         const tycho_array *given_indices, View x, int64_t k,
                         const tycho_topk_options *options) {
  tycho_shape shape = x.layout.shape;
  int axis = 0;
  TRY(op_check_input(op, &x, "the array"));
  TRY(shape_axis(&axis, &shape, options->has_axis ? options->axis : -1));
  if (k < 0 || k > shape.dims[axis]) {
    return FAIL(ARGUMENT, "k must be from 0 to %" PRId64 ", the length of axis %d, got %" PRId64,
                shape.dims[axis], axis, k);
  }
  shape.dims[axis] = k;
  View values, indices;
  TRY(op_output(op, &values, given_values, &x, &shape, x.layout.dtype));
  TRY(op_output(indices_op, &indices, given_indices, &x, &shape, TYCHO_INT64));
  if (shape_count(&shape) == 0) return TYCHO_OK;
  if (views_overlap(&values, &indices))
    return FAIL(ARGUMENT,
                "the values and the indices must lie in separate ranges of memory, but they overlap");
  if (views_overlap(&values, &x) || views_overlap(&indices, &x)) TRY(pack(op, &x, x.layout.dtype));
  return submit_topk(op, &values, &indices, &x, axis, options->smallest);
}

tycho_status tycho_array_topk(tycho_stream *stream, tycho_array **values, tycho_array **indices,
                              const tycho_array *x, int64_t k, const tycho_topk_options *options) {
  static const tycho_topk_options DEFAULTS = {0};
  REQUIRE(values);
  REQUIRE(indices);
  REQUIRE(x);
  if (values == indices)
    return FAIL(ARGUMENT, "the values and the indices must be two arrays, got one twice");
  Op op, indices_op;
  TRY(op_open(&op, stream, x->view.device));
  indices_op = op;  // which holds nothing yet
  tycho_status status = topk(&op, &indices_op, *values, *indices, x->view, k, options ? options : &DEFAULTS);
  return op_close(&op, values, op_close(&indices_op, indices, status));
}
