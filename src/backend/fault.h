// How running work tells the host of an index that is out of range.
#ifndef TYCHO_BACKEND_FAULT_H
#define TYCHO_BACKEND_FAULT_H

#include "tycho/dtype.h"

enum { FAULT_NONE, FAULT_CLAIMED, FAULT_WRITTEN };

// Lies in pinned memory. Whoever moves `state` from NONE to CLAIMED, atomically, fills in the rest and then
// makes it WRITTEN, after a fence that reaches the host.
typedef struct IndexFault {
  uint32_t state;
  tycho_scalar index;
  int64_t length;  // of the axis
} IndexFault;

#endif
