// A growing list of pointers. All zero is an empty one, and `free(items)` ends it.
#ifndef TYCHO_BASE_LIST_H
#define TYCHO_BASE_LIST_H

#include "tycho/status.h"

typedef struct List {
  void **items;
  size_t count, capacity;
} List;

tycho_status list_append(List *list, void *item);

// Appends `size` zeroed bytes of the heap, or returns NULL if the host is out of memory.
void *list_append_new(List *list, size_t size);

// Frees the items too.
void list_free(List *list);

#endif
