// What a blocking wait asks of the calling thread's interrupt check.
#ifndef TYCHO_BASE_INTERRUPT_H
#define TYCHO_BASE_INTERRUPT_H

#include "tycho/interrupt.h"
#include "tycho/status.h"

enum { INTERRUPT_POLL_MS = 20 };

// False if the thread has no check, and so may sleep until its wait is over.
bool interrupts_are_checked(void);

// Fails with TYCHO_ERROR_INTERRUPTED if the wait is to end.
tycho_status interrupt_poll(void);

#endif
