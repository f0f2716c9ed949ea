// What a CompiledFunction holds.
#ifndef TYCHO_BIND_COMPILE_H
#define TYCHO_BIND_COMPILE_H

#include "bind/handle.h"

// The fields of its environment, which lua/tycho/compile fills. The recordings are a list, with the most
// recently used first.
enum {
  COMPILED_RECORDINGS = 1,
  COMPILED_RECORD,
  COMPILED_FN,
  COMPILED_STEPS,
  COMPILED_KERNELS,
  COMPILED_LISTING
};

// Pushes the function behind the value, if that is a CompiledFunction.
static inline bool push_compiled_source(const Call *call, int index) {
  const Handle *handle = handle_at(call, index);
  if (!handle || handle->kind != KIND_COMPILED) return false;
  lua_getfenv(call->L, index);
  lua_rawgeti(call->L, -1, COMPILED_FN);
  lua_remove(call->L, -2);
  return true;
}

#endif
