// `require("tycho_host")`: tycho/lua.h for specs. It is a module as a user would write one, and also a host
// of new states, whose scripts get the same functions.
#include <lauxlib.h>
#include <lualib.h>
#include <string.h>

#include "tycho/lua.h"
#include "tycho/tycho.h"

// open([restricted]): the module, or nil, the kind of failure and its message.
static int open_tycho(lua_State *L) {
  tycho_lua_options options = {.restricted = lua_toboolean(L, 1)};
  lua_settop(L, 0);
  tycho_status status = tycho_lua_open(L, &options);
  if (status) {
    lua_pushnil(L);
    lua_pushstring(L, tycho_status_name(status));
    lua_pushstring(L, tycho_error_message());
  }
  return lua_gettop(L);
}

// to_array(value), check_array(value) and so on: a new handle of the same object.
#define FOR_EACH_TYPE(X) X(array) X(device) X(event) X(gemm_plan) X(graph) X(index) X(stream)
#define DEFINE_ECHOES(type)                                 \
  static int to_##type(lua_State *L) {                      \
    tycho_lua_push_##type(L, tycho_lua_to_##type(L, -1));   \
    return 1;                                               \
  }                                                         \
  static int check_##type(lua_State *L) {                   \
    tycho_lua_push_##type(L, tycho_lua_check_##type(L, 1)); \
    return 1;                                               \
  }
#define LIST_ECHOES(type) {"to_" #type, to_##type}, {"check_" #type, check_##type},
FOR_EACH_TYPE(DEFINE_ECHOES)

// current([device]): the current device, and the current stream of the given one.
static int current(lua_State *L) {
  tycho_device *device = tycho_lua_to_device(L, 1);
  tycho_lua_push_device(L, tycho_lua_current_device(L));
  tycho_lua_push_stream(L, tycho_lua_current_stream(L, device));
  return 2;
}

// new_bytes(count): an uninitialised array.
static int new_bytes(lua_State *L) {
  tycho_shape shape = {1, {luaL_checkinteger(L, 1)}};
  tycho_array *array = NULL;
  tycho_lua_check_status(
      L, tycho_array_create(tycho_lua_current_stream(L, NULL), &array, &shape, TYCHO_UINT8, NULL));
  tycho_lua_push_array(L, array);
  tycho_array_release(array);
  return 1;
}

static void open_libraries(lua_State *L, const char *names) {
  static const luaL_Reg LIBRARIES[] = {{"base", luaopen_base},
                                       {"string", luaopen_string},
                                       {"table", luaopen_table},
                                       {"math", luaopen_math},
                                       {0}};
  if (strcmp(names, "all") == 0) luaL_openlibs(L);
  for (const luaL_Reg *library = LIBRARIES; library->name; library++) {
    if (!strstr(names, library->name)) continue;
    lua_pushcfunction(L, library->func);
    lua_call(L, 0, 0);
  }
}

TYCHO_API int luaopen_tycho_host(lua_State *L);

// run(libraries, source): runs "guest.lua" in a new state, with this module as its argument. Returns the
// string that it returns, and raises what it raises. The libraries are "all", or some of "base string table
// math". With a third argument, that model is shared with the state, which is restricted, as the global
// `model`.
static int run(lua_State *L) {
  const char *libraries = luaL_checkstring(L, 1), *source = luaL_checkstring(L, 2);
  lua_State *guest = luaL_newstate();
  if (!guest) return luaL_error(L, "out of memory");
  open_libraries(guest, libraries);
  if (lua_gettop(L) > 2) {
    tycho_status status = tycho_lua_open(guest, &(tycho_lua_options){.restricted = true});
    if (!status) status = tycho_lua_share_model(guest, L, 3);
    if (status) lua_close(guest);
    if (status) return luaL_error(L, "%s", tycho_error_message());
    lua_setglobal(guest, "model");
    lua_setglobal(guest, "tycho");
  }
  int error = luaL_loadbuffer(guest, source, strlen(source), "@guest.lua");
  if (!error) error = lua_pcall(guest, luaopen_tycho_host(guest), 1, 0);
  size_t length = 0;
  const char *result = lua_tolstring(guest, -1, &length);
  lua_pushnil(L);
  if (result) lua_pushlstring(L, result, length);
  lua_close(guest);
  return error ? lua_error(L) : 1;
}

int luaopen_tycho_host(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"open", open_tycho},
                                       {"current", current},
                                       {"new_bytes", new_bytes},
                                       {"run", run},
                                       FOR_EACH_TYPE(LIST_ECHOES){0}};
  lua_newtable(L);
  luaL_register(L, NULL, FUNCTIONS);
  return 1;
}
