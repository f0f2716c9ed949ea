// Chains: consecutive kernels that overlap, which CUDA calls programmatic dependent launch.
#ifndef TYCHO_BACKEND_CHAIN_H
#define TYCHO_BACKEND_CHAIN_H

#include <stdbool.h>

#include "base/portable.h"

// How a kernel follows the one before it. In a chain it starts while that one still runs, and then waits for
// it where it needs to: see cuda/runtime/chain.cuh.
typedef enum Link {
  LINK_NEVER,     // the kernel knows nothing of chains
  LINK_NONE,      // it starts when all earlier work has ended
  LINK_OVERLAPS,  // it starts early, and must wait before it reads anything
  LINK_AHEAD,     // it starts early, and nothing that may still run writes its constants
} Link;

typedef struct Chaining {
  Link link;
  bool followed;  // the next kernel may start early
} Chaining;

static const Chaining UNCHAINED = {LINK_NONE, false};

enum { MAX_CONSTANTS = 20 };

// The arrays that a kernel reads before it waits, each by the address of one element. NULL is unused.
typedef struct Constants {
  const void *addresses[MAX_CONSTANTS];
} Constants;

#endif
