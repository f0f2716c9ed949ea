// Arrays that share another's storage.
#include <inttypes.h>
#include <stdlib.h>

#include "base/status.h"
#include "core/array.h"

static int64_t clamp_bound(int64_t bound, int64_t length, bool backwards) {
  int64_t low = backwards ? -1 : 0, high = low + length;
  if (bound < 0) bound += length;
  return bound < low ? low : bound > high ? high : bound;
}

tycho_status tycho_array_slice(tycho_array **view, const tycho_array *array, int64_t axis, int64_t start,
                               int64_t stop, int64_t step) {
  REQUIRE(array);
  View result = array->view;
  int along = 0;
  TRY(shape_axis(&along, &result.layout.shape, axis));
  if (step == 0) return FAIL(ARGUMENT, "the step of a slice must not be 0");
  int64_t dim = result.layout.shape.dims[along];
  start = clamp_bound(start, dim, step < 0);
  int64_t span = clamp_bound(stop, dim, step < 0) - start, direction = step < 0 ? -1 : 1;
  int64_t length = span * direction > 0 ? (span - direction) / step + 1 : 0;
  layout_narrow(&result.layout, along, start, length);
  if (length > 1) result.layout.strides[along] *= step;
  return array_from_view(view, &result);
}

tycho_status tycho_array_select(tycho_array **view, const tycho_array *array, int64_t axis,
                                int64_t position) {
  REQUIRE(array);
  View result = array->view;
  int along = 0;
  TRY(shape_axis(&along, &result.layout.shape, axis));
  int64_t dim = result.layout.shape.dims[along];
  if (position < -dim || position >= dim) {
    return FAIL(ARGUMENT, "position %" PRId64 " is out of range for axis %d of the shape %s", position, along,
                shape_text(&result.layout.shape).text);
  }
  layout_narrow(&result.layout, along, position < 0 ? position + dim : position, 1);
  layout_remove_axis(&result.layout, along);
  return array_from_view(view, &result);
}

// Replaces one -1 by the length that makes `count` elements, if there is such a length.
static tycho_status infer_dimension(tycho_shape *shape, tycho_dtype dtype, int64_t count) {
  for (int axis = 0; axis < shape->rank && axis < TYCHO_MAX_RANK; axis++) {
    if (shape->dims[axis] != -1) continue;
    shape->dims[axis] = 1;
    TRY(shape_check(shape, dtype));
    int64_t others = shape_count(shape);
    if (others == 0) return FAIL(ARGUMENT, "a dimension of -1 cannot be inferred beside one of 0");
    shape->dims[axis] = count / others;
    break;
  }
  return shape_check(shape, dtype);
}

tycho_status tycho_array_reshape(tycho_array **view, const tycho_array *array, const tycho_shape *shape) {
  REQUIRE(array);
  REQUIRE(shape);
  View result = array->view;
  const Layout *old = &array->view.layout;
  tycho_shape wanted = *shape;
  TRY(infer_dimension(&wanted, old->dtype, layout_count(old)));
  if (shape_count(&wanted) != layout_count(old)) {
    return FAIL(ARGUMENT, "cannot reshape %s, of %" PRId64 " elements, to %s", shape_text(&old->shape).text,
                layout_count(old), shape_text(shape).text);
  }
  if (!layout_reshape(&result.layout, &wanted)) {
    return FAIL(ARGUMENT, "cannot reshape this strided %s to %s without a copy; call contiguous first",
                shape_text(&old->shape).text, shape_text(shape).text);
  }
  return array_from_view(view, &result);
}

tycho_status tycho_array_permute(tycho_array **view, const tycho_array *array, const int64_t *axes,
                                 int axis_count) {
  REQUIRE(array);
  const Layout *old = &array->view.layout;
  if (axis_count != old->shape.rank) {
    return FAIL(ARGUMENT, "permuting the shape %s takes %d axes, got %d", shape_text(&old->shape).text,
                old->shape.rank, axis_count);
  }
  if (axis_count) REQUIRE(axes);
  View result = array->view;
  bool taken[TYCHO_MAX_RANK] = {0};
  for (int i = 0; i < axis_count; i++) {
    int axis = 0;
    TRY(shape_axis(&axis, &old->shape, axes[i]));
    if (taken[axis]) return FAIL(ARGUMENT, "axis %d appears twice in the permutation", axis);
    taken[axis] = true;
    result.layout.shape.dims[i] = old->shape.dims[axis];
    result.layout.strides[i] = old->strides[axis];
  }
  return array_from_view(view, &result);
}

tycho_status tycho_array_transpose(tycho_array **view, const tycho_array *array) {
  REQUIRE(array);
  View result = array->view;
  int rank = result.layout.shape.rank;
  if (rank >= 2) layout_swap_axes(&result.layout, rank - 2, rank - 1);
  return array_from_view(view, &result);
}

tycho_status tycho_array_swap_axes(tycho_array **view, const tycho_array *array, int64_t first,
                                   int64_t second) {
  REQUIRE(array);
  View result = array->view;
  int a = 0, b = 0;
  TRY(shape_axis(&a, &result.layout.shape, first));
  TRY(shape_axis(&b, &result.layout.shape, second));
  layout_swap_axes(&result.layout, a, b);
  return array_from_view(view, &result);
}

// Marks the listed axes among `rank` axes. NULL marks all of them.
static tycho_status choose_axes(bool chosen[TYCHO_MAX_RANK], int rank, const int64_t *axes, int axis_count) {
  if (axes && axis_count < 0) return FAIL(ARGUMENT, "axis_count must be 0 or more, got %d", axis_count);
  for (int axis = 0; axis < TYCHO_MAX_RANK; axis++) chosen[axis] = !axes;
  for (int i = 0; axes && i < axis_count; i++) {
    if (axes[i] < -rank || axes[i] >= rank)
      return FAIL(ARGUMENT, "axis %" PRId64 " is out of range for %d axes", axes[i], rank);
    int64_t axis = axes[i] < 0 ? axes[i] + rank : axes[i];
    if (chosen[axis]) return FAIL(ARGUMENT, "axis %" PRId64 " appears twice", axis);
    chosen[axis] = true;
  }
  return TYCHO_OK;
}

tycho_status tycho_array_flip(tycho_array **view, const tycho_array *array, const int64_t *axes,
                              int axis_count) {
  REQUIRE(array);
  View result = array->view;
  Layout *layout = &result.layout;
  bool chosen[TYCHO_MAX_RANK];
  TRY(choose_axes(chosen, layout->shape.rank, axes, axis_count));
  for (int axis = 0; axis < layout->shape.rank; axis++) {
    int64_t dim = layout->shape.dims[axis];
    if (!chosen[axis] || dim < 2) continue;
    layout_narrow(layout, axis, dim - 1, dim);
    layout->strides[axis] *= -1;
  }
  return array_from_view(view, &result);
}

tycho_status tycho_array_squeeze(tycho_array **view, const tycho_array *array, const int64_t *axes,
                                 int axis_count) {
  REQUIRE(array);
  const tycho_shape *shape = &array->view.layout.shape;
  View result = array->view;
  bool chosen[TYCHO_MAX_RANK];
  TRY(choose_axes(chosen, shape->rank, axes, axis_count));
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    if (!chosen[axis]) continue;
    if (shape->dims[axis] == 1) {
      layout_remove_axis(&result.layout, axis);
    } else if (axes) {
      return FAIL(ARGUMENT, "axis %d of the shape %s must have length 1", axis, shape_text(shape).text);
    }
  }
  return array_from_view(view, &result);
}

tycho_status tycho_array_expand_dims(tycho_array **view, const tycho_array *array, const int64_t *axes,
                                     int axis_count) {
  REQUIRE(array);
  REQUIRE(axes);
  const tycho_shape *old = &array->view.layout.shape;
  if (axis_count < 0 || axis_count > TYCHO_MAX_RANK - old->rank) {
    return FAIL(ARGUMENT, "cannot add %d axes to the shape %s: a shape has at most %d dimensions", axis_count,
                shape_text(old).text, TYCHO_MAX_RANK);
  }
  tycho_shape shape = {.rank = old->rank + axis_count};
  bool chosen[TYCHO_MAX_RANK];
  TRY(choose_axes(chosen, shape.rank, axes, axis_count));
  for (int axis = 0, kept = 0; axis < shape.rank; axis++)
    shape.dims[axis] = chosen[axis] ? 1 : old->dims[kept++];
  return tycho_array_reshape(view, array, &shape);
}

tycho_status tycho_array_broadcast_to(tycho_array **view, const tycho_array *array,
                                      const tycho_shape *shape) {
  REQUIRE(array);
  View result = array->view;
  result.writable = false;
  TRY(shape_check(shape, result.layout.dtype));
  if (layout_broadcast(&result.layout, shape)) return array_from_view(view, &result);
  return FAIL(ARGUMENT, "cannot broadcast %s to %s", shape_text(&result.layout.shape).text,
              shape_text(shape).text);
}

tycho_status tycho_array_diagonal(tycho_array **view, const tycho_array *array, int64_t offset, int64_t first,
                                  int64_t second) {
  REQUIRE(array);
  View result = array->view;
  Layout *layout = &result.layout;
  int row = 0, column = 0;
  TRY(shape_axis(&row, &layout->shape, first));
  TRY(shape_axis(&column, &layout->shape, second));
  if (row == column) return FAIL(ARGUMENT, "a diagonal needs two different axes, got axis %d twice", row);
  int shortened = offset < 0 ? row : column;
  int64_t dim = layout->shape.dims[shortened];
  int64_t skipped = offset <= -dim || offset >= dim ? dim : llabs(offset);
  layout_narrow(layout, shortened, skipped, dim - skipped);
  int64_t rows = layout->shape.dims[row], columns = layout->shape.dims[column];
  int64_t stride = layout->strides[row] + layout->strides[column];
  layout_remove_axis(layout, row > column ? row : column);
  layout_remove_axis(layout, row > column ? column : row);
  layout_insert_axis(layout, layout->shape.rank, rows < columns ? rows : columns);
  layout->strides[layout->shape.rank - 1] = stride;
  return array_from_view(view, &result);
}

static tycho_status reinterpret(Layout *layout, const tycho_shape *shape, tycho_dtype dtype) {
  TRY(shape_check(shape, dtype));
  if (!layout_is_contiguous(layout)) {
    return FAIL(ARGUMENT, "a view with another shape or element size needs a contiguous array");
  }
  if ((uintptr_t)layout->data % tycho_dtype_size(dtype)) {
    return FAIL(ARGUMENT, "a %s view needs an array that starts at a multiple of %zu bytes",
                tycho_dtype_name(dtype), tycho_dtype_size(dtype));
  }
  size_t available = layout_nbytes(layout);
  layout->dtype = dtype;
  layout_set_shape(layout, shape);
  if (layout_nbytes(layout) <= available) return TYCHO_OK;
  return FAIL(ARGUMENT, "a %s view of the shape %s needs %zu bytes, but the array has %zu",
              tycho_dtype_name(dtype), shape_text(shape).text, layout_nbytes(layout), available);
}

tycho_status tycho_array_view(tycho_array **view, const tycho_array *array, const tycho_shape *shape,
                              tycho_dtype dtype) {
  REQUIRE(array);
  const Layout *old = &array->view.layout;
  View result = array->view;
  result.writable = false;
  result.raw = result.raw && !dtype;
  if (!shape) shape = &old->shape;
  if (!dtype) dtype = old->dtype;
  if (!shape_equal(shape, &old->shape) || dtype_size(dtype) != dtype_size(old->dtype)) {
    TRY(reinterpret(&result.layout, shape, dtype));
  }
  result.layout.dtype = dtype;
  return array_from_view(view, &result);
}
