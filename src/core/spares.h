// A free list of structs of one size, since malloc and free would cost as much as the pool's own
// work. Needs the core's lock.
#ifndef TYCHO_CORE_SPARES_H
#define TYCHO_CORE_SPARES_H

#include <stdlib.h>

#include "base/portable.h"

enum { MAX_SPARES = 64 };

typedef struct Spares {
  int count;
  void *records[MAX_SPARES];
} Spares;

// NULL if the host is out of memory.
PORTABLE void *spares_take(Spares *spares, size_t size) {
  return spares->count ? spares->records[--spares->count] : malloc(size);
}

PORTABLE void spares_give(Spares *spares, void *record) {
#ifndef __SANITIZE_ADDRESS__  // reuse would hide a use after free
  if (spares->count < MAX_SPARES) {
    spares->records[spares->count++] = record;
    return;
  }
#endif
  free(record);
}

#endif
