// misuse_host SCRIPT ARGUMENT...: runs a script in a state whose memory the sanitizers can see, and which has
// the module `faults`. The state is closed at the end, so that a leak shows.
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

#include "faults.h"

int main(int count, char **arguments) {
  lua_State *L = count > 1 ? lua_newstate(faults_allocate_for_lua, NULL) : NULL;
  if (!L) return 2;
  luaL_openlibs(L);
  lua_getfield(L, LUA_REGISTRYINDEX, "_PRELOAD");
  lua_pushcfunction(L, faults_open);
  lua_setfield(L, -2, "faults");
  int error = luaL_loadfile(L, arguments[1]);
  for (int i = 2; i < count && !error; i++) lua_pushstring(L, arguments[i]);
  if (!error) error = lua_pcall(L, count - 2, 0, 0);
  if (error) (void)fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return error != 0;
}
