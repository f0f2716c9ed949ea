// Where in a program a call of Tycho comes from, for profiles and memory reports.
#ifndef TYCHO_ORIGIN_H
#define TYCHO_ORIGIN_H

#include "tycho/api.h"

// With their terminators.
#define TYCHO_CALL_SIZE 32
#define TYCHO_SOURCE_SIZE 96

// All zero is an unknown origin.
typedef struct tycho_origin {
  char call[TYCHO_CALL_SIZE];      // such as "matmul"
  char source[TYCHO_SOURCE_SIZE];  // such as "script.lua:12"
  bool tracking;                   // new arrays keep the source, for a census
  uint64_t tag;                    // the caller's own
} tycho_origin;

// Gives the calling thread's later work and allocations this origin, or with NULL none. Returns the one
// before.
TYCHO_API tycho_origin tycho_origin_exchange(const tycho_origin *origin);

#endif
