// Waiting for a short time without sleep.
#ifndef TYCHO_BACKEND_CPU_SPIN_H
#define TYCHO_BACKEND_CPU_SPIN_H

#include <stdbool.h>

// Polls for about a millisecond. False means that the caller should go to sleep.
bool spin_until(bool (*ready)(const void *context), const void *context);

#endif
