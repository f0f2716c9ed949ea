// The protocol that all handles share.
#include "bind/handle.h"

#include <stdio.h>
#include <stdlib.h>

#include "bind/context.h"

static void close_private(Handle *handle) {
  handle->release(handle->object.any);
}

static const Type private_type = {.name = "private", .close = close_private};

const Type *const handle_types[KIND_COUNT] = {
    [KIND_DEVICE_ARRAY] = &device_array_type,
    [KIND_HOST_ARRAY] = &host_array_type,
    [KIND_STREAM] = &stream_type,
    [KIND_EVENT] = &event_type,
    [KIND_GEMM_PLAN] = &gemm_plan_type,
    [KIND_INDEX] = &index_type,
    [KIND_GRAPH] = &graph_type,
    [KIND_KERNEL] = &kernel_type,
    [KIND_FOREIGN] = &foreign_type,
    [KIND_FOREIGN_STATE] = &foreign_state_type,
    [KIND_DEVICE] = &device_type,
    [KIND_PRIVATE] = &private_type,
};

Handle *handle_push(const Call *call, Kind kind) {
  Handle *handle = lua_newuserdata(call->L, sizeof *handle);
  *handle = (Handle){.state = call->state, .kind = (uint8_t)kind};
  lua_rawgeti(call->L, LUA_REGISTRYINDEX, call->state->metatables[WITH_FINALIZER][kind]);
  lua_setmetatable(call->L, -2);
  return handle;
}

Handle *handle_push_private(const Call *call, void (*release)(void *object)) {
  Handle *handle = handle_push(call, KIND_PRIVATE);
  handle->release = release;
  return handle;
}

Handle *handle_push_buffer(const Call *call) {
  return handle_push_private(call, free);
}

void *buffer_allocate(const Call *call, Handle *buffer, size_t size) {
  buffer->object.any = malloc(size ? size : 1);
  if (buffer->object.any) return buffer->object.any;
  call_raise(call, TYCHO_ERROR_MEMORY, "cannot allocate %zu bytes of host memory", size);
}

__attribute__((cold, noinline)) static bool has_our_metatable(lua_State *L, const State *state, int index) {
  if (!lua_getmetatable(L, index)) return false;
  const void *metatable = lua_topointer(L, -1);
  lua_pop(L, 1);
  for (int kind = 0; kind < KIND_COUNT; kind++) {
    if (metatable == state->metatable_addresses[WITH_FINALIZER][kind]) return true;
    if (metatable == state->metatable_addresses[WITHOUT_FINALIZER][kind]) return true;
  }
  return false;
}

// `state` is cleared before a handle dies, so that no later userdata finds it in its uninitialised bytes.
Handle *handle_at(const Call *call, int index) {
  Handle *handle = lua_touserdata(call->L, index);
  if (!handle || lua_objlen(call->L, index) != sizeof *handle) return NULL;
  return handle->state == call->state || has_our_metatable(call->L, call->state, index) ? handle : NULL;
}

const char *handle_type_name(const Handle *handle) {
  return handle_types[handle->kind]->name;
}

__attribute__((cold, noinline)) static _Noreturn void refuse_kind(const Call *call, int index,
                                                                  const char *name, Kind kind) {
  char expected[32];
  (void)snprintf(expected, sizeof expected, "%s %s", kind == KIND_EVENT || kind == KIND_INDEX ? "an" : "a",
                 handle_types[kind]->name);
  call_expected(call, index, name, expected);
}

Handle *read_handle(const Call *call, int index, const char *name, Kind kind) {
  Handle *handle = handle_at(call, index);
  if (!handle || handle->kind != kind) refuse_kind(call, index, name, kind);
  return handle;
}

void handle_check_open(const Call *call, const Handle *handle, const char *name) {
  if (!handle->object.any)
    call_raise(call, TYCHO_ERROR_ARGUMENT, "%s is a freed %s", name, handle_type_name(handle));
}

Handle *read_open_handle(const Call *call, int index, const char *name, Kind kind) {
  Handle *handle = read_handle(call, index, name, kind);
  handle_check_open(call, handle, name);
  return handle;
}

void handle_close(Handle *handle) {
  if (!handle->object.any) return;
  handle_types[handle->kind]->close(handle);
  handle->object.any = NULL;
}

// Running a finalizer costs more than the pool does for a temporary array.
void handle_free(const Call *call, Handle *handle, int index) {
  handle_close(handle);
  handle->state = NULL;
  lua_rawgeti(call->L, LUA_REGISTRYINDEX, call->state->metatables[WITHOUT_FINALIZER][handle->kind]);
  lua_setmetatable(call->L, index);
}

static void close_ward(void *handle) {
  handle_close(handle);
}

// The two share an environment, so each keeps the other alive, and they die together.
void handle_appoint_guardian(const Call *call, int index) {
  enum { WARD = 1, GUARDIAN };
  lua_State *L = call->L;
  int top = lua_gettop(L);
  Handle *ward = lua_touserdata(L, index);
  lua_getfenv(L, index);
  lua_rawgeti(L, -1, GUARDIAN);
  const Handle *present = handle_at(call, -1);
  if (!present || present->object.any != ward) {
    lua_createtable(L, GUARDIAN, 0);
    handle_push_private(call, close_ward)->object.any = ward;
    for (int role = WARD; role <= GUARDIAN; role++) {
      lua_pushvalue(L, role == WARD ? index : top + 4);
      lua_pushvalue(L, top + 3);
      lua_setfenv(L, -2);
      lua_rawseti(L, top + 3, role);
    }
  }
  lua_settop(L, top);
}

static Handle *read_self(const Call *call) {
  Handle *handle = handle_at(call, 1);
  if (!handle || handle->kind >= KIND_DEVICE)
    call_expected(call, 1, "self", "an object of Tycho's that can be freed");
  return handle;
}

__attribute__((flatten)) static int free_handle(Call *call) {
  handle_free(call, read_self(call), 1);
  return 0;
}

const Function handle_methods[] = {{"free", free_handle, 1}, {0}};

static const Handle *read_placed_self(const Call *call) {
  const Handle *handle = read_self(call);
  if (!handle->device) call_expected(call, 1, "self", "an object of this function's type");
  return handle;
}

int handle_get_device(Call *call) {
  push_device(call, read_placed_self(call)->device);
  return 1;
}

int handle_tostring(Call *call) {
  const Handle *handle = read_placed_self(call);
  const char *place = handle->object.any ? tycho_device_id(handle->device) : "freed";
  lua_pushfstring(call->L, "%s(%s): %p", handle_type_name(handle), place, (const void *)handle);
  return 1;
}
