// The module `tycho.hub.native`: what lua/tycho/hub needs of libcurl, OpenSSL and the file system. It makes
// no decisions, and no call waits for long, so that Lua can act on Ctrl-C between calls.
// lua/tycho/meta/hub_native.lua describes each function.
#ifndef TYCHO_HUB_NATIVE_H
#define TYCHO_HUB_NATIVE_H

#include <lauxlib.h>
#include <string.h>

// Each adds its functions to the table on top of the stack.
void hub_add_files(lua_State *L);
void hub_add_hashes(lua_State *L);
void hub_add_http(lua_State *L);

// Pushes a userdata of `size` zero bytes. It has its finalizer, `release`, before it takes any resource.
static inline void *push_object(lua_State *L, size_t size, const char *type, const luaL_Reg *methods,
                                lua_CFunction release) {
  void *object = memset(lua_newuserdata(L, size), 0, size);
  luaL_newmetatable(L, type);
  lua_pushcfunction(L, release);
  lua_setfield(L, -2, "__gc");
  lua_newtable(L);
  luaL_setfuncs(L, methods, 0);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  return object;
}

#endif
