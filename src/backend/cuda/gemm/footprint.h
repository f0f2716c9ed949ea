// The memory that a fused kernel and its chain touch, which decides what may join them and what may start
// early.
#ifndef TYCHO_BACKEND_CUDA_FOOTPRINT_H
#define TYCHO_BACKEND_CUDA_FOOTPRINT_H

#include "backend/offer.h"
#include "base/layout.h"

enum {
  STEP_INPUTS = 2,
  MAX_CHAIN_WRITES = 1024,  // bounds the search among them; a longer chain starts anew
};

// One step. It leaves out the operands that it gets in registers, and empty extents are unused.
typedef struct Touch {
  Extent written;
  bool in_place;                  // it writes just where one of those operands was stored
  Extent inputs[STEP_INPUTS];     // read after the wait for the chain
  Extent constants[STEP_INPUTS];  // read before it
} Touch;

typedef struct Footprint {
  int step_count, write_count;
  Touch steps[MAX_JOINED_STEPS];    // of the kernel that is being put together
  Extent writes[MAX_CHAIN_WRITES];  // of the kernels before it in its chain
} Footprint;

// Adds a step to the kernel. A kernel's blocks run in no order, so it refuses one that would race with the
// others.
bool footprint_add(Footprint *footprint, const Touch *step);

// Whether no earlier kernel of the chain writes this one's constants.
bool footprint_is_ahead(const Footprint *footprint);

// Starts the next kernel. Returns whether it is `chained` to this one, which fails if the chain is full.
bool footprint_advance(Footprint *footprint, bool chained);

#endif
