// What the backend's threads share: how they start, and how they wait for a short time.
#ifndef TYCHO_BACKEND_CPU_THREAD_H
#define TYCHO_BACKEND_CPU_THREAD_H

#include <stdbool.h>

// Starts a detached thread. Returns 0 or an error number.
int thread_start(void *(*run)(void *), void *argument);

// Polls for about a millisecond. False means that the caller should go to sleep.
bool thread_spin_until(bool (*ready)(const void *), const void *argument);

#endif
