// topk.
#include <inttypes.h>

#include "ops/frame.h"
#include "ops/rows.h"
#include "tycho/reduce.h"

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
  shape.dims[axis] = k;
  View values, indices;
  TRY(op_result(op, &values, &shape));
  TRY(op_result(op, &indices, &shape));
  if (shape_count(&shape) == 0) return TYCHO_OK;

  TopkTask task = {.smallest = !arguments->largest};
  Layout layouts[] = {x->layout, values.layout, indices.layout};
  rows_describe((Rows *[]){&task.x, &task.values, &task.indices}, layouts, 3, axis);
  return op_launch(op, &(KernelCall){TASK_TOPK, &task, .reads = {x}, .writes = {&values, &indices}});
}

tycho_status tycho_array_topk(tycho_stream *stream, tycho_array **values, tycho_array **indices,
                              const tycho_array *x, int64_t k, const tycho_topk_options *options) {
  topk_arguments arguments = {x, k, .axis = options && options->has_axis ? options->axis : -1,
                              .largest = !options || !options->smallest};
  return call_topk(stream, (tycho_array * *[]){values, indices}, &arguments);
}
