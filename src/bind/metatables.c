// The metatables of handles: finalizers, and the look-up of methods and properties.
#include "bind/array.h"
#include "bind/dispatch.h"
#include "bind/loans.h"
#include "bind/messages.h"
#include "bind/module.h"
#include "bind/operation.h"
#include "bind/restricted.h"

static void close_private(Handle *handle) {
  handle->release(handle->object.any);
}

static const Type private_type = {.name = "private", .close = close_private};

static const Type *const handle_types[KIND_COUNT] = {
    [KIND_DEVICE_ARRAY] = &device_array_type,
    [KIND_HOST_ARRAY] = &host_array_type,
    [KIND_QUANTIZED] = &quantized_type,
    [KIND_STREAM] = &stream_type,
    [KIND_EVENT] = &event_type,
    [KIND_GEMM_PLAN] = &gemm_plan_type,
    [KIND_INDEX] = &index_type,
    [KIND_GRAPH] = &graph_type,
    [KIND_COMPILED] = &compiled_type,
    [KIND_KERNEL] = &kernel_type,
    [KIND_FOREIGN] = &foreign_type,
    [KIND_FOREIGN_STATE] = &foreign_state_type,
    [KIND_DEVICE] = &device_type,
    [KIND_PRIVATE] = &private_type,
};

// Never raises: an error from a finalizer can crash LuaJIT. The upvalue is the state.
static int finalize(lua_State *L) {
  State *state = lua_touserdata(L, lua_upvalueindex(1));
  Handle *handle = handle_at(&(Call){.L = L, .state = state}, 1);
  if (!handle) return 0;
  handle->state = NULL;
  if (handle->kind != KIND_DEVICE) handle_close(handle);
  loans_settle(L, state);
  return 0;
}

static int refuse_assignment(Call *call) {
  if (lua_type(call->L, 2) != LUA_TSTRING && array_handle_at(call, 1)) {
    call_raise(call, TYCHO_ERROR_ARGUMENT,
               "an array takes no brackets; write `x:set(..., value)` to assign, and `x:at(...)` to read");
  }
  call_raise(call, TYCHO_ERROR_ARGUMENT, READ_ONLY, assigned_key(call->L));
}

// An unknown name reads as nil, as in a table. An array is no list, and must not pass for an empty one.
static int missing_member(Call *call) {
  if (lua_type(call->L, 2) == LUA_TSTRING || !array_handle_at(call, 1)) return 0;
  call_raise(call, TYCHO_ERROR_ARGUMENT, "an array takes no brackets; write `x:at(...)` for `x[...]`");
}

static const Function FALLBACKS[] = {{"index", missing_member, 2}, {0}};
static const Function SHARED_METAMETHODS[] = {{"__newindex", refuse_assignment, 3}, {0}};

// In Lua, so that the JIT compiler sees through the look-up of a method.
static const char MAKE_INDEX[] =
    "local methods, properties, fallbacks = ...\n"
    "return function(self, key)\n"
    "  local get = properties[key]\n"
    "  if get then return get(self) end\n"
    "  return methods[key] or fallbacks.index(self, key)\n"
    "end";

// Pushes `__index`, and adds the methods to the table at `by_name`.
static void push_index(lua_State *L, State *state, const Type *type, bool is_array, int by_name) {
  if (luaL_loadbuffer(L, MAKE_INDEX, sizeof MAKE_INDEX - 1, OWN_CHUNK)) lua_error(L);
  lua_newtable(L);
  for (const Function *const *list = type->methods; list && *list; list++) set_methods(L, state, *list);
  if (is_array) set_operations(L, state, true);
  lua_pushvalue(L, -1);
  lua_setfield(L, by_name, type->name);
  lua_newtable(L);
  if (type->properties) set_functions(L, state, type->properties);
  lua_newtable(L);
  set_functions(L, state, FALLBACKS);
  lua_call(L, 3, 1);
}

void register_metatables(lua_State *L, State *state) {
  int by_name = lua_gettop(L);
  for (int kind = 0; kind < KIND_COUNT; kind++) {
    state->types[kind] = handle_types[kind];
    const Type bare = {.name = handle_types[kind]->name};
    const Type *type = state->restricted && is_restricted_kind((Kind)kind) ? &bare : handle_types[kind];
    push_index(L, state, type, kind <= KIND_HOST_ARRAY, by_name);
    for (int variant = WITH_FINALIZER; variant <= WITHOUT_FINALIZER; variant++) {
      lua_newtable(L);
      set_functions(L, state, SHARED_METAMETHODS);
      if (type->metamethods) set_functions(L, state, type->metamethods);
      if (kind <= KIND_HOST_ARRAY) set_functions(L, state, array_operators);
      lua_pushstring(L, type->name);
      lua_setfield(L, -2, "__metatable");
      lua_pushvalue(L, -2);
      lua_setfield(L, -2, "__index");
      if (variant == WITH_FINALIZER) {
        lua_pushlightuserdata(L, state);
        lua_pushcclosure(L, finalize, 1);
        lua_setfield(L, -2, "__gc");
      }
      state->metatable_addresses[variant][kind] = lua_topointer(L, -1);
      state->metatables[variant][kind] = luaL_ref(L, LUA_REGISTRYINDEX);
    }
    lua_pop(L, 1);
  }
}
