// The storage that a capture holds, and how its steps use each piece. Those uses are kept apart from the
// storage's own, since nothing has been queued. All but holdings_release needs the core's lock.
#ifndef TYCHO_CORE_HOLDINGS_H
#define TYCHO_CORE_HOLDINGS_H

#include "base/list.h"
#include "core/storage.h"

typedef struct Held {
  Storage *storage;  // with a reference
  bool pinned, was_moved;
  bool is_fresh;  // a temporary that no step has used since its array was made
  Uses uses;
} Held;

typedef struct Holdings {
  List all;
  List temporaries;  // those of `all` that a step of the capture fills
  void *by_storage;  // a search tree
} Holdings;

// Finds the storage's entry, or adds one.
tycho_status holdings_add(Held **held, Holdings *holdings, Storage *storage);

// NULL if there is none.
Held *holdings_find(const Holdings *holdings, const Storage *storage);

// A new reference to a temporary of `least` to `most` bytes that has no array any more, that no step after
// `last_step` uses, and that `lane` can take without a wait. NULL if there is none.
Storage *holdings_reuse(Holdings *holdings, const Pool *pool, size_t least, size_t most, const Timeline *lane,
                        uint64_t last_step);

void holdings_release(Holdings *holdings);

#endif
