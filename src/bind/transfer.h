// Copying a value from one Lua state into another.
#ifndef TYCHO_BIND_TRANSFER_H
#define TYCHO_BIND_TRANSFER_H

#include <lua.h>

// The stack that `from` must have to spare, since nothing may make it allocate or raise.
enum { TRANSFER_DEPTH = 16, TRANSFER_STACK = 2 * TRANSFER_DEPTH + 8 };

// Pushes a copy of the value on top of `from`, which no other thread may be using. Plain values and trees of
// tables are copied; arrays and tokenizers are shared. It raises in `to`, and may then leave values on
// `from`.
void transfer_value(lua_State *to, lua_State *from);

#endif
