// Tycho's C modules besides the core, which a host of the library finds with no `package.cpath`.
#ifndef TYCHO_BIND_C_MODULES_H
#define TYCHO_BIND_C_MODULES_H

#include <lua.h>

// Their names for `require`. Ends with NULL.
extern const char *const c_modules[];

// Pushes the module and returns 1, or raises. Takes the file that was built or installed with this library,
// and else one on `package.cpath`.
int open_c_module(lua_State *L, const char *module);

#endif
