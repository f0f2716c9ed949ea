// Integers that hold any int64 or uint64, and their sums and differences.
#ifndef TYCHO_BASE_WIDE_H
#define TYCHO_BASE_WIDE_H

#include <math.h>

#include "base/element.h"

__extension__ typedef __int128 WideInteger;

// False for a float that is no integer, or is past 2^64 in magnitude.
static inline bool scalar_to_wide(WideInteger *wide, tycho_scalar value) {
  if (value.kind != TYCHO_SCALAR_FLOAT) {
    *wide = value.kind == TYCHO_SCALAR_SIGNED ? (WideInteger)value.as.i : (WideInteger)value.as.u;
    return true;
  }
  if (!(fabs(value.as.f) <= 0x1p64) || value.as.f != floor(value.as.f)) return false;
  *wide = (WideInteger)value.as.f;
  return true;
}

// For an integer dtype, or bool.
static inline bool dtype_holds(tycho_dtype dtype, WideInteger value) {
  return value >= dtype_min(dtype) && value <= dtype_max(dtype);
}

#endif
