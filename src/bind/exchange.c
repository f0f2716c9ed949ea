// The functions of tycho/lua.h that pass objects between a script and C code outside the binding.
#include "bind/exchange.h"

#include <stdio.h>

#include "bind/array.h"
#include "bind/collector.h"
#include "bind/module.h"
#include "tycho/lua.h"

// Errors get the name under which the script called the running C function.
static const char *running_name(lua_State *L) {
  lua_Debug frame;
  return lua_getstack(L, 0, &frame) && lua_getinfo(L, "n", &frame) && frame.name ? frame.name : "?";
}

static Call begin(lua_State *L) {
  Call call = {.L = L, .state = find_state(L), .name = running_name(L)};
  if (call.state) return call;
  call.state = &(State){0};
  call_raise(&call, TYCHO_ERROR_ARGUMENT, "Tycho is not open in this state; require it first");
}

// KIND_DEVICE_ARRAY stands for both kinds of array, here and below.
static void *to_object(lua_State *L, int index, Kind kind) {
  Call call = {.L = L, .state = find_state(L)};
  const Handle *handle = call.state ? handle_at(&call, index) : NULL;
  if (!handle) return NULL;
  return (handle->kind == KIND_HOST_ARRAY ? KIND_DEVICE_ARRAY : handle->kind) == kind ? handle->object.any
                                                                                      : NULL;
}

static void *check_object(lua_State *L, int index, Kind kind) {
  void *object = to_object(L, index, kind);
  if (object) return object;
  Call call = begin(L);
  char name[32] = "the value";
  if (index > 0) (void)snprintf(name, sizeof name, "argument %d", index);
  if (kind == KIND_DEVICE_ARRAY) return read_array(&call, index, name);
  return read_open_handle(&call, index, name, kind)->object.any;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the `*` is part of a type
#define DEFINE_READERS(type, kind)                                \
  tycho_##type *tycho_lua_to_##type(lua_State *L, int index) {    \
    return to_object(L, index, kind);                             \
  }                                                               \
  tycho_##type *tycho_lua_check_##type(lua_State *L, int index) { \
    return check_object(L, index, kind);                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_READERS(array, KIND_DEVICE_ARRAY)
DEFINE_READERS(device, KIND_DEVICE)
DEFINE_READERS(event, KIND_EVENT)
DEFINE_READERS(gemm_plan, KIND_GEMM_PLAN)
DEFINE_READERS(graph, KIND_GRAPH)
DEFINE_READERS(index, KIND_INDEX)
DEFINE_READERS(quantized, KIND_QUANTIZED)
DEFINE_READERS(stream, KIND_STREAM)

int exchange_new_handle(lua_State *L) {
  Call call = {.L = L, .state = find_state(L)};
  Kind kind = (Kind)lua_tointeger(L, 1);
  handle_push(&call, kind);
  if (kind <= KIND_QUANTIZED) scope_adopt(&call);
  return 1;
}

// Takes over a reference. It is taken before Lua allocates, as the object may be borrowed from a handle that
// a finalizer frees; so the allocation is protected, to give the reference back if it fails.
static void push_retained(const Call *call, Kind kind, void *object, tycho_device *device) {
  lua_State *L = call->L;
  lua_rawgeti(L, LUA_REGISTRYINDEX, call->state->new_handle);
  lua_pushinteger(L, kind);
  if (lua_pcall(L, 1, 1, 0)) {
    handle_close(&(Handle){.type = call->state->types[kind], .kind = (uint8_t)kind, .object.any = object});
    lua_error(L);
  }
  Handle *handle = lua_touserdata(L, -1);
  handle->object.any = object;
  handle->device = device;
}

static bool pushed_nil(lua_State *L, const void *object) {
  if (!object) lua_pushnil(L);
  return !object;
}

void tycho_lua_push_array(lua_State *L, tycho_array *array) {
  Call call = begin(L);
  if (pushed_nil(L, array)) return;
  tycho_device *device = tycho_array_device(array);
  tycho_space space = tycho_array_space(array);
  Kind kind = space == TYCHO_SPACE_HOST ? KIND_HOST_ARRAY : KIND_DEVICE_ARRAY;
  push_retained(&call, kind, tycho_array_retain(array), device);
  collect_if_due(&call, device, space);
}

void tycho_lua_push_device(lua_State *L, tycho_device *device) {
  Call call = begin(L);
  if (!pushed_nil(L, device)) push_device(&call, device);
}

void tycho_lua_push_event(lua_State *L, tycho_event *event) {
  Call call = begin(L);
  if (pushed_nil(L, event)) return;
  push_retained(&call, KIND_EVENT, tycho_event_retain(event), tycho_event_device(event));
}

void tycho_lua_push_gemm_plan(lua_State *L, tycho_gemm_plan *plan) {
  Call call = begin(L);
  if (pushed_nil(L, plan)) return;
  push_retained(&call, KIND_GEMM_PLAN, tycho_gemm_plan_retain(plan), tycho_gemm_plan_device(plan));
}

void tycho_lua_push_graph(lua_State *L, tycho_graph *graph) {
  Call call = begin(L);
  if (pushed_nil(L, graph)) return;
  tycho_device *device = tycho_graph_device(graph) ? tycho_graph_device(graph) : current_device(&call);
  push_retained(&call, KIND_GRAPH, tycho_graph_retain(graph), device);
}

void tycho_lua_push_index(lua_State *L, tycho_index *index) {
  Call call = begin(L);
  if (pushed_nil(L, index)) return;
  push_retained(&call, KIND_INDEX, tycho_index_retain(index), tycho_index_device(index));
}

void tycho_lua_push_quantized(lua_State *L, tycho_quantized *array) {
  Call call = begin(L);
  if (pushed_nil(L, array)) return;
  tycho_device *device = tycho_array_device(tycho_quantized_rows(array));
  push_retained(&call, KIND_QUANTIZED, tycho_quantized_retain(array), device);
  collect_if_due(&call, device, TYCHO_SPACE_DEVICE);
}

void tycho_lua_push_stream(lua_State *L, tycho_stream *stream) {
  Call call = begin(L);
  if (pushed_nil(L, stream)) return;
  push_retained(&call, KIND_STREAM, tycho_stream_retain(stream), tycho_stream_device(stream));
}

tycho_device *tycho_lua_current_device(lua_State *L) {
  Call call = begin(L);
  return current_device(&call);
}

tycho_stream *tycho_lua_current_stream(lua_State *L, tycho_device *device) {
  Call call = begin(L);
  if (!device) device = current_device(&call);
  tycho_stream *stream = chosen_stream(&call, device);
  if (stream) return stream;
  tycho_lua_check_status(L, tycho_stream_default(&stream, device));
  tycho_stream_release(stream);  // the device keeps its default stream for good
  return stream;
}

void tycho_lua_check_status(lua_State *L, tycho_status status) {
  if (!status) return;
  Call call = begin(L);
  call_must(&call, status);
}
