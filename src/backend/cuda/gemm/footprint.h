// Hazard analysis for fusion. The memory that a kernel and its chain access decides which steps may be fused,
// and whether the kernel may prefetch before the previous ones have ended.
#ifndef TYCHO_BACKEND_CUDA_FOOTPRINT_H
#define TYCHO_BACKEND_CUDA_FOOTPRINT_H

#include "backend/offer.h"
#include "base/layout.h"

enum {
  STEP_INPUTS = 2,
  MAX_CHAIN_WRITES = 1024,  // bounds the search among them; a longer chain starts anew
};

// One step. It leaves out the operands that it gets in registers, and empty extents are unused.
typedef struct StepAccess {
  Extent written;
  bool in_place;                  // it writes just where one of those operands was stored
  Extent inputs[STEP_INPUTS];     // read after the wait for the chain
  Extent constants[STEP_INPUTS];  // read before it
} StepAccess;

typedef struct Footprint {
  int step_count, write_count;
  StepAccess steps[MAX_JOINED_STEPS];  // of the kernel that is being put together
  Extent writes[MAX_CHAIN_WRITES];     // of the kernels before it in its chain
} Footprint;

// Adds a step to the kernel. A kernel's blocks run in no order, so it refuses one that would race with the
// others.
bool footprint_add(Footprint *footprint, const StepAccess *step);

// Whether no earlier kernel of the chain writes this one's constants.
bool footprint_is_ahead(const Footprint *footprint);

// Starts the next kernel. Returns whether it is `chained` to this one, which fails if the chain is full.
bool footprint_advance(Footprint *footprint, bool chained);

#endif
