// Reference counts, safe between threads.
#ifndef TYCHO_CORE_REFERENCES_H
#define TYCHO_CORE_REFERENCES_H

#include <stdatomic.h>

#include "base/portable.h"
#include "tycho/api.h"

typedef atomic_size_t References;

PORTABLE void references_add(References *references) {
  atomic_fetch_add_explicit(references, 1, memory_order_relaxed);
}

// True for the last one. Nobody else can reach an object that has one reference, so that case needs no atomic
// write.
PORTABLE bool references_drop(References *references) {
  return atomic_load_explicit(references, memory_order_acquire) == 1 ||
         atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

#endif
