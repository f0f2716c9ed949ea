// A context is a table `{ frame, scope, range }`. A frame is `{ target, parent }`, where the target is the
// Device or Stream of one `use`. A scope is a weak set of arrays, and a range is `{ id }`. Lua code can reach
// all of them, so none is trusted.
#include "bind/context.h"

#include "bind/arguments.h"
#include "bind/handle.h"

enum { CONTEXT_FRAME = 1, CONTEXT_SCOPE, CONTEXT_RANGE, FRAME_TARGET = 1, FRAME_PARENT, RANGE_ID = 1 };

// nginx abandons a request's coroutine at `ngx.exit`, empties its stack and runs the next request in it. A
// function that sets a field has the context as its first argument, and stays on the stack until it has set
// the field back. So without such a function, the fields of the context on top of the stack are left over.
static void clear_if_abandoned(lua_State *L) {
  lua_Debug frame;
  for (int level = 1; lua_getstack(L, level, &frame); level++) {
    if (!lua_getlocal(L, &frame, 1)) continue;
    bool is_in_use = lua_rawequal(L, -1, -2);
    lua_pop(L, 1);
    if (is_in_use) return;
  }
  for (int field = CONTEXT_FRAME; field <= CONTEXT_RANGE; field++) {
    lua_pushnil(L);
    lua_rawseti(L, -2, field);
  }
}

static bool is_empty_table(lua_State *L) {
  lua_pushnil(L);
  if (!lua_next(L, -2)) return true;
  lua_pop(L, 2);
  return false;
}

static bool is_in_nginx(lua_State *L) {
  lua_pushliteral(L, "ngx");
  lua_rawget(L, LUA_GLOBALSINDEX);
  bool found = lua_istable(L, -1);
  lua_pop(L, 1);
  return found;
}

// Pushes the table of contexts, then the running coroutine's entry in it.
static void push_context(lua_State *L, const State *state) {
  lua_rawgeti(L, LUA_REGISTRYINDEX, state->contexts);
  lua_pushthread(L);
  lua_rawget(L, -2);
  if (state->reuses_coroutines && lua_istable(L, -1) && !is_empty_table(L)) clear_if_abandoned(L);
}

__attribute__((noinline)) static bool look_up_context_field(lua_State *L, const State *state, int field) {
  int top = lua_gettop(L);
  push_context(L, state);
  if (lua_istable(L, -1)) lua_rawgeti(L, -1, field);
  bool found = lua_istable(L, -1);
  if (found) lua_replace(L, top + 1);
  lua_settop(L, top + found);
  return found;
}

// Pushes a field of the context. False, with nothing pushed, unless it is a table.
static bool push_context_field(const Call *call, int field) {
  return call->state->contexts != LUA_NOREF && look_up_context_field(call->L, call->state, field);
}

int get_context(Call *call) {
  lua_State *L = call->L;
  if (call->state->contexts == LUA_NOREF) {
    lua_newtable(L);
    lua_newtable(L);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    call->state->contexts = luaL_ref(L, LUA_REGISTRYINDEX);
    call->state->reuses_coroutines = is_in_nginx(L);
  }
  push_context(L, call->state);
  if (lua_istable(L, -1)) return 1;
  lua_createtable(L, CONTEXT_RANGE, 0);
  lua_pushthread(L);
  lua_pushvalue(L, -2);
  lua_rawset(L, -5);
  return 1;
}

void scope_adopt(const Call *call) {
  lua_State *L = call->L;
  if (!push_context_field(call, CONTEXT_SCOPE)) return;
  lua_pushvalue(L, -2);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

uint64_t current_range(const Call *call) {
  if (!push_context_field(call, CONTEXT_RANGE)) return 0;
  lua_rawgeti(call->L, -1, RANGE_ID);
  lua_Integer id = lua_tointeger(call->L, -1);
  lua_pop(call->L, 2);
  return (uint64_t)id;
}

// Replaces the frame on top of the stack by the innermost stream on the device, or pops it.
__attribute__((noinline)) static bool find_stream(const Call *call, const tycho_device *device) {
  lua_State *L = call->L;
  while (lua_istable(L, -1)) {
    lua_rawgeti(L, -1, FRAME_TARGET);
    const Handle *target = handle_at(call, -1);
    if (target && target->kind == KIND_STREAM && target->device == device) {
      lua_remove(L, -2);
      return true;
    }
    lua_rawgeti(L, -2, FRAME_PARENT);
    lua_replace(L, -3);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
  return false;
}

bool push_stream_in_use(const Call *call, const tycho_device *device) {
  return push_context_field(call, CONTEXT_FRAME) && find_stream(call, device);
}

static bool is_current_and_invariant(const Call *call, const Handle *target) {
  if (!target || target->kind != KIND_STREAM || !target->object.stream ||
      !tycho_stream_batch_invariant(target->object.stream) || !push_stream_in_use(call, target->device))
    return false;
  bool is_current = handle_at(call, -1) == target;
  lua_pop(call->L, 1);
  return is_current;
}

uintptr_t batch_invariant_devices(const Call *call) {
  lua_State *L = call->L;
  uintptr_t devices = 0;
  if (!push_context_field(call, CONTEXT_FRAME)) return 0;
  while (lua_istable(L, -1)) {
    lua_rawgeti(L, -1, FRAME_TARGET);
    const Handle *target = handle_at(call, -1);
    if (is_current_and_invariant(call, target)) devices += (uintptr_t)target->device;
    lua_rawgeti(L, -2, FRAME_PARENT);
    lua_replace(L, -3);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
  return devices;
}

tycho_stream *chosen_stream(const Call *call, const tycho_device *device) {
  if (OPTION(call, stream))
    return read_open_handle(call, OPTION(call, stream), "stream", KIND_STREAM)->object.stream;
  if (!push_stream_in_use(call, device)) return NULL;
  tycho_stream *stream = read_open_handle(call, -1, "the current stream", KIND_STREAM)->object.stream;
  lua_pop(call->L, 1);
  return stream;
}

static tycho_device *find_device(const Call *call, const char *id) {
  tycho_device *device = NULL;
  tycho_status status = tycho_device_find(&device, id);
  call_must(call, status);
  return device;
}

tycho_device *read_device(const Call *call, int index, const char *name) {
  if (lua_type(call->L, index) == LUA_TSTRING) return find_device(call, read_string(call, index, name));
  const Handle *handle = handle_at(call, index);
  if (!handle || handle->kind != KIND_DEVICE) call_expected(call, index, name, "a Device or its name");
  return handle->device;
}

tycho_device *current_device(const Call *call) {
  if (push_context_field(call, CONTEXT_FRAME)) {
    lua_rawgeti(call->L, -1, FRAME_TARGET);
    const Handle *target = handle_at(call, -1);
    lua_pop(call->L, 2);
    if (target && target->device) return target->device;
  }
  if (!call->state->default_device) call->state->default_device = find_device(call, NULL);
  return call->state->default_device;
}

tycho_device *chosen_device(const Call *call) {
  int stream = OPTION(call, stream);
  tycho_device *of_stream = stream ? read_open_handle(call, stream, "stream", KIND_STREAM)->device : NULL;
  if (!OPTION(call, device)) return of_stream ? of_stream : current_device(call);
  tycho_device *device = read_device(call, OPTION(call, device), "device");
  if (!of_stream || of_stream == device) return device;
  call_raise(call, TYCHO_ERROR_ARGUMENT, "the device is %s, but the stream is on %s", tycho_device_id(device),
             tycho_device_id(of_stream));
}

void push_device(const Call *call, tycho_device *device) {
  lua_State *L = call->L;
  lua_rawgeti(L, LUA_REGISTRYINDEX, call->state->devices);
  lua_getfield(L, -1, tycho_device_id(device));
  if (lua_isnil(L, -1)) {
    lua_pop(L, 1);
    Handle *handle = handle_push(call, KIND_DEVICE);
    handle->object.device = handle->device = device;
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, tycho_device_id(device));
  }
  lua_remove(L, -2);
}
