// Reading arrays from the stack, and pushing new ones.
#include "bind/array.h"

#include "bind/collector.h"

Handle *array_handle_at(const Call *call, int index) {
  Handle *handle = handle_at(call, index);
  return handle && handle->kind <= KIND_HOST_ARRAY ? handle : NULL;
}

Handle *read_array_handle(const Call *call, int index, const char *name) {
  Handle *handle = array_handle_at(call, index);
  if (!handle) call_expected(call, index, name, "an array");
  return handle;
}

tycho_array *read_array(const Call *call, int index, const char *name) {
  const Handle *handle = read_array_handle(call, index, name);
  handle_check_open(call, handle, name);
  return handle->object.array;
}

Handle *memory_handle_at(const Call *call, int index) {
  Handle *handle = handle_at(call, index);
  return handle && handle->kind <= KIND_QUANTIZED ? handle : NULL;
}

Handle *read_memory_handle(const Call *call, int index, const char *name) {
  Handle *handle = memory_handle_at(call, index);
  if (!handle) call_expected(call, index, name, "an array");
  return handle;
}

const tycho_array *handle_memory(const Handle *handle) {
  return handle->kind == KIND_QUANTIZED ? tycho_quantized_rows(handle->object.quantized)
                                        : handle->object.array;
}

tycho_status handle_adopt(Handle *handle, const Handle *like, tycho_array *memory) {
  if (like->kind != KIND_QUANTIZED) {
    handle->object.array = memory;
    return TYCHO_OK;
  }
  tycho_status status = tycho_quantized_with_rows(&handle->object.quantized, like->object.quantized, memory);
  tycho_array_release(memory);
  return status;
}

Slice read_slice(const Call *call) {
  int64_t axis = read_integer(call, 2, "axis");
  int64_t step = is_given(call, 5) ? read_integer(call, 5, "step") : 1;
  int64_t first = step < 0 ? INT64_MAX : 0, end = step < 0 ? INT64_MIN : INT64_MAX;
  int64_t start = is_given(call, 3) ? read_integer(call, 3, "start") : first;
  return (Slice){axis, start, is_given(call, 4) ? read_integer(call, 4, "stop") : end, step};
}

tycho_array *read_optional_array(const Call *call, int index, const char *name) {
  return is_given(call, index) ? read_array(call, index, name) : NULL;
}

tycho_array **push_array(const Call *call, Kind kind) {
  Handle *handle = handle_push(call, kind);
  scope_adopt(call);
  return &handle->object.array;
}

tycho_array **push_array_like_first(const Call *call) {
  return push_array(call, (Kind)read_array_handle(call, 1, "the array")->kind);
}

tycho_array **push_output(const Call *call, Kind kind) {
  if (!OPTION(call, out)) return push_array(call, kind);
  Handle *out = read_array_handle(call, OPTION(call, out), "out");
  handle_check_open(call, out, "out");
  lua_pushvalue(call->L, OPTION(call, out));
  return &out->object.array;
}

int array_result(Call *call, tycho_status status) {
  if (!status && !OPTION(call, out)) {
    const Handle *handle = lua_touserdata(call->L, -1);
    collect_if_due(call, tycho_array_device(handle->object.array), tycho_array_space(handle->object.array));
  }
  return call_result(call, status, 1);
}

tycho_stream *stream_for(const Call *call, const tycho_array *array) {
  return chosen_stream(call, tycho_array_device(array));
}
