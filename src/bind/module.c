// `require("tycho.core")`: the part of the Lua API that is written in C. lua/tycho/init.lua completes it.
#include "bind/module.h"

#include "bind/array.h"
#include "bind/dispatch.h"
#include "bind/exchange.h"
#include "bind/interrupts.h"
#include "bind/loans.h"
#include "bind/operation.h"
#include "bind/quantized.h"
#include "bind/results.h"

static int close_state(lua_State *L) {
  loans_close(lua_touserdata(L, 1));
  return 0;
}

static int new_table_reference(lua_State *L) {
  lua_newtable(L);
  return luaL_ref(L, LUA_REGISTRYINDEX);
}

// Older than every handle, so a closing state finalizes it after them.
static State *push_state(lua_State *L, bool restricted) {
  State *state = lua_newuserdata(L, sizeof *state);
  *state = (State){.contexts = LUA_NOREF,
                   .inspect_cdata = LUA_NOREF,
                   .auto_collect = true,
                   .restricted = restricted,
                   .exchange_origin = tycho_origin_exchange};
  lua_newtable(L);
  lua_pushcfunction(L, close_state);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_pushcfunction(L, exchange_new_handle);
  state->new_handle = luaL_ref(L, LUA_REGISTRYINDEX);
  state->devices = new_table_reference(L);
  state->default_streams = new_table_reference(L);
  register_options(L, state);
  interrupts_watch(L);
  return state;
}

static void push_api(lua_State *L, State *state) {
  static const Function *const LISTS[] = {
      device_functions,       dtype_functions,        stream_functions,     event_constructors,
      gemm_plan_constructors, array_constructors,     array_operations,     matmul_operations,
      io_functions,           elementwise_operations, index_constructors,   view_operations,
      compare_operations,     kernel_constructors,    foreign_constructors, dlpack_constructors,
      quantized_constructors,
  };
  lua_newtable(L);
  for (size_t i = 0; i < sizeof LISTS / sizeof(void *); i++) set_functions(L, state, LISTS[i]);
  set_operations(L, state, false);
  set_string(L, "version", tycho_version());
  lua_newtable(L);
  set_functions(L, state, memory_functions);
  lua_setfield(L, -2, "memory");
}

// The internal functions, with `api` and the `methods` of each type. The registry gets the state last, so
// that a lack of memory leaves no half of one behind.
static State *create_core(lua_State *L, bool restricted) {
  State *state = push_state(L, restricted);
  lua_newtable(L);
  set_functions(L, state, internal_functions);
  set_functions(L, state, capture_functions);
  set_functions(L, state, compile_functions);
  set_functions(L, state, program_functions);
  set_functions(L, state, recording_functions);
  set_functions(L, state, wrapper_functions);
  set_functions(L, state, json_functions);
  set_functions(L, state, text_file_functions);
  set_functions(L, state, gguf_functions);
  set_functions(L, state, worker_functions);
  set_functions(L, state, timer_functions);
  set_functions(L, state, info_functions);
  set_functions(L, state, profile_functions);
  set_functions(L, state, census_functions);
  set_functions(L, state, table_functions);
  set_functions(L, state, device_array_constructors);
  set_flag(L, "restricted", restricted);
  push_api(L, state);
  lua_setfield(L, -2, "api");
  lua_newtable(L);
  register_metatables(L, state);
  lua_setfield(L, -2, "methods");
  state->core = luaL_ref(L, LUA_REGISTRYINDEX);
  lua_setfield(L, LUA_REGISTRYINDEX, STATE_KEY);
  return state;
}

void push_core(lua_State *L, bool restricted) {
  const State *state = find_state(L);
  if (!state) state = create_core(L, restricted);
  lua_rawgeti(L, LUA_REGISTRYINDEX, state->core);
}

int tycho_lua_private_open_core(lua_State *L) {
  push_core(L, false);
  return 1;
}
