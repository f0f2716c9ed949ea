// The error messages of both bindings. They are inline, because the tokenizer's module does not link this
// one. Only raising allocates.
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

// Raises "script.lua:12: tycho: KIND: name: message", and then the hint.
static inline _Noreturn void raise_message(lua_State *L, const State *state, tycho_status kind,
                                           const char *name, const char *message, const char *hint) {
  char source[TYCHO_SOURCE_SIZE];
  find_source(L, state, source);
  lua_pushfstring(L, "%s%stycho: %s: %s: %s%s", source, *source ? ": " : "", tycho_status_name(kind), name,
                  message, hint);
  lua_error(L);
  __builtin_unreachable();
}

typedef struct ValueText {
  char text[64];
} ValueText;

// A number or a string as it is, and for any other value `type`.
static inline ValueText value_text(lua_State *L, int index, const char *type) {
  ValueText value;
  if (lua_type(L, index) == LUA_TNUMBER) {
    double number = lua_tonumber(L, index);
    (void)snprintf(value.text, sizeof value.text, number == number ? "%.16g" : "NaN", number);
  } else if (lua_type(L, index) == LUA_TSTRING) {
    (void)snprintf(value.text, sizeof value.text, "the string \"%.40s\"", lua_tostring(L, index));
  } else {
    (void)snprintf(value.text, sizeof value.text, "%s", type);
  }
  return value;
}

#endif
