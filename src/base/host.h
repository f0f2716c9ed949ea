// The size of the host's memory.
#ifndef TYCHO_BASE_HOST_H
#define TYCHO_BASE_HOST_H

#include <unistd.h>

static inline size_t host_memory_bytes(void) {
  return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

#endif
