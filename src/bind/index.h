// Indices as arguments: a table, an Index or an array.
#ifndef TYCHO_BIND_INDEX_H
#define TYCHO_BIND_INDEX_H

#include "bind/handle.h"

// It is read in two steps, because a table allocates and a handle must be opened last.
typedef struct IndexArgument {
  int index;  // on the stack
  const char *name;
  Handle *buffer;  // holds a table's values; NULL for other forms
} IndexArgument;

// Converts nested tables or a number, and leaves other forms for the second step. Allocates.
IndexArgument index_argument_begin(const Call *call, tycho_indices *indices, int index, const char *name);

// Takes an Index or an array out of its handle.
void index_argument_finish(const Call *call, tycho_indices *indices, const IndexArgument *argument);

// Frees a table's values without waiting for the collector.
void index_argument_close(const IndexArgument *argument);

// `tycho.Index`.
int index_create(Call *call);

#endif
