// The host's monotonic clock.
#ifndef TYCHO_BASE_CLOCK_H
#define TYCHO_BASE_CLOCK_H

#include <time.h>

#include "base/portable.h"

PORTABLE double clock_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

#endif
