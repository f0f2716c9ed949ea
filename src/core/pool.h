// A stream-ordered caching allocator: segments from the driver, cut into blocks that split and coalesce.
//
// A free block carries a guard, the stamp of the last work that may still use it, and goes only to a timeline
// that follows its guard. Small and large blocks live in separate segments, so that a small survivor cannot
// pin a large one. Everything here needs the core's lock. The calls marked as blocking let go of it while the
// driver works.
#ifndef TYCHO_CORE_POOL_H
#define TYCHO_CORE_POOL_H

#include <stdatomic.h>

#include "core/timeline.h"

#define POOL_BINS 64

typedef struct Block {
  char *data;
  size_t size;
  Stamp guard;
  bool free, small;
  struct Block *before, *after;             // its neighbours in the segment
  struct Block *previous_free, *next_free;  // its bin
} Block;

// Free blocks by the logarithm of their size.
typedef struct Bins {
  Block *first[POOL_BINS];
  uint64_t occupied;
  size_t bytes;
} Bins;

typedef struct Pool {
  const Backend *backend;
  int device;
  tycho_space space;
  Bins small, large;
  size_t reserved, limit;  // bytes taken from the driver, and the cap on them
  // Kept by `storage`, which knows what a block is for. `in_use` may be read without the lock.
  atomic_size_t in_use;
  size_t peak, pending;  // `pending`: freed storage that waits for its work to end
  struct Storage *live;  // as a list
  uint64_t driver_allocations;
  size_t next_search;  // what `reserved` may reach before the next pool_search
  bool cuts_huge;      // it has had to cut a huge segment for a small request since it last shrank
} Pool;

// The size of the block that serves a request.
size_t pool_round(size_t size);

// A cached block that `timeline` may use at once, or NULL. It looks only at the front of a crowded bin of
// small blocks, and makes no driver call.
Block *pool_take(Pool *pool, size_t size, const Timeline *timeline);

// The same after pool_settle, and among all its free blocks. A pool with thousands of those should do
// this only when it is due, or else growing takes quadratic time. For a large block it always is.
Block *pool_search(Pool *pool, size_t size, const Timeline *timeline);
bool pool_search_is_due(const Pool *pool, size_t size);

// Blocking: adds a segment that can serve `size`, if the cap and the driver allow.
tycho_status pool_grow(Pool *pool, size_t size);

// Blocking: for a request that has missed, keeps the cache in proportion to the peak in use, by freeing
// segments that have been outgrown. Rather than let the pool grow past that, it may give a block that
// pool_take passes over, which with `may_be_busy` can have a guard that `timeline` does not follow. Otherwise
// it gives NULL.
tycho_status pool_limit_cache(Block **block, Pool *pool, size_t size, const Timeline *timeline,
                              bool may_be_busy);

// Whether giving up a block would let a pool without idle segments serve `size`, within `ceiling` bytes.
bool pool_fits_instead(const Pool *pool, const Block *block, size_t size, size_t ceiling);

void pool_give(Pool *pool, Block *block, Stamp guard);

// Merges the free neighbours whose guards have ended since they were given.
void pool_settle(Pool *pool);

// Blocking: frees every segment that is wholly free and unguarded.
tycho_status pool_shrink(Pool *pool);

#endif
