// The build gives the ways from this library's folder to that of the modules, so a prefix can be moved.
#include "bind/c_modules.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <limits.h>
#include <link.h>
#include <lualib.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

// `package.loaders` starts with the function for `package.preload`, which has led here.
enum { FIRST_FILE_SEARCHER = 2 };

#ifndef TYCHO_LPEG
#define TYCHO_LPEG ""
#endif

const char *const c_modules[] = {"tycho.hub.native", "tycho.tokenizer", NULL};

// The loader made this path absolute when it loaded the library, so a later `chdir` does no harm.
static bool find_own_folder(char folder[PATH_MAX]) {
  Dl_info info;
  void *library = NULL;
  return dladdr1(c_modules, &info, &library, RTLD_DL_LINKMAP) && dlinfo(library, RTLD_DI_ORIGIN, folder) == 0;
}

// The file is never closed, and is linked so that it could not be.
static void push_opener(lua_State *L, const char *path, const char *module) {
  const char *symbol = lua_pushfstring(L, "luaopen_%s", luaL_gsub(L, module, ".", "_"));
  void *library = dlopen(path, RTLD_NOW);
  void *address = library ? dlsym(library, symbol) : NULL;
  if (!address) luaL_error(L, "error loading module '%s': %s", module, dlerror());
  lua_CFunction opener = NULL;
  memcpy(&opener, &address, sizeof opener);
  lua_pushcfunction(L, opener);
}

static bool push_opener_beside_library(lua_State *L, const char *module) {
  static const char *const ROUTES[] = {TYCHO_BUILT_MODULES, TYCHO_INSTALLED_MODULES};
  char folder[PATH_MAX];
  if (!find_own_folder(folder)) return false;
  for (size_t i = 0; i < sizeof ROUTES / sizeof *ROUTES; i++) {
    const char *path = lua_pushfstring(L, "%s/%s/%s.so", folder, ROUTES[i], luaL_gsub(L, module, ".", "/"));
    if (access(path, F_OK) == 0) {
      push_opener(L, path, module);
      return true;
    }
  }
  return false;
}

// The state may lack the `package` library, and a script may have changed its tables.
static bool push_opener_on_cpath(lua_State *L, const char *module) {
  static const char *const FIELDS[] = {"_LOADED", LUA_LOADLIBNAME, "loaders"};
  lua_pushvalue(L, LUA_REGISTRYINDEX);
  for (size_t i = 0; i < sizeof FIELDS / sizeof *FIELDS; i++) {
    lua_getfield(L, -1, FIELDS[i]);
    if (!lua_istable(L, -1)) return false;
  }
  for (int i = FIRST_FILE_SEARCHER;; i++) {
    lua_rawgeti(L, -1, i);
    if (!lua_isfunction(L, -1)) return false;
    lua_pushstring(L, module);
    lua_call(L, 1, 1);
    if (lua_isfunction(L, -1)) return true;
    lua_pop(L, 1);
  }
}

int open_c_module(lua_State *L, const char *module) {
  if (!push_opener_beside_library(L, module) && !push_opener_on_cpath(L, module)) {
    return luaL_error(
        L, "module '%s' not found, neither where libtycho_lua was installed nor on package.cpath", module);
  }
  lua_pushstring(L, module);
  lua_call(L, 1, 1);
  return 1;
}

void push_registry_table(lua_State *L, const char *name) {
  if (luaL_findtable(L, LUA_REGISTRYINDEX, name, 0)) luaL_error(L, "the registry's %s is no table", name);
}

bool is_loaded(lua_State *L, const char *module) {
  push_registry_table(L, "_LOADED");
  lua_getfield(L, -1, module);
  return lua_toboolean(L, -1);
}

void require_c_module(lua_State *L, const char *module) {
  int loaded = lua_gettop(L) + 1;
  if (!is_loaded(L, module) && open_c_module(L, module)) lua_setfield(L, loaded, module);
  lua_settop(L, loaded - 1);
}

static bool push_lpeg_opener(lua_State *L) {
  if (push_opener_on_cpath(L, "lpeg") || push_opener_beside_library(L, "lpeg")) return true;
  if (access(TYCHO_LPEG, F_OK) != 0) return false;
  push_opener(L, TYCHO_LPEG, "lpeg");
  return true;
}

// LPeg makes a global of itself unless `package.loaded` has a table for it to fill.
static void open_lpeg(lua_State *L, int loaded, bool is_hidden) {
  lua_pushliteral(L, "lpeg");
  if (is_hidden) {
    lua_newtable(L);
    lua_setfield(L, loaded, "lpeg");
  }
  int error = lua_pcall(L, 1, 1, 0);
  if (error) lua_pushnil(L);
  lua_setfield(L, loaded, "lpeg");
  if (error) lua_error(L);
}

void require_lpeg(lua_State *L, bool is_hidden) {
  int loaded = lua_gettop(L) + 1;
  if (!is_loaded(L, "lpeg") && push_lpeg_opener(L)) open_lpeg(L, loaded, is_hidden);
  lua_settop(L, loaded - 1);
}
