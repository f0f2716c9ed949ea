// Lists.
#include "base/list.h"

#include <stdlib.h>

#include "base/status.h"

tycho_status list_append(List *list, void *item) {
  if (list->count == list->capacity) {
    size_t capacity = 2 * list->capacity + 4;
    void **items = realloc(list->items, capacity * sizeof *items);
    if (!items) return OUT_OF_HOST_MEMORY();
    list->items = items;
    list->capacity = capacity;
  }
  list->items[list->count++] = item;
  return TYCHO_OK;
}

void *list_append_new(List *list, size_t size) {
  void *item = calloc(1, size);
  if (item && !list_append(list, item)) return item;
  free(item);
  return NULL;
}

void list_free(List *list) {
  for (size_t i = 0; i < list->count; i++) free(list->items[i]);
  free(list->items);
  *list = (List){0};
}
