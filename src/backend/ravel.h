// Turning several index arrays, one for each of some axes, into one index along a single axis that spans them
// all.
#ifndef TYCHO_BACKEND_RAVEL_H
#define TYCHO_BACKEND_RAVEL_H

#include "backend/fault.h"
#include "backend/order.h"
#include "base/element.h"
#include "base/layout.h"

// Elements that lie `step` bytes apart.
typedef struct RavelSource {
  const char *data;
  int64_t step, size;
} RavelSource;

// The result is `origin` plus the sum of each entry times its step. A negative entry counts from the end of
// its axis. One that is out of range is reported, and makes the result -1. If the source has data,
// its element at that position is stored instead, or a zero.
typedef struct RavelTask {
  Layout layouts[1 + TYCHO_MAX_RANK];  // coalesced: the result, which as a position is int32 or int64, then
                                       // the indices
  int count;                           // of the indices
  int64_t origin, lengths[TYCHO_MAX_RANK], steps[TYCHO_MAX_RANK];
  RavelSource source;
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

PORTABLE void ravel_store(char *address, tycho_dtype dtype, RavelSource source, int64_t result) {
  if (source.data) {
    high_bits_store(address, source.size,
                    result < 0 ? 0 : high_bits_load(source.data + result * source.step, source.size));
  } else if (dtype == TYCHO_INT32) {
    *(int32_t *)address = (int32_t)result;
  } else {
    *(int64_t *)address = result;
  }
}

#endif
