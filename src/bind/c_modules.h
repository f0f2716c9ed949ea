// Tycho's C modules besides the core, which a host of the library finds with no `package.cpath`.
#ifndef TYCHO_BIND_C_MODULES_H
#define TYCHO_BIND_C_MODULES_H

#include <lua.h>
#include <stdbool.h>

// Their names for `require`. Ends with NULL.
extern const char *const c_modules[];

// Pushes the module and returns 1, or raises. Takes the file that was built or installed with this library,
// and else one on `package.cpath`.
int open_c_module(lua_State *L, const char *module);

void push_registry_table(lua_State *L, const char *name);

// Pushes `package.loaded` and then its entry, even if that is nil.
bool is_loaded(lua_State *L, const char *module);

// Puts the module into `package.loaded` unless it is there, also in a restricted state. Pushes nothing.
void require_c_module(lua_State *L, const char *module);

// The same for LPeg, which it looks for on `package.cpath`, beside Tycho's modules, and where the build found
// it. It does nothing if LPeg is in none of those places. With `is_hidden` it leaves no global behind.
void require_lpeg(lua_State *L, bool is_hidden);

#endif
