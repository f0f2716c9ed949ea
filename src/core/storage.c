// Taking storage from a pool, with the steps to try when memory is short, and giving it back.
#include "core/storage.h"

#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "core/census.h"
#include "core/lent.h"
#include "core/lock.h"
#include "core/origin.h"
#include "core/spares.h"

// Freed storage whose pending work no single guard describes. It stays here until that work has ended.
static Storage *waiting;

static Spares spare_storage;

static void destroy(Storage *storage) {
  uses_free(&storage->uses);
  spares_give(&spare_storage, storage);
}

static void reclaim(void) {
  for (Storage **link = &waiting; *link;) {
    Storage *storage = *link;
    if (!uses_have_ended(&storage->uses)) {
      link = &storage->next;
      continue;
    }
    *link = storage->next;
    storage->pool->pending -= storage->block->size;
    pool_give(storage->pool, storage->block, (Stamp){0});
    destroy(storage);
  }
}

// Writers hold the core's lock, so this avoids the cost of an atomic addition.
static void set_in_use(Pool *pool, size_t bytes) {
  atomic_store_explicit(&pool->in_use, bytes, memory_order_relaxed);
  if (bytes > pool->peak) pool->peak = bytes;
}

// A memory report shows it as bytes until an array gives it a dtype and a shape.
static void add_to_live_list(Storage *storage, size_t size) {
  Storage **first = storage->link = &storage->pool->live;
  storage->next = *first;
  if (*first) (*first)->link = &storage->next;
  *first = storage;
  storage->dtype = TYCHO_UINT8;
  storage->shape.rank = 1;
  storage->shape.dims[0] = (int64_t)size;
  storage->source[0] = '\0';
  const tycho_origin *origin = current_origin();
  if (origin && origin->tracking) memcpy(storage->source, origin->source, sizeof storage->source);
}

static void remove_from_live_list(const Storage *storage) {
  *storage->link = storage->next;
  if (storage->next) storage->next->link = storage->link;
  set_in_use(storage->pool, storage->pool->in_use - storage->counted);
}

bool storage_hollow(Storage *storage) {
  Stamp guard;
  if (!uses_summarise(&guard, &storage->uses)) return false;
  remove_from_live_list(storage);
  pool_give(storage->pool, storage->block, guard);
  storage->pool = NULL;
  storage->is_placeholder = true;
  return true;
}

void storage_retire(Storage *storage) {
  Pool *pool = storage->pool;
  remove_from_live_list(storage);
  Stamp guard;
  // The host is the first to touch pinned memory, and it follows no stream, so a guard would not help.
  if (uses_summarise(&guard, &storage->uses) && (pool->space == TYCHO_SPACE_DEVICE || stamp_ended(guard))) {
    pool_give(pool, storage->block, guard);
    destroy(storage);
  } else {
    pool->pending += storage->block->size;
    storage->next = waiting;
    waiting = storage;
  }
}

static tycho_status reclaim_all(Pool *pool) {
  if (pool->reserved > pool->in_use) TRY(timelines_finish(NULL));
  reclaim();
  return TYCHO_OK;
}

tycho_status storage_trim(Pool *pool) {
  TRY(reclaim_all(pool));
  pool_settle(pool);
  return pool_shrink(pool);
}

tycho_status storage_throttle(Pool *pool, size_t most) {
  while (pool->pending >= most) {
    TRY(timelines_poll_some());
    reclaim();
    const Storage *oldest = NULL;
    for (const Storage *storage = waiting; storage && pool->pending >= most; storage = storage->next) {
      if (storage->pool == pool) oldest = storage;
    }
    Stamp use;
    if (oldest && uses_find_conflict(&use, &oldest->uses, NULL, (Extent){0, UINTPTR_MAX}, true)) {
      TRY(stamp_finish(use));
    }
  }
  return TYCHO_OK;
}

static tycho_status refuse(const Pool *pool, size_t size, const char *remark) {
  set_out_of_memory_message(pool, size, remark);
  return TYCHO_ERROR_MEMORY;
}

// Dead storage that is waiting for its work counts as cached, so it may not outgrow the peak either. The
// pinned pool leaves room for the staging of copies, which has a bound of its own.
static tycho_status limit_pending(Pool *pool) {
  enum { DEVICE_SLACK = 64 << 20, PINNED_SLACK = 256 << 20 };
  size_t least = pool->space == TYCHO_SPACE_HOST ? PINNED_SLACK : DEVICE_SLACK;
  return storage_throttle(pool, pool->peak > least ? pool->peak : least);
}

// Each step costs more than the one before: asking how far the work has got, asking the driver for memory,
// waiting for the work, and giving the driver back the cached segments that are too small.
__attribute__((cold, noinline)) static tycho_status take_after_miss(Block **block, Pool *pool, size_t size,
                                                                    const Timeline *timeline,
                                                                    bool workspace) {
  TRY(timelines_poll_some());
  reclaim();
  TRY(limit_pending(pool));
  *block =
      pool_search_is_due(pool, size) ? pool_search(pool, size, timeline) : pool_take(pool, size, timeline);
  // Work waits for the earlier uses of an array's block, but not for those of its workspace.
  if (!*block) TRY(pool_limit_cache(block, pool, size, timeline, !workspace));
  if (*block) return TYCHO_OK;
  tycho_status status = pool_grow(pool, size);
  if (status == TYCHO_ERROR_MEMORY) {
    TRY(reclaim_all(pool));
    *block = pool_search(pool, size, timeline);
    if (*block) return TYCHO_OK;
    TRY(pool_shrink(pool));
    status = pool_grow(pool, size);
  }
  if (!status) *block = pool_take(pool, size, timeline);
  return status;
}

static tycho_status take(Block **block, Pool *pool, size_t request, const Timeline *timeline,
                         bool workspace) {
  size_t size = pool_round(request);
  if (pool->in_use + size > pool->limit) return refuse(pool, request, "");
  *block = pool_take(pool, size, timeline);
  tycho_status status = *block ? TYCHO_OK : take_after_miss(block, pool, size, timeline, workspace);
  if (status != TYCHO_ERROR_MEMORY) return status;
  return refuse(pool, request, pool->reserved > pool->in_use ? " in gaps between live arrays" : "");
}

static Storage *initialise(Storage *storage) {
  if (!storage) return NULL;
  atomic_init(&storage->references, 1);
  uses_init(&storage->uses);
  storage->pool = NULL;
  atomic_init(&storage->moved, false);
  storage->is_placeholder = false;
  storage->taints = NULL;
  storage->reads = storage->writes = 0;
  return storage;
}

tycho_status storage_allocate(Storage **storage, Pool *pool, size_t size, const Timeline *timeline,
                              bool workspace) {
  Storage *result = initialise(spares_take(&spare_storage, sizeof *result));
  if (!result) return OUT_OF_HOST_MEMORY();
  Block *block = NULL;
  tycho_status status = take(&block, pool, size, timeline, workspace);
  if (status) {
    destroy(result);
    return status;
  }
  result->pool = pool;
  result->block = block;
  result->extent = (Extent){(uintptr_t)block->data, (uintptr_t)block->data + size};
  result->counted = workspace ? 0 : block->size;
  set_in_use(pool, pool->in_use + result->counted);
  add_to_live_list(result, size);
  // The block's earlier work becomes a use, in case another stream is the first to touch the new storage.
  // It spans the whole block, whose tail the new storage may not reach.
  Extent whole = {result->extent.begin, result->extent.begin + block->size};
  if (!stamp_ended(block->guard)) uses_add(&result->uses, (Use){block->guard, whole, true});
  *storage = result;
  return TYCHO_OK;
}

tycho_status storage_wrap(Storage **storage, Extent extent) {
  *storage = initialise(malloc(sizeof **storage));
  if (!*storage) return OUT_OF_HOST_MEMORY();
  (*storage)->extent = extent;
  (*storage)->release = NULL;
  return TYCHO_OK;
}

static bool retire_any(Storage *storage) {
  if (storage->taints) taints_free(storage->taints);
  if (storage->pool) {
    storage_retire(storage);
    return false;
  }
  if (storage->is_placeholder) {
    destroy(storage);
    return false;
  }
  lent_retire(storage);
  return true;
}

bool storage_drop(Storage *storage) {
  return storage && references_drop(&storage->references) && retire_any(storage);
}

void storage_release(Storage *storage) {
  if (!storage || !references_drop(&storage->references)) return;
  core_lock();
  bool returns_lent = retire_any(storage);
  core_unlock();
  if (returns_lent) lent_return_some();
}
