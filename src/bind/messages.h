// The parts of error messages that several files need.
#ifndef TYCHO_BIND_MESSAGES_H
#define TYCHO_BIND_MESSAGES_H

#include <lua.h>
#include <stdio.h>

#include "base/prefix.h"
#include "bind/state.h"

#define UNKNOWN_OPTION "unknown option '%.40s'; the options are %s"
#define INHERITED_OPTIONS "the options must be a plain table, got one that inherits through __index"
#define NOT_A_LIST "%s must be a list without holes or named keys"
#define READ_ONLY "cannot assign to %.40s: objects change only through their methods"
#define INTEGER_FOR_CDATA "an integer Lua number (see `tonumber`)"

// For READ_ONLY, in a `__newindex`.
static inline const char *assigned_key(lua_State *L) {
  return lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "an element";
}

static inline bool is_own_chunk(const State *state, const char *name) {
  return state &&
         (starts_with(name, OWN_CHUNK) || (state->lua_folder && starts_with(name, state->lua_folder)));
}

// Writes "script.lua:12" for the nearest Lua function that is not one of Tycho's, or else the empty string.
// `state` may be NULL.
static inline void find_source(lua_State *L, const State *state, char source[TYCHO_SOURCE_SIZE]) {
  lua_Debug frame;
  for (int level = 1; lua_getstack(L, level, &frame) && lua_getinfo(L, "Sl", &frame); level++) {
    if (frame.currentline <= 0 || is_own_chunk(state, frame.source)) continue;
    (void)snprintf(source, TYCHO_SOURCE_SIZE, "%s:%d", frame.short_src, frame.currentline);
    return;
  }
  source[0] = '\0';
}

#endif
