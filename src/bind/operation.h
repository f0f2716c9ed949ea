// The Lua functions of the operations in the table.
#ifndef TYCHO_BIND_OPERATION_H
#define TYCHO_BIND_OPERATION_H

#include "bind/call.h"

// Adds them to the table on top of the stack: all, or as methods those whose first operand is an array.
void set_operations(lua_State *L, State *state, bool as_methods);

#endif
