// Retaining storage for a capture, and reusing its temporaries.
#include "core/holdings.h"

#include <search.h>
#include <stdlib.h>

#include "base/status.h"

// Bounds the search for a dead temporary.
enum { RECENT_TEMPORARIES = 256 };

static int compare(const void *a, const void *b) {
  uintptr_t first = (uintptr_t)((const Held *)a)->storage, second = (uintptr_t)((const Held *)b)->storage;
  return (first > second) - (first < second);
}

Held *holdings_find(const Holdings *holdings, const Storage *storage) {
  Held **found = tfind(&(Held){.storage = (Storage *)storage}, &holdings->by_storage, compare);
  return found ? *found : NULL;
}

tycho_status holdings_add(Held **held, Holdings *holdings, Storage *storage) {
  *held = holdings_find(holdings, storage);
  if (*held) return TYCHO_OK;
  Held *entry = list_append_new(&holdings->all, sizeof *entry);
  if (!entry) return OUT_OF_HOST_MEMORY();
  entry->storage = storage;
  entry->was_moved = storage->moved;
  uses_init(&entry->uses);
  references_add(&storage->references);
  *held = entry;
  return tsearch(entry, &holdings->by_storage, compare) ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

tycho_status holdings_add_scratch(Holdings *holdings, Storage *storage) {
  Held *held = NULL;
  TRY(holdings_add(&held, holdings, storage));
  held->uses.items[0] = (Use){.extent = storage->extent, .writes = true};
  held->uses.count = 1;
  return TYCHO_OK;
}

static bool is_dead(const Storage *storage) {
  return storage->references == 1 && !storage->moved;
}

bool buffer_is_held(const Buffer *buffer) {
  const Held *held = buffer->owner;
  return held->buffer == buffer && !is_dead(held->storage);
}

static bool is_used_after(const Uses *uses, uint64_t step) {
  for (size_t i = 0; i < uses->count; i++) {
    if (uses->items[i].stamp.ticket > step) return true;
  }
  return false;
}

Storage *holdings_reuse(Holdings *holdings, const Pool *pool, size_t least, size_t most, const Timeline *lane,
                        uint64_t last_step) {
  void **temporaries = holdings->temporaries.items;
  size_t count = holdings->temporaries.count;
  for (size_t at = count; at-- > 0 && count - at <= RECENT_TEMPORARIES;) {
    Held *held = temporaries[at];
    size_t size = storage_size(held->storage);
    if (held->storage->pool != pool || size < least || size > most) continue;
    if (!is_dead(held->storage) || !uses_are_ready(&held->uses, lane, 0)) continue;
    if (is_used_after(&held->uses, last_step)) continue;
    for (; at + 1 < count; at++) temporaries[at] = temporaries[at + 1];
    temporaries[at] = held;
    references_add(&held->storage->references);
    return held->storage;
  }
  return NULL;
}

static void free_nothing(void *held) {}

void holdings_release(Holdings *holdings) {
  for (size_t i = 0; i < holdings->all.count; i++) {
    Held *held = holdings->all.items[i];
    uses_free(&held->uses);
    storage_release(held->storage);
  }
  tdestroy(holdings->by_storage, free_nothing);
  list_free(&holdings->all);
  free(holdings->temporaries.items);
}
