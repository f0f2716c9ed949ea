// Knowing that this process is a forked child, which has neither its parent's threads nor its CUDA context.
#ifndef TYCHO_BASE_FORK_H
#define TYCHO_BASE_FORK_H

#include "base/status.h"

// For a backend that is about to start a thread or a driver. Every child forked from then on loses all
// devices, and first runs `in_child`.
tycho_status fork_watch(void (*in_child)(void));

// In such a child, the message for any use of a device. Otherwise NULL.
const char *fork_loss(void);
tycho_status fork_check(void);  // fails with that message

#endif
