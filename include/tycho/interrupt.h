// Ending a blocking call early, as for Ctrl-C.
#ifndef TYCHO_INTERRUPT_H
#define TYCHO_INTERRUPT_H

#include "tycho/api.h"

// A wait that lasts calls `requested` about every 20 ms, on the waiting thread, and fails with
// TYCHO_ERROR_INTERRUPTED once that returns true. The queued work goes on. `requested` must not call Tycho.
typedef struct tycho_interrupt_check {
  bool (*requested)(void *context);  // NULL for no check
  void *context;
} tycho_interrupt_check;

// Gives the calling thread's later waits this check, or with NULL none. Returns the one before.
TYCHO_API tycho_interrupt_check tycho_interrupt_check_exchange(const tycho_interrupt_check *check);

#endif
