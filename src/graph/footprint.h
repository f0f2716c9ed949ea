// Hazard analysis for a fused product. A kernel's blocks run in no order, so no step of it may touch in
// memory what another writes.
#ifndef TYCHO_GRAPH_FOOTPRINT_H
#define TYCHO_GRAPH_FOOTPRINT_H

#include "base/layout.h"

enum { MAX_JOINED_STEPS = 12, MAX_STEP_READS = 4 };

// One step. It leaves out the operands that it gets in registers, and empty extents are unused.
typedef struct StepAccess {
  Extent written;
  bool in_place;  // it writes just where one of those operands was stored
  Extent reads[MAX_STEP_READS];
} StepAccess;

typedef struct Footprint {
  int step_count;
  StepAccess steps[MAX_JOINED_STEPS];
} Footprint;

// Adds a step to the kernel, unless it would race with the others.
bool footprint_add(Footprint *footprint, const StepAccess *step);

#endif
