// The end of a recording's making, and of its life.
#include "core/recording.h"

#include <stdlib.h>

#include "graph/summary.h"

tycho_status recording_finish(Recording *recording) {
  const List *all = &recording->holdings.all;
  for (size_t i = 0; i < all->count; i++) {
    const Held *held = all->items[i];
    if (held->uses.count && !held->was_moved && !held->is_own_placeholder)
      TRY(list_append(&recording->movable, held->storage));
  }
  return summarise(&recording->info, &recording->list);
}

const Storage *recording_find_moved(const Recording *recording) {
  for (size_t i = 0; i < recording->movable.count; i++) {
    const Storage *storage = recording->movable.items[i];
    if (atomic_load_explicit(&storage->moved, memory_order_relaxed)) return storage;
  }
  return NULL;
}

void recording_release(Recording *recording) {
  for (size_t i = 0; i < recording->event_uses.count; i++)
    tycho_event_release(((EventUse *)recording->event_uses.items[i])->event);
  list_free(&recording->event_uses);
  step_list_free(&recording->list);
  holdings_release(&recording->holdings);
  free(recording->movable.items);
  free((char *)recording->info.listing);
}
