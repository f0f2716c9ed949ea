// Loading Tycho's Lua files from the library, in a state that may have no `require`: to open Tycho there, and
// to give it a model.
#include <luajit.h>
#include <lualib.h>
#include <string.h>

#include "base/status.h"
#include "bind/c_modules.h"
#include "bind/module.h"
#include "bind/sources.h"
#include "bind/transfer.h"
#include "tycho/lua.h"

// The registry's name for `package.preload`.
#define PRELOAD "_PRELOAD"

#define CORE "tycho.core"

// lua_cpcall returns no values, so the module comes back through the registry.
#define RESULT_KEY "tycho.opened"

static int own_require(lua_State *L);

static const char *find_source(const char *module) {
  for (int i = 0; i < lua_sources.count; i++) {
    if (strcmp(lua_sources.names[i], module) == 0) return lua_sources.texts[i];
  }
  return NULL;
}

// A restricted state gets no way to a C module that it did not have before.
static bool has_c_module(lua_State *L, const char *module) {
  const char *const *name = c_modules;
  while (*name && strcmp(*name, module) != 0) name++;
  const State *state = *name ? find_state(L) : NULL;
  return state && !state->restricted;
}

// A loader for `require`. The file gets own_require as a local, which `getfenv` cannot reach.
static int load_own(lua_State *L) {
  const char *module = luaL_checkstring(L, 1);
  if (strcmp(module, CORE) == 0) return tycho_lua_private_open_core(L);
  if (has_c_module(L, module)) return open_c_module(L, module);
  const char *source = find_source(module);
  if (!source) return luaL_error(L, "module '%s' not found", module);
  const char *text = lua_pushfstring(L, "local require = ... return function(...) %s\nend", source);
  const char *chunk_name = lua_pushfstring(L, OWN_CHUNK " %s", module);
  if (luaL_loadbuffer(L, text, strlen(text), chunk_name)) return lua_error(L);
  lua_pushcfunction(L, own_require);
  lua_call(L, 1, 1);
  // A file's top level runs once, and LuaJIT's compiler can loop for ever if it runs out of memory.
  luaJIT_setmode(L, -1, LUAJIT_MODE_FUNC | LUAJIT_MODE_OFF);
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  return 1;
}

// Leaves the modules of others to the state's `require`, if it has one.
static int own_require(lua_State *L) {
  const char *module = luaL_checkstring(L, 1);
  if (strcmp(module, "lpeg") == 0) require_lpeg(L, find_state(L) && find_state(L)->restricted);
  if (is_loaded(L, module)) return 1;
  int loaded = lua_gettop(L) - 1;
  lua_pushliteral(L, "require");
  lua_rawget(L, LUA_GLOBALSINDEX);
  if (lua_isnil(L, -1) || find_source(module) || strcmp(module, CORE) == 0) lua_pushcfunction(L, load_own);
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  lua_pushvalue(L, -1);
  lua_setfield(L, loaded, module);
  return 1;
}

static bool is_preloaded(lua_State *L, const char *module) {
  push_registry_table(L, PRELOAD);
  lua_getfield(L, -1, module);
  bool found = !lua_isnil(L, -1);
  lua_pop(L, 2);
  return found;
}

static void preload(lua_State *L, const char *module) {
  push_registry_table(L, PRELOAD);
  lua_pushcfunction(L, load_own);
  lua_setfield(L, -2, module);
  lua_pop(L, 1);
}

typedef struct Opening {
  bool restricted, stopped_compiler;
  tycho_status status;  // of a refusal
} Opening;

// LuaJIT can crash if compiled code runs out of memory, and opening gains nothing from being compiled.
static void stop_compiler(lua_State *L, Opening *opening) {
  if (!is_loaded(L, LUA_JITLIBNAME) || !lua_istable(L, -1)) return;
  lua_getfield(L, -1, "status");
  if (!lua_iscfunction(L, -1)) return;
  lua_call(L, 0, 1);
  opening->stopped_compiler = lua_toboolean(L, -1);
  if (opening->stopped_compiler) luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
}

static int open_protected(lua_State *L) {
  Opening *opening = lua_touserdata(L, 1);
  const State *state = find_state(L);
  if (state && opening->restricted && !state->restricted) {
    opening->status =
        tycho_error_set(TYCHO_ERROR_ARGUMENT, "Tycho is already open in this state without restrictions");
  } else if (!state && !(is_loaded(L, "_G") && is_loaded(L, LUA_STRLIBNAME))) {
    opening->status = tycho_error_set(TYCHO_ERROR_ARGUMENT, "the state needs the base and string libraries");
  }
  if (opening->status) return 0;
  stop_compiler(L, opening);
  push_core(L, opening->restricted);
  preload(L, CORE);
  for (int i = 0; i < lua_sources.count; i++) preload(L, lua_sources.names[i]);
  // A host may have linked one into itself, and put it there.
  for (const char *const *module = c_modules; *module; module++) {
    if (has_c_module(L, *module) && !is_preloaded(L, *module)) preload(L, *module);
  }
  lua_pushcfunction(L, own_require);
  lua_pushliteral(L, "tycho");
  lua_call(L, 1, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, RESULT_KEY);
  return 0;
}

// Pops the error. One that is raised again has lost its code, so the text tells a lack of memory.
static tycho_status report(lua_State *L) {
  const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "Lua raised an error";
  bool lacks_memory = strcmp(message, "not enough memory") == 0;
  tycho_status status = tycho_error_set(lacks_memory ? TYCHO_ERROR_MEMORY : TYCHO_ERROR_ARGUMENT, message);
  lua_pop(L, 1);
  return status;
}

tycho_status tycho_lua_open(lua_State *L, const tycho_lua_options *options) {
  REQUIRE(L);
  Opening opening = {.restricted = options && options->restricted};
  int error = lua_cpcall(L, open_protected, &opening);
  if (opening.stopped_compiler) luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_ON);
  if (error) return report(L);
  if (!opening.status) lua_getfield(L, LUA_REGISTRYINDEX, RESULT_KEY);
  return opening.status;
}

// Pushes a function of lua/tycho/models/snapshot.lua.
static void push_snapshot_function(lua_State *L, const char *name) {
  lua_pushcfunction(L, own_require);
  lua_pushliteral(L, "tycho.models.snapshot");
  lua_call(L, 1, 1);
  lua_getfield(L, -1, name);
}

static int prepare_snapshot(lua_State *L) {
  push_snapshot_function(L, "take");
  lua_setfield(L, LUA_REGISTRYINDEX, RESULT_KEY);
  return 0;
}

// The upvalue is the other state. A script could keep this function, so it works only once.
static int receive_snapshot(lua_State *L) {
  lua_State **from = lua_touserdata(L, lua_upvalueindex(1)), *state = *from;
  if (!state) return 0;
  *from = NULL;
  transfer_value(L, state);
  return 1;
}

static int restore_snapshot(lua_State *L) {
  push_snapshot_function(L, "restore");
  lua_State **from = lua_newuserdata(L, sizeof(void *));
  lua_pushvalue(L, -1);
  lua_insert(L, -3);  // stays alive below the call
  lua_pushcclosure(L, receive_snapshot, 1);
  *from = lua_touserdata(L, 1);
  int error = lua_pcall(L, 1, 1, 0);
  *from = NULL;
  if (error) return lua_error(L);
  lua_setfield(L, LUA_REGISTRYINDEX, RESULT_KEY);
  return 0;
}

// The key exists, so this cannot allocate.
static void pop_result(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, RESULT_KEY);
  lua_pushboolean(L, false);
  lua_setfield(L, LUA_REGISTRYINDEX, RESULT_KEY);
}

static tycho_status push_snapshot(lua_State *L, int index) {
  if (!lua_checkstack(L, TRANSFER_STACK)) return OUT_OF_HOST_MEMORY();
  lua_pushvalue(L, index);
  if (lua_cpcall(L, prepare_snapshot, NULL)) return report(L);
  pop_result(L);
  lua_insert(L, -2);
  return lua_pcall(L, 1, 1, 0) ? report(L) : TYCHO_OK;
}

tycho_status tycho_lua_share_model(lua_State *L, lua_State *from, int index) {
  REQUIRE(L);
  REQUIRE(from);
  if (!find_state(L) || !find_state(from) || find_state(L) == find_state(from))
    return tycho_error_set(TYCHO_ERROR_ARGUMENT, "sharing a model takes two states in which Tycho is open");
  int top = lua_gettop(from);
  tycho_status status = push_snapshot(from, index);
  if (!status && lua_cpcall(L, restore_snapshot, from)) status = report(L);
  lua_settop(from, top);
  if (!status) pop_result(L);
  return status;
}
