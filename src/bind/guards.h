// Guards: the Lua values that a recording depends on. Each call checks them before it uses the recording.
#ifndef TYCHO_BIND_GUARDS_H
#define TYCHO_BIND_GUARDS_H

#include "bind/call.h"

// Two tables on the stack. The list outlasts the other, which tells what is in it already.
typedef struct Guards {
  int list, known;
  int length;
} Guards;

Guards guards_push(lua_State *L);

// These take positive indices, and allocate. The first guard of a variable is the one that counts.

// The holder's field, or a function's upvalue of that number, must keep the value.
void guard_variable(lua_State *L, Guards *guards, int holder, int key, int value);

// The table must keep its metatable, or its number of entries.
void guard_metatable(lua_State *L, Guards *guards, int table);
void guard_entry_count(lua_State *L, Guards *guards, int table);

// The array must not be freed or resized.
void guard_array(const Call *call, Guards *guards, int array);

// For a list, or any other value. Does not allocate.
bool guards_hold(const Call *call, int list);

#endif
