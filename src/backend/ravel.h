// Turning several index arrays, one for each of some axes, into one index along a single axis that spans them
// all.
#ifndef TYCHO_BACKEND_RAVEL_H
#define TYCHO_BACKEND_RAVEL_H

#include "backend/fault.h"
#include "backend/order.h"
#include "base/element.h"
#include "base/layout.h"

enum { RAVEL_PUT_BITS = 12, MOST_RAVEL_PUTS = 1 << RAVEL_PUT_BITS };

typedef enum RavelMode {
  RAVEL_POSITIONS,  // stores each position, as int32 or int64
  RAVEL_TAKE,       // stores the element at each position, or a zero
  RAVEL_PUT,        // copies values to their positions
} RavelMode;

// What is done with the positions, and the elements that they count, which lie `step` bytes apart.
typedef struct RavelAction {
  RavelMode mode;
  char *elements;
  int64_t step, size;
} RavelAction;

// A position is `origin` plus the sum of each entry times its step. A negative entry counts from the end of
// its axis. One that is out of range is reported, and makes the position -1. What is written overlaps nothing
// else.
typedef struct RavelTask {
  Layout layouts[1 + TYCHO_MAX_RANK];  // coalesced: the result or the values, then the indices
  int count;                           // of the indices
  int64_t origin, lengths[TYCHO_MAX_RANK], steps[TYCHO_MAX_RANK];
  RavelAction action;
  bool may_collide;  // RAVEL_PUT: several values may have one position, which the last must get
} RavelTask;

// Adds one entry's part to a result.
PORTABLE int64_t ravel_entry(int64_t result, const char *address, tycho_dtype dtype, int64_t length,
                             int64_t step, IndexFault *fault) {
  tycho_scalar entry =
      dtype == TYCHO_INT64 ? element_load(address, TYCHO_INT64) : element_load(address, dtype);
  uint64_t position = entry.as.u + (scalar_is_negative(entry) ? (uint64_t)length : 0);
  if (position < (uint64_t)length) return result < 0 ? result : result + (int64_t)position * step;
  fault_report(fault, FAULT_OF_INDEX, dtype, entry.as.u, length);
  return -1;
}

// `address` and `dtype` are those of the first layout.
PORTABLE void ravel_apply(RavelAction action, char *address, tycho_dtype dtype, int64_t result) {
  int64_t size = action.size, offset = result * action.step;
  if (action.mode == RAVEL_TAKE) {
    high_bits_store(address, size, result < 0 ? 0 : high_bits_load(action.elements + offset, size));
  } else if (action.mode == RAVEL_PUT) {
    if (result >= 0) high_bits_store(action.elements + offset, size, high_bits_load(address, size));
  } else if (dtype == TYCHO_INT32) {
    *(int32_t *)address = (int32_t)result;
  } else {
    *(int64_t *)address = result;
  }
}

#endif
