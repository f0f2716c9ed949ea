// Where the elements of an array lie: an address, a dtype, a shape and strides. A layout owns nothing.
#ifndef TYCHO_BASE_LAYOUT_H
#define TYCHO_BASE_LAYOUT_H

#include "base/dtype.h"
#include "base/shape.h"

typedef struct Layout {
  char *data;  // the element at position 0 of every axis; NULL in an empty array that has no storage
  tycho_dtype dtype;
  tycho_shape shape;
  int64_t strides[TYCHO_MAX_RANK];  // in elements; negative after a reversing slice, 0 when broadcast
} Layout;

// A half-open range of addresses.
typedef struct Extent {
  uintptr_t begin, end;
} Extent;

PORTABLE bool extents_overlap(Extent a, Extent b) {
  return a.begin < b.end && b.begin < a.end;
}

PORTABLE bool extent_contains(Extent outer, Extent inner) {
  return outer.begin <= inner.begin && inner.end <= outer.end;
}

PORTABLE Extent extents_spanning(Extent a, Extent b) {
  Extent both = {a.begin < b.begin ? a.begin : b.begin, a.end > b.end ? a.end : b.end};
  return both;
}

PORTABLE int64_t layout_count(const Layout *layout) {
  return shape_count(&layout->shape);
}

PORTABLE size_t layout_nbytes(const Layout *layout) {
  return (size_t)(layout_count(layout) * dtype_size(layout->dtype));
}

// The address of the element at a row-major position.
PORTABLE char *layout_address(const Layout *layout, int64_t position) {
  int64_t offset = 0;
  for (int axis = layout->shape.rank - 1; axis > 0; axis--) {
    int64_t rest = position / layout->shape.dims[axis];
    offset += (position - rest * layout->shape.dims[axis]) * layout->strides[axis];
    position = rest;
  }
  if (layout->shape.rank) offset += position * layout->strides[0];
  return layout->data + offset * dtype_size(layout->dtype);
}

// Gives the layout a shape, with row-major strides.
void layout_set_shape(Layout *layout, const tycho_shape *shape);

bool layout_is_contiguous(const Layout *layout);

// Whether the two differ at most in their address.
bool layouts_alike(const Layout *a, const Layout *b);

// Whether the two hold the same element at every position.
bool layout_equal(const Layout *a, const Layout *b);

// The bytes from the lowest element to the highest. {0, 0} when there is no element.
Extent layout_extent(const Layout *layout);

// Keeps `length` positions of an axis, from `start` on.
void layout_narrow(Layout *layout, int axis, int64_t start, int64_t length);

void layout_remove_axis(Layout *layout, int axis);

// Inserts an axis along which the same elements repeat. The rank must be below the maximum.
void layout_insert_axis(Layout *layout, int axis, int64_t length);

void layout_swap_axes(Layout *layout, int first, int second);

// Takes another shape with as many elements. False, and no change, if no strides can express it.
bool layout_reshape(Layout *layout, const tycho_shape *shape);

// Repeats elements to reach `shape`, by NumPy's rule. False, and no change, if the rule does not allow it.
bool layout_broadcast(Layout *layout, const tycho_shape *shape);

// Rewrites non-empty layouts of one shape with the fewest axes, one at least, keeping the order of elements.
void layouts_coalesce(Layout *layouts, int count);

// Reorders the axes of layouts of one shape so that the first of them has its smallest stride last.
void layouts_sort_axes(Layout *layouts, int count);

#endif
