// Intersecting and subtracting regions.
#include "core/region.h"

#include <stdlib.h>

static uintptr_t lesser(uintptr_t a, uintptr_t b) {
  return a < b ? a : b;
}

static uintptr_t greater(uintptr_t a, uintptr_t b) {
  return a > b ? a : b;
}

static uintptr_t stride_bytes(const Layout *layout, int axis) {
  return layout->shape.dims[axis] > 1 ? (uintptr_t)(llabs(layout->strides[axis]) * dtype_size(layout->dtype))
                                      : 0;
}

// The axis with the largest stride below `bound` bytes, or -1.
static int outermost_axis(const Layout *layout, uintptr_t bound) {
  int found = -1;
  uintptr_t largest = 0;
  for (int axis = 0; axis < layout->shape.rank; axis++) {
    uintptr_t stride = stride_bytes(layout, axis);
    if (stride <= largest || stride >= bound) continue;
    found = axis;
    largest = stride;
  }
  return found;
}

bool region_of_layout(Region *region, const Layout *layout) {
  Extent extent = layout_extent(layout);
  *region = (Region){.extent = extent};
  if (layout_is_contiguous(layout)) return true;
  // The outer axes make one sequence of runs for as long as each continues the one inside it.
  uintptr_t pitch = 0, runs = 1;
  for (int axis = outermost_axis(layout, UINTPTR_MAX); axis >= 0; axis = outermost_axis(layout, pitch)) {
    uintptr_t stride = stride_bytes(layout, axis), length = (uintptr_t)layout->shape.dims[axis];
    if (pitch && stride * length != pitch) break;
    pitch = stride;
    runs *= length;
  }
  uintptr_t width = extent.end - extent.begin - (runs - 1) * pitch;
  if (width < pitch) *region = (Region){extent, pitch, extent.begin % pitch, width};
  return width <= pitch && runs * width == layout_nbytes(layout);
}

// How far into a period of the region's pattern an address lies.
static uintptr_t offset_in_period(const Region *region, uintptr_t address) {
  return (address + region->pitch - region->phase) % region->pitch;
}

// Keeps the part within `bounds`, and moves its ends to bytes that belong to it. False if nothing is left.
static bool clip(Region *region, Extent bounds) {
  Extent *extent = &region->extent;
  *extent = (Extent){greater(extent->begin, bounds.begin), lesser(extent->end, bounds.end)};
  if (extent->begin >= extent->end) return false;
  if (!region->pitch) return true;
  uintptr_t first = offset_in_period(region, extent->begin), last = offset_in_period(region, extent->end - 1);
  if (first >= region->width) extent->begin += region->pitch - first;
  if (extent->begin >= extent->end) return false;
  if (last >= region->width) extent->end -= last + 1 - region->width;
  if (offset_in_period(region, extent->begin) + (extent->end - extent->begin) <= region->width) {
    *region = (Region){.extent = *extent};
  }
  return true;
}

// Two runs that are shorter than their common period can meet at both ends, so there may be two pieces.
static int intersect(Region pieces[2], Region a, Region b) {
  if (!clip(&a, b.extent) || !clip(&b, a.extent)) return 0;
  if (!a.pitch || a.pitch != b.pitch) {
    pieces[0] = a.pitch ? a : b;
    return clip(&pieces[0], b.extent);
  }
  uintptr_t begin = offset_in_period(&a, b.phase), end = begin + b.width;
  const Extent runs[] = {{begin, lesser(end, a.width)},
                         {0, end > a.pitch ? lesser(end - a.pitch, a.width) : 0}};
  int count = 0;
  for (const Extent *run = runs; run < runs + 2; run++) {
    if (run->begin >= run->end) continue;
    pieces[count] = (Region){a.extent, a.pitch, (a.phase + run->begin) % a.pitch, run->end - run->begin};
    count += clip(&pieces[count], b.extent);
  }
  return count;
}

bool regions_overlap(const Region *a, const Region *b) {
  if (!extents_overlap(a->extent, b->extent)) return false;
  Region pieces[2];
  return (!a->pitch && !b->pitch) || intersect(pieces, *a, *b);
}

int region_subtract(Region remainders[MAX_REMAINDERS], const Region *a, const Region *b) {
  if (!b->pitch && extent_contains(b->extent, a->extent)) return 0;
  const Extent outside[] = {{0, b->extent.begin}, {b->extent.end, UINTPTR_MAX}};
  int count = 0;
  for (int side = 0; side < 2; side++) {
    remainders[count] = *a;
    count += clip(&remainders[count], outside[side]);
  }
  if (!b->pitch) return count;
  Region gaps = {b->extent, b->pitch, (b->phase + b->width) % b->pitch, b->pitch - b->width};
  return count + intersect(remainders + count, *a, gaps);
}
