// The entry point of tycho/hub/native.so.
#include "bind/stack.h"
#include "hub/native.h"

TYCHO_API int luaopen_tycho_hub_native(lua_State *L);

int luaopen_tycho_hub_native(lua_State *L) {
  const State *state = find_state(L);
  if (state && state->restricted) {
    return luaL_error(L, "tycho: unsupported: require: a restricted state has no files and no network");
  }
  lua_newtable(L);
  hub_add_files(L);
  hub_add_hashes(L);
  hub_add_http(L);
  return 1;
}
