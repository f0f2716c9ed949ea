// Memory for the records of queued work, which falls back on a small reserve. An operation of several jobs,
// or a copy and the wait for it, would otherwise be cut in half when the host runs out between them.
#ifndef TYCHO_BACKEND_CPU_RESERVE_H
#define TYCHO_BACKEND_CPU_RESERVE_H

#include <stddef.h>

// For what is freed once it has run. NULL if the reserve is used up too.
void *reserve_allocate(size_t size);

// Also takes what malloc gave.
void reserve_free(void *record);

#endif
