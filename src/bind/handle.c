// The protocol that all handles share.
#include "bind/handle.h"

#include <stdio.h>
#include <stdlib.h>

Handle *handle_push(const Call *call, Kind kind) {
  Handle *handle = lua_newuserdata(call->L, sizeof *handle);
  *handle = (Handle){.state = call->state, .type = call->state->types[kind], .kind = (uint8_t)kind};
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
  return handle->type->name;
}

__attribute__((cold, noinline)) static _Noreturn void refuse_kind(const Call *call, int index,
                                                                  const char *name, Kind kind) {
  char expected[32];
  (void)snprintf(expected, sizeof expected, "%s %s", kind == KIND_EVENT || kind == KIND_INDEX ? "an" : "a",
                 call->state->types[kind]->name);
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
  handle->type->close(handle);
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
