// From Lua values to tycho_values.
#include "bind/values.h"

#include <stdio.h>

#include "bind/arguments.h"
#include "bind/cdata.h"

int required_option(const Call *call, int index, const char *name) {
  if (!index) call_raise(call, TYCHO_ERROR_ARGUMENT, "%s is missing", name);
  return index;
}

__attribute__((cold, noinline)) static _Noreturn void refuse(const Call *call, int index, int position) {
  char name[32];
  (void)snprintf(name, sizeof name, "argument %d", position + 1);
  const Handle *handle = handle_at(call, index);
  if (handle) handle_check_open(call, handle, name);
  call_expected(call, index, name, "something that C can take");
}

__attribute__((noinline)) static void read_cdata(const Call *call, tycho_value *value, int index) {
  value->kind = to_scalar(call, index, &value->as.scalar) ? TYCHO_VALUE_SCALAR : TYCHO_VALUE_BUFFER;
  if (value->kind == TYCHO_VALUE_BUFFER) value->as.buffer = read_ffi_buffer(call, index, "an FFI value");
}

// False for what is no plain value.
static bool read_plain(const Call *call, tycho_value *value, int index) {
  lua_State *L = call->L;
  switch (lua_type(L, index)) {
    case LUA_TUSERDATA: return false;
    case LUA_TNUMBER:
      value->kind = TYCHO_VALUE_SCALAR;
      value->as.scalar = (tycho_scalar){TYCHO_SCALAR_FLOAT, {lua_tonumber(L, index)}};
      return true;
    case LUA_TBOOLEAN:
      *value = (tycho_value){TYCHO_VALUE_BOOL, {.flag = lua_toboolean(L, index)}};
      return true;
    case LUA_TSTRING:
      *value = (tycho_value){TYCHO_VALUE_STRING, {.string = lua_tostring(L, index)}};
      return true;
    case LUA_TNIL: value->kind = TYCHO_VALUE_NONE; return true;
    default:
      if (!is_cdata(call->L, index)) return false;
      read_cdata(call, value, index);
      return true;
  }
}

void read_values(const Call *call, Values *values, int first, int last) {
  int count = last < first ? 0 : last - first + 1;
  if (count > TYCHO_MAX_PARAMETERS)
    call_raise(call, TYCHO_ERROR_ARGUMENT, "expected at most %d arguments, got %d", TYCHO_MAX_PARAMETERS,
               count);
  values->has_stream = false;
  uint64_t handles = 0;
  for (int i = 0; i < count; i++) handles |= (uint64_t)!read_plain(call, &values->items[i], first + i) << i;

  tycho_device *device = NULL, *fallback = NULL;
  for (; handles; handles &= handles - 1) {
    int i = __builtin_ctzll(handles);
    tycho_value *value = &values->items[i];
    const Handle *handle = handle_at(call, first + i);
    if (!handle || !handle->object.any) refuse(call, first + i, i);
    if (handle->kind <= KIND_HOST_ARRAY) {
      value->kind = TYCHO_VALUE_ARRAY;
      value->as.array = handle->object.array;
      tycho_device **place = handle->kind == KIND_DEVICE_ARRAY ? &device : &fallback;
      if (!*place) *place = tycho_array_device(handle->object.array);
    } else if (handle->kind == KIND_STREAM) {
      *value = (tycho_value){TYCHO_VALUE_STREAM, {.stream = handle->object.stream}};
      values->has_stream = true;
      if (!device) device = handle->device;
    } else if (handle->kind == KIND_FOREIGN_STATE) {
      *value = (tycho_value){TYCHO_VALUE_STATE, {.state = handle->object.foreign_state}};
      if (!fallback) fallback = handle->device;
    } else {
      refuse(call, first + i, i);
    }
  }
  values->count = (size_t)count;
  values->device = device ? device : fallback;
}
