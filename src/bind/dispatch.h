// Making Lua functions of bodies.
#ifndef TYCHO_BIND_DISPATCH_H
#define TYCHO_BIND_DISPATCH_H

#include "bind/call.h"

// Adds the functions to the table on top of the stack, except those that a restricted state lacks.
void set_functions(lua_State *L, State *state, const Function *functions);
void set_methods(lua_State *L, State *state, const Function *functions);

// Adds one, whatever the state.
void set_function(lua_State *L, State *state, const Function *function, bool is_method, int operation);

#endif
