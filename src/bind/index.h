// Indices as arguments: a table, an Index or an array.
#ifndef TYCHO_BIND_INDEX_H
#define TYCHO_BIND_INDEX_H

#include "bind/handle.h"

// An index is read in two steps, because a table allocates and a handle must be opened last.

// Converts nested tables or a number, and returns the buffer that holds the values. NULL for other forms,
// and for the index 0 of an absent option. Allocates.
Handle *read_index_values(const Call *call, tycho_indices *indices, int index, const char *name);

// Takes an Index or an array out of its handle.
void read_index_handle(const Call *call, tycho_indices *indices, int index, const char *name);

#endif
