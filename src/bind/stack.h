// What every C module asks of Lua. Nothing here runs a finalizer.
#ifndef TYCHO_BIND_STACK_H
#define TYCHO_BIND_STACK_H

#include <lua.h>

#include "bind/state.h"

#define STATE_KEY "tycho.state"

// NULL until the module `tycho.core` has been made.
static inline State *find_state(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, STATE_KEY);
  State *state = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return state;
}

static inline bool is_cdata(lua_State *L, int index) {
  enum { TYPE_CDATA = 10 };  // LuaJIT's headers have no name for it
  return lua_type(L, index) == TYPE_CDATA;
}

// The length of a table whose keys are 1 to n, or -1 if it has others.
static inline int64_t sequence_length(lua_State *L, int index) {
  int64_t length = (int64_t)lua_objlen(L, index), keys = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) keys++;
  return keys == length ? length : -1;
}

#endif
