// The typed metadata of a GGUF file, as Lua values.
#ifndef TYCHO_BIND_GGUF_H
#define TYCHO_BIND_GGUF_H

#include "bind/call.h"

// Pushes a table by key. `skipped` is 0, or the index of a set of keys to leave out.
void push_gguf_metadata(const Call *call, const char *path, int skipped);

#endif
