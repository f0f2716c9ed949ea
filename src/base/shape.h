// Shapes and axes: checking them, and printing them in messages.
#ifndef TYCHO_BASE_SHAPE_H
#define TYCHO_BASE_SHAPE_H

#include "base/portable.h"
#include "tycho/array.h"

// Checks the dtype, the rank and each dimension. In a shape that passes, every stride and byte count is
// below 2^53, even where another dimension is 0, so nothing overflows and Lua holds them exactly.
tycho_status shape_check(const tycho_shape *shape, tycho_dtype dtype);

// The same, and gives the size of a row-major array.
tycho_status shape_measure(size_t *nbytes, const tycho_shape *shape, tycho_dtype dtype);

PORTABLE int64_t shape_count(const tycho_shape *shape) {
  int64_t count = 1;
  for (int axis = 0; axis < shape->rank; axis++) count *= shape->dims[axis];
  return count;
}

PORTABLE tycho_shape shape_flat(int64_t count) {
  tycho_shape shape = {1, {count}};
  return shape;
}

bool shape_equal(const tycho_shape *a, const tycho_shape *b);

// Whether they differ in the length of that axis at most.
bool shape_equal_beside(const tycho_shape *a, const tycho_shape *b, int axis);

// Widens `shape` by NumPy's rule, so that `other` broadcasts to it too. False, with nothing changed, if none
// serves both.
bool shape_join(tycho_shape *shape, const tycho_shape *other);

// Turns an axis that may count from the end into one that counts from 0.
tycho_status shape_axis(int *resolved, const tycho_shape *shape, int64_t axis);

// Returned by value, so that `shape_text(shape).text` can be an argument of FAIL.
typedef struct ShapeText {
  char text[TYCHO_MAX_RANK * 22 + 3];
} ShapeText;

ShapeText shape_text(const tycho_shape *shape);

#endif
