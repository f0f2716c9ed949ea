// The bytes behind arrays, with deferred freeing: after the last array has gone, the memory is reused only
// after the queued work that uses it.
#ifndef TYCHO_CORE_STORAGE_H
#define TYCHO_CORE_STORAGE_H

#include "core/pool.h"
#include "core/references.h"
#include "core/taints.h"
#include "core/uses.h"
#include "tycho/origin.h"

typedef struct Storage {
  References references;
  Extent extent;
  Pool *pool;           // NULL for memory that is lent to Tycho
  atomic_bool moved;    // its owner was resized to other storage; for a placeholder, its recording has ended
  bool is_placeholder;  // it has no memory
  Taints *taints;
  uint64_t reads, writes;  // by queued work and by the host, so far
  Uses uses;
  Block *block;
  size_t counted;  // its share of the pool's in_use
  void (*release)(void *context);
  void *context;
  struct Storage
      *next;  // among its pool's live ones, and then among the freed ones that queued work still uses
  struct Storage **link;  // what points to a live one
  // What it holds, for a census:
  tycho_dtype dtype;
  tycho_shape shape;
  char source[TYCHO_SOURCE_SIZE];
} Storage;

PORTABLE size_t storage_size(const Storage *storage) {
  return storage->extent.end - storage->extent.begin;
}

// These need the core's lock.

// Blocks if the pool has no block for it. A workspace counts as cached.
tycho_status storage_allocate(Storage **storage, Pool *pool, size_t size, const Timeline *timeline,
                              bool workspace);
void storage_retire(Storage *storage);  // after the last reference

// Gives the memory of storage that has no array back to its device pool, and leaves a placeholder. False, and
// no change, if several streams still use it.
bool storage_hollow(Storage *storage);

// storage_release, but true where the caller must call lent_return_some once it has let go of the lock.
bool storage_drop(Storage *storage);

// Blocks while queued work holds `most` bytes of the pool's freed storage, or more.
tycho_status storage_throttle(Pool *pool, size_t most);

// Blocks until queued work has let go of the pool's free memory, and gives that to the driver.
tycho_status storage_trim(Pool *pool);

// These are called without the lock.

tycho_status storage_wrap(Storage **storage, Extent extent);
void storage_release(Storage *storage);

#endif
