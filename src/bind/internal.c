// What Tycho's own Lua files need from C. A function that takes a name reports its errors under that name.
#include <string.h>

#include "bind/array.h"
#include "bind/module.h"

// setup(inspect_cdata), from init.lua, whose folder it notes. Only the first call counts.
static int setup(Call *call) {
  lua_State *L = call->L;
  State *state = call->state;
  lua_Debug caller;
  if (state->lua_folder || !lua_getstack(L, 1, &caller) || !lua_getinfo(L, "S", &caller)) return 0;
  const char *slash = strrchr(caller.source, '/');
  lua_pushlstring(L, caller.source, slash ? (size_t)(slash + 1 - caller.source) : strlen(caller.source));
  const char *folder = lua_tostring(L, -1);
  luaL_ref(L, LUA_REGISTRYINDEX);
  if (lua_isfunction(L, 1) && !state->restricted) state->inspect_cdata = luaL_ref(L, LUA_REGISTRYINDEX);
  state->lua_folder = folder;
  return 0;
}

// check_callable(name, fn), for a value that is no function. Lua cannot see through a protected metatable.
static int check_callable(Call *call) {
  call_rename(call, read_string(call, 1, "the name"));
  if (!luaL_getmetafield(call->L, 2, "__call")) call_expected(call, 2, "fn", "a function");
  return 0;
}

// expected(name, what, expectation, value)
static int expected(Call *call) {
  call_rename(call, read_string(call, 1, "the name"));
  call_expected(call, 4, read_string(call, 2, "what"), read_string(call, 3, "the expectation"));
}

// raise(name, kind, message)
static int raise_error(Call *call) {
  static const char *const KINDS[] = {[TYCHO_ERROR_ARGUMENT] = "argument",
                                      [TYCHO_ERROR_MEMORY] = "memory",
                                      [TYCHO_ERROR_UNSUPPORTED] = "unsupported",
                                      [TYCHO_ERROR_IO] = "io",
                                      [TYCHO_ERROR_DEVICE] = "device"};
  call_rename(call, read_string(call, 1, "the name"));
  int kind = read_choice(call, 2, "kind", KINDS, sizeof KINDS / sizeof *KINDS);
  call_raise(call, (tycho_status)kind, "%s", read_string(call, 3, "the message"));
}

// check_open(name, handle, type_name, [what]): raises unless it is an open handle of that type.
static int check_open(Call *call) {
  static const char *const NAMES[] = {[KIND_DEVICE_ARRAY] = "DeviceArray",
                                      [KIND_HOST_ARRAY] = "HostArray",
                                      [KIND_QUANTIZED] = "QuantizedArray",
                                      [KIND_STREAM] = "Stream",
                                      [KIND_EVENT] = "Event",
                                      [KIND_DEVICE] = "Device"};
  call_rename(call, read_string(call, 1, "the name"));
  const char *what = is_given(call, 4) ? read_string(call, 4, "what") : "self";
  read_open_handle(call, 2, what, (Kind)read_choice(call, 3, "type", NAMES, sizeof NAMES / sizeof *NAMES));
  return 0;
}

// check_uncaptured(name, action): raises during a capture.
static int check_uncaptured(Call *call) {
  call_rename(call, read_string(call, 1, "the name"));
  return call_result(call, tycho_capture_refuse(read_string(call, 2, "the action")), 0);
}

// leave_scope(array): frees it unless it is kept.
static int leave_scope(Call *call) {
  Handle *handle = read_memory_handle(call, 1, "the array");
  if (!handle->kept) handle_free(call, handle, 1);
  return 0;
}

// exchange(a, b): makes each of two open handles stand for the other's array.
static int exchange(Call *call) {
  Kind kind = read_memory_handle(call, 1, "a")->kind == KIND_QUANTIZED ? KIND_QUANTIZED : KIND_DEVICE_ARRAY;
  Handle *a = read_open_handle(call, 1, "a", kind), *b = read_open_handle(call, 2, "b", kind);
  void *first = a->object.any;
  a->object.any = b->object.any;
  b->object.any = first;
  return 0;
}

// read_count(array): as tycho_array_read_count.
static int read_count(Call *call) {
  const Handle *handle = read_memory_handle(call, 1, "the array");
  handle_check_open(call, handle, "the array");
  lua_pushnumber(call->L, (double)tycho_array_read_count(handle_memory(handle)));
  return 1;
}

// write_count(array): as tycho_array_write_count, and 0 for a freed array.
static int write_count(Call *call) {
  const Handle *handle = read_array_handle(call, 1, "the array");
  lua_pushnumber(call->L, (double)tycho_array_write_count(handle->object.array));
  return 1;
}

// random_seed(name): one from the system, below 2^52.
static int random_seed(Call *call) {
  call_rename(call, read_string(call, 1, "the name"));
  lua_pushnumber(call->L, (double)(read_seed(call, 0) >> 12));
  return 1;
}

// settle(name, array): blocks until no queued work uses it.
static int settle(Call *call) {
  call_rename(call, read_string(call, 1, "the name"));
  return call_result(call, tycho_array_synchronize(read_array(call, 2, "the array")), 0);
}

// set_readable(event, readable): as tycho_event_set_readable.
static int set_readable(Call *call) {
  tycho_event_set_readable(read_open_handle(call, 1, "the event", KIND_EVENT)->object.event,
                           lua_toboolean(call->L, 2));
  return 0;
}

// list_positions(counts): from the bytes of int64 counts, those of each position as an int32, repeated that
// often. Gives nothing if a count is negative or the list would be long.
static int list_positions(Call *call) {
  enum { LONGEST = 1 << 15 };
  const char *counts = lua_type(call->L, 1) == LUA_TSTRING ? lua_tostring(call->L, 1) : NULL;
  if (!counts) call_expected(call, 1, "the counts", "a string");
  size_t length = lua_objlen(call->L, 1) / sizeof(uint64_t), total = 0;
  Handle *buffer = handle_push_buffer(call);
  int32_t *positions = buffer_allocate(call, buffer, LONGEST * sizeof *positions), i = 0;
  for (uint64_t count = 0; (size_t)i < length; i++) {
    memcpy(&count, counts + (size_t)i * sizeof count, sizeof count);
    if (count > LONGEST - total) break;
    while (count--) positions[total++] = i;
  }
  bool is_whole = (size_t)i == length;
  if (is_whole) lua_pushlstring(call->L, (const char *)positions, total * sizeof *positions);
  handle_close(buffer);
  return is_whole;
}

// can_yield(): what `coroutine.isyieldable` gives, in hosts that have replaced that library too.
static int can_yield(Call *call) {
  lua_pushboolean(call->L, lua_isyieldable(call->L));
  return 1;
}

const Function internal_functions[] = {
    {"setup", setup, 1},
    {"context", get_context, 0},
    {"can_yield", can_yield, 0},
    {"expected", expected, 4},
    {"check_callable", check_callable, 2},
    {"raise", raise_error, 3},
    {"check_open", check_open, 4},
    {"leave_scope", leave_scope, 1},
    {"exchange", exchange, 2},
    {"read_count", read_count, 1},
    {"write_count", write_count, 1},
    {"random_seed", random_seed, 1},
    {"set_readable", set_readable, 2},
    {"settle", settle, 2},
    {"check_uncaptured", check_uncaptured, 2},
    {"list_positions", list_positions, 1},
    {0},
};
