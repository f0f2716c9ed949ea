// Shapes and axes.
#include "base/shape.h"

#include <inttypes.h>

#include "base/dtype.h"
#include "base/status.h"

static const int64_t MAX_BYTES = (int64_t)1 << 53;

static tycho_status refuse_size(const tycho_shape *shape) {
  return FAIL(ARGUMENT, "the shape %s is too large: an array holds under 2^53 bytes", shape_text(shape).text);
}

tycho_status shape_measure(size_t *nbytes, const tycho_shape *shape, tycho_dtype dtype) {
  REQUIRE(shape);
  TRY(dtype_check(dtype));
  if (shape->rank < 0 || shape->rank > TYCHO_MAX_RANK) {
    return FAIL(ARGUMENT, "a shape has at most %d dimensions, got %d", TYCHO_MAX_RANK, shape->rank);
  }
  int64_t bytes = dtype_size(dtype);
  bool empty = false;
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t dim = shape->dims[axis];
    if (__builtin_expect(dim <= 0, 0)) {
      if (dim < 0) return FAIL(ARGUMENT, "dimensions must not be negative, got %s", shape_text(shape).text);
      empty = true;
    } else if (__builtin_mul_overflow(bytes, dim, &bytes)) {
      return refuse_size(shape);
    }
  }
  if (bytes >= MAX_BYTES) return refuse_size(shape);
  *nbytes = empty ? 0 : (size_t)bytes;
  return TYCHO_OK;
}

tycho_status shape_check(const tycho_shape *shape, tycho_dtype dtype) {
  size_t nbytes = 0;
  return shape_measure(&nbytes, shape, dtype);
}

bool shape_equal(const tycho_shape *a, const tycho_shape *b) {
  if (a->rank != b->rank) return false;
  for (int axis = 0; axis < a->rank; axis++) {
    if (a->dims[axis] != b->dims[axis]) return false;
  }
  return true;
}

bool shape_equal_beside(const tycho_shape *a, const tycho_shape *b, int axis) {
  tycho_shape rest = *a;
  rest.dims[axis] = b->dims[axis];
  return shape_equal(&rest, b);
}

bool shape_join(tycho_shape *shape, const tycho_shape *other) {
  tycho_shape joined = shape->rank < other->rank ? *other : *shape;
  const tycho_shape *shorter = shape->rank < other->rank ? shape : other;
  for (int axis = 0; axis < shorter->rank; axis++) {
    int64_t *dim = &joined.dims[joined.rank - shorter->rank + axis];
    if (*dim == 1) *dim = shorter->dims[axis];
    if (*dim != shorter->dims[axis] && shorter->dims[axis] != 1) return false;
  }
  *shape = joined;
  return true;
}

tycho_status shape_axis(int *resolved, const tycho_shape *shape, int64_t axis) {
  if (axis < -shape->rank || axis >= shape->rank) {
    return FAIL(ARGUMENT, "axis %" PRId64 " is out of range for the shape %s", axis, shape_text(shape).text);
  }
  *resolved = (int)(axis < 0 ? axis + shape->rank : axis);
  return TYCHO_OK;
}
