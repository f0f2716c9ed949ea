// searchsorted.
#include "ops/copy/fill.h"
#include "ops/frame.h"
#include "tycho/order.h"

// A number is rounded to a wide float, as in a comparison. Any other dtype must hold it exactly.
static tycho_dtype dtype_for_number(tycho_dtype dtype, tycho_scalar number) {
  if (is_wide_float(dtype)) return dtype;
  uint64_t element = 0;
  bool fits = tycho_scalar_store(&element, dtype, number) == TYCHO_OK &&
              scalar_to_double(tycho_scalar_load(&element, dtype)) == scalar_to_double(number);
  return fits ? dtype : TYCHO_FLOAT64;
}

// With several sorted rows, the last axis of the values counts those that are sought in one row.
static tycho_status find_shape(tycho_shape *shape, const tycho_shape *sorted, const tycho_shape *values) {
  *shape = *values;
  if (sorted->rank == 1) return TYCHO_OK;
  tycho_shape rows = *sorted;
  rows.dims[rows.rank - 1] = 1;
  if (shape_join(shape, &rows)) return TYCHO_OK;
  return FAIL(ARGUMENT,
              "apart from their last axes, the sorted array %s and the values %s must broadcast together",
              shape_text(sorted).text, shape_text(values).text);
}

tycho_status run_searchsorted(Op *op, const searchsorted_arguments *arguments) {
  const tycho_operand *given = &arguments->values;
  View sorted = arguments->sorted->view, values, out;
  tycho_shape shape;
  if (arguments->side != TYCHO_SIDE_LEFT && arguments->side != TYCHO_SIDE_RIGHT)
    return FAIL(ARGUMENT, "%d is no side", arguments->side);
  TRY(find_shape(&shape, &sorted.layout.shape,
                 given->array ? &given->array->view.layout.shape : &(tycho_shape){0}));
  TRY(op_result(op, &out, &shape));
  if (shape_count(&shape) == 0) return TYCHO_OK;

  tycho_dtype dtype = given->array ? dtype_promote(sorted.layout.dtype, given->array->view.layout.dtype)
                                   : dtype_for_number(sorted.layout.dtype, given->scalar);
  if (sorted.layout.dtype != dtype) TRY(pack(op, &sorted, dtype));
  TRY(operand_view(op, &values, given, dtype));
  int last = sorted.layout.shape.rank - 1;
  int64_t length = sorted.layout.shape.dims[last];
  Layout layouts[] = {out.layout, values.layout, sorted.layout}, *starts = &layouts[2];
  starts->shape.dims[last] = 1;
  if (last == 0 || length == 0) starts->shape.rank = 0;
  for (int i = 1; i < 3; i++)
    layout_broadcast(&layouts[i], &shape);  // the shapes are checked, so it cannot fail
  layouts_sort_axes(layouts, 3);
  layouts_coalesce(layouts, 3);
  SearchTask task = {layouts[0],
                     layouts[1],
                     *starts,
                     length,
                     sorted.layout.strides[last],
                     arguments->side == TYCHO_SIDE_RIGHT};
  return op_launch(op, &(KernelCall){TASK_SEARCH, &task, .reads = {&sorted, &values}, .writes = {&out}});
}

tycho_status tycho_array_searchsorted(tycho_stream *stream, tycho_array **out, const tycho_array *sorted,
                                      const tycho_operand *values, tycho_side side) {
  REQUIRE(values);
  return call_searchsorted(stream, &out, &(searchsorted_arguments){sorted, *values, (int)side});
}
