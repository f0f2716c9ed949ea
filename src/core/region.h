// Sets of bytes: a range of addresses, or evenly spaced runs within one, such as some columns of a matrix.
#ifndef TYCHO_CORE_REGION_H
#define TYCHO_CORE_REGION_H

#include "base/layout.h"

// The addresses `a` in `extent` for which (a - phase) mod pitch < width. With a pitch of 0, all of them.
typedef struct Region {
  Extent extent;
  uintptr_t pitch, phase, width;
} Region;

// The bytes of a layout that has elements. False if the region holds other bytes too, which happens when
// the layout has gaps along several axes.
bool region_of_layout(Region *region, const Layout *layout);

// Two regions with different pitches count as overlapping wherever their extents do.
bool regions_overlap(const Region *a, const Region *b);

enum { MAX_REMAINDERS = 4 };

// What is left of `a` without `b`, and between different pitches more than that. Returns the number of
// pieces.
int region_subtract(Region remainders[MAX_REMAINDERS], const Region *a, const Region *b);

#endif
