// Stream.
#include <limits.h>

#include "bind/array.h"
#include "bind/cdata.h"
#include "bind/module.h"

static int create(Call *call) {
  read_options(call, 1,
               ALLOW(name) | ALLOW(priority) | ALLOW(batch_invariant) | ALLOW_PLACE |
                   (call->state->restricted ? 0 : ALLOW(ptr)));
  int ptr = OPTION(call, ptr), given_priority = OPTION(call, priority);
  if (ptr && given_priority)
    call_raise(call, TYCHO_ERROR_ARGUMENT, "a borrowed stream keeps its own priority");
  int64_t priority = given_priority ? read_integer(call, given_priority, "priority") : 0;
  priority = priority < INT_MIN ? INT_MIN : priority > INT_MAX ? INT_MAX : priority;
  void *native = ptr ? read_address(call, ptr, "ptr") : NULL;
  const char *name = OPTION(call, name) ? read_string(call, OPTION(call, name), "name") : NULL;
  bool batch_invariant = read_flag(call, OPTION(call, batch_invariant), "batch_invariant");
  Handle *handle = handle_push(call, KIND_STREAM);
  handle->device = chosen_device(call);
  tycho_stream **stream = &handle->object.stream;
  CHECK(call, ptr ? tycho_stream_borrow(stream, handle->device, native)
                  : tycho_stream_create(stream, handle->device, (int)priority));
  if (batch_invariant) tycho_stream_set_batch_invariant(*stream, true);
  tycho_status status = name ? tycho_stream_set_name(*stream, name) : TYCHO_OK;
  if (status) handle_close(handle);
  return call_result(call, status, 1);
}

// A script may free its handle of the default stream, and then gets a new one.
static int current_stream(Call *call) {
  lua_State *L = call->L;
  read_options(call, 1, ALLOW(device));
  tycho_device *device = chosen_device(call);
  if (push_stream_in_use(call, device)) return 1;
  lua_rawgeti(L, LUA_REGISTRYINDEX, call->state->default_streams);
  lua_getfield(L, -1, tycho_device_id(device));
  Handle *handle = handle_at(call, -1);
  if (handle && handle->object.stream) return 1;
  handle = handle_push(call, KIND_STREAM);
  handle->device = device;
  lua_pushvalue(L, -1);
  lua_setfield(L, -4, tycho_device_id(device));
  return call_result(call, tycho_stream_default(&handle->object.stream, device), 1);
}

const Function stream_functions[] = {{"Stream", create, 1}, {"current_stream", current_stream, 1}, {0}};

static tycho_stream *self(const Call *call) {
  return read_open_handle(call, 1, "the stream", KIND_STREAM)->object.stream;
}

static int synchronize(Call *call) {
  return call_result(call, tycho_stream_synchronize(self(call)), 0);
}

static int query(Call *call) {
  bool idle = false;
  CHECK(call, tycho_stream_query(self(call), &idle));
  lua_pushboolean(call->L, idle);
  return 1;
}

static int wait_for(Call *call) {
  const char *name = "what to wait for";
  const Handle *other = handle_at(call, 2);
  if (!other || (other->kind != KIND_STREAM && other->kind != KIND_EVENT))
    call_expected(call, 2, name, "an Event or a Stream");
  handle_check_open(call, other, name);
  lua_pushvalue(call->L, 1);
  if (other->kind == KIND_EVENT)
    return call_result(call, tycho_stream_wait_event(self(call), other->object.event), 1);
  return call_result(call, tycho_stream_wait_stream(self(call), other->object.stream), 1);
}

// The option is one array or a list of them.
static size_t count_arrays(const Call *call, int index, const char *name) {
  if (!index) return 0;
  if (array_handle_at(call, index)) return 1;
  int64_t length = lua_istable(call->L, index) ? sequence_length(call->L, index) : -1;
  if (length < 0) call_expected(call, index, name, "an array or a list of arrays");
  return (size_t)length;
}

static void read_arrays(const Call *call, const tycho_array **arrays, size_t count, int index,
                        const char *name) {
  for (size_t i = 0; i < count; i++) {
    if (lua_istable(call->L, index)) {
      lua_rawgeti(call->L, index, (int)i + 1);
    } else {
      lua_pushvalue(call->L, index);
    }
    arrays[i] = read_array(call, -1, name);
    lua_pop(call->L, 1);
  }
}

static int touch(Call *call) {
  if (!lua_istable(call->L, 2)) call_expected(call, 2, "the argument", "a table with reads and writes");
  read_options(call, 2, ALLOW(reads) | ALLOW(writes));
  size_t write_count = count_arrays(call, OPTION(call, writes), "writes");
  size_t read_count = count_arrays(call, OPTION(call, reads), "reads");
  const tycho_array **writes = lua_newuserdata(call->L, (write_count + read_count) * sizeof(void *));
  const tycho_array **reads = writes + write_count;
  read_arrays(call, writes, write_count, OPTION(call, writes), "an entry of writes");
  read_arrays(call, reads, read_count, OPTION(call, reads), "an entry of reads");
  lua_pushvalue(call->L, 1);
  return call_result(call, tycho_stream_touch(self(call), writes, write_count, reads, read_count), 1);
}

static int get_ptr(Call *call) {
  const tycho_stream *stream = read_handle(call, 1, "self", KIND_STREAM)->object.stream;
  lua_pushnumber(call->L, stream ? (double)(uintptr_t)tycho_stream_native(stream) : 0);
  return 1;
}

static int get_fd(Call *call) {
  int fd = -1;
  tycho_stream *stream = read_handle(call, 1, "self", KIND_STREAM)->object.stream;
  if (stream) CHECK(call, tycho_stream_fd(stream, &fd));
  lua_pushinteger(call->L, fd);
  return 1;
}

static int get_inserted_waits(Call *call) {
  const tycho_stream *stream = read_handle(call, 1, "self", KIND_STREAM)->object.stream;
  lua_pushnumber(call->L, stream ? (double)tycho_stream_inserted_waits(stream) : 0);
  return 1;
}

static int get_name(Call *call) {
  const tycho_stream *stream = read_handle(call, 1, "self", KIND_STREAM)->object.stream;
  const char *name = stream ? tycho_stream_name(stream) : "";
  lua_pushstring(call->L, *name ? name : NULL);
  return 1;
}

static int get_batch_invariant(Call *call) {
  const tycho_stream *stream = read_handle(call, 1, "self", KIND_STREAM)->object.stream;
  lua_pushboolean(call->L, stream && tycho_stream_batch_invariant(stream));
  return 1;
}

static void close_stream(Handle *handle) {
  tycho_stream_release(handle->object.stream);
}

static const Function METHODS[] = {
    {"synchronize", synchronize, 1}, {"query", query, 1}, {"wait", wait_for, 2}, {"touch", touch, 2}, {0},
};
static const Function *const METHOD_LISTS[] = {handle_methods, METHODS, NULL};
static const Function PROPERTIES[] = {
    {"ptr", get_ptr, 1},
    {"fd", get_fd, 1},
    {"name", get_name, 1},
    {"batch_invariant", get_batch_invariant, 1},
    {"inserted_waits", get_inserted_waits, 1},
    {"device", handle_get_device, 1},
    {0},
};
static const Function METAMETHODS[] = {{"__tostring", handle_tostring, 1}, {0}};

const Type stream_type = {"Stream", close_stream, METHOD_LISTS, PROPERTIES, METAMETHODS};
