// The typed metadata of a GGUF file, as Lua values.
#ifndef TYCHO_BIND_GGUF_H
#define TYCHO_BIND_GGUF_H

#include "bind/call.h"

// Pushes a table by key. `filters` is 0, or the index of a table by key: false leaves a key out, and a text
// keeps only those of a list's strings that start with it.
void push_gguf_metadata(const Call *call, const char *path, int filters);

#endif
