// The storage that a capture holds, and how its steps use each piece. Those uses are kept apart from the
// storage's own, since nothing has been queued. All but holdings_release needs the core's lock.
#ifndef TYCHO_CORE_HOLDINGS_H
#define TYCHO_CORE_HOLDINGS_H

#include "base/list.h"
#include "core/storage.h"
#include "graph/step.h"

typedef struct Held {
  Storage *storage;  // with a reference
  Buffer *buffer;    // of its latest array; NULL until a step needs one
  bool pinned, was_moved;
  bool is_fresh;  // a temporary that no step has used since its array was made
  // For a program:
  bool is_own_placeholder;  // it stands for an input of this recording, or for an array that it makes
  bool is_written;
  Extent used;           // spans the steps' accesses
  uintptr_t alignment;   // the kernels are right for any address that differs by a multiple of it
  tycho_device *device;  // of a placeholder
  Uses uses;
} Held;

typedef struct Holdings {
  List all;
  List temporaries;  // those of `all` that a step of the capture fills
  void *by_storage;  // a search tree
} Holdings;

// Finds the storage's entry, or adds one.
tycho_status holdings_add(Held **held, Holdings *holdings, Storage *storage);

// Holds storage that a graph writes all over, though no step names it.
tycho_status holdings_add_scratch(Holdings *holdings, Storage *storage);

// Whether an array, or anything but the capture, still has the memory of a buffer whose owner is a Held.
bool buffer_is_held(const Buffer *buffer);

// NULL if there is none.
Held *holdings_find(const Holdings *holdings, const Storage *storage);

// A new reference to a temporary of `least` to `most` bytes that has no array any more, that no step after
// `last_step` uses, and that `lane` can take without a wait. NULL if there is none.
Storage *holdings_reuse(Holdings *holdings, const Pool *pool, size_t least, size_t most, const Timeline *lane,
                        uint64_t last_step);

void holdings_release(Holdings *holdings);

#endif
