// The methods that move elements between an array and Lua's side of the host.
#include "base/dtype.h"
#include "base/lua_limits.h"
#include "bind/array.h"
#include "bind/cdata.h"
#include "bind/nested.h"

// The C type that stands for a dtype, where C has none of its own.
static tycho_dtype stand_in(tycho_dtype dtype) {
  if (is_half(dtype)) return TYCHO_UINT16;
  return is_float8(dtype) ? TYCHO_UINT8 : dtype;
}

static void check_element_type(const Call *call, const FfiArray *buffer, const tycho_array *array) {
  tycho_dtype expected = stand_in(tycho_array_dtype(array));
  if (tycho_array_is_raw(array) || buffer->dtype == expected) return;
  call_raise(call, TYCHO_ERROR_ARGUMENT, "the FFI array must hold %s, got %s", tycho_dtype_name(expected),
             buffer->dtype ? tycho_dtype_name(buffer->dtype) : "another C type");
}

static tycho_status copy_array(const Call *call, tycho_array *dst, const tycho_array *src) {
  tycho_stream *stream = stream_for(call, tycho_array_space(dst) == TYCHO_SPACE_DEVICE ? dst : src);
  return OPTION(call, stream) ? tycho_array_copy(stream, dst, src) : tycho_array_copy_now(stream, dst, src);
}

static tycho_status write_bytes(const Call *call, const void *bytes, size_t nbytes) {
  tycho_array *dst = read_array(call, 1, "the array");
  tycho_status status = tycho_array_write(stream_for(call, dst), dst, bytes, nbytes);
  return status || OPTION(call, stream) ? status : tycho_array_synchronize(dst);
}

static tycho_status write_source(const Call *call) {
  lua_State *L = call->L;
  if (array_handle_at(call, 2))
    return copy_array(call, read_array(call, 1, "the array"), read_array(call, 2, "the source"));
  if (lua_type(L, 2) == LUA_TSTRING) return write_bytes(call, lua_tostring(L, 2), lua_objlen(L, 2));
  if (is_cdata(call->L, 2)) {
    FfiArray source = read_ffi_array(call, 2, "the source");
    check_element_type(call, &source, read_array(call, 1, "the array"));
    return write_bytes(call, source.data, source.nbytes);
  }
  if (!lua_istable(L, 2))
    call_expected(call, 2, "the source", "an array, an FFI array, a string or nested tables");
  tycho_shape shape;
  size_t nbytes = 0;
  Handle *buffer = nested_read(call, 2, tycho_array_dtype(read_array(call, 1, "the array")), &shape, &nbytes);
  tycho_status status = write_bytes(call, buffer->object.any, nbytes);
  handle_close(buffer);
  return status;
}

// The stream of a copy that blocks without one.
static tycho_status read_copy_stream(Call *call, int index) {
  read_positional_stream(call, index);
  return OPTION(call, stream) ? TYCHO_OK : tycho_capture_refuse("a copy that is given no stream");
}

static int copy_from(Call *call) {
  CHECK(call, read_copy_stream(call, 3));
  CHECK(call, write_source(call));
  lua_pushvalue(call->L, 1);
  return 1;
}

static tycho_status read_bytes(const Call *call, void *bytes, size_t capacity) {
  const tycho_array *src = read_array(call, 1, "the array");
  return tycho_array_read(stream_for(call, src), bytes, capacity, src);
}

static int copy_to(Call *call) {
  CHECK(call, read_copy_stream(call, 3));
  lua_pushvalue(call->L, 2);
  if (array_handle_at(call, 2)) {
    return call_result(
        call, copy_array(call, read_array(call, 2, "the buffer"), read_array(call, 1, "the array")), 1);
  }
  if (!is_cdata(call->L, 2)) call_expected(call, 2, "the buffer", "a HostArray or an FFI array");
  FfiArray buffer = read_ffi_array(call, 2, "the buffer");
  if (!buffer.writable) call_raise(call, TYCHO_ERROR_ARGUMENT, "the buffer is a const FFI array");
  check_element_type(call, &buffer, read_array(call, 1, "the array"));
  return call_result(call, read_bytes(call, buffer.data, buffer.nbytes), 1);
}

static int host(Call *call) {
  CHECK(call, read_copy_stream(call, 2));
  tycho_array **out = push_array(call, KIND_HOST_ARRAY);
  const tycho_array *x = read_array(call, 1, "the array");
  CHECK(call, tycho_array_to(stream_for(call, x), out, x, tycho_array_device(x), TYCHO_SPACE_HOST));
  return array_result(call, OPTION(call, stream) ? TYCHO_OK : tycho_array_synchronize(*out));
}

static int table(Call *call) {
  read_positional_stream(call, 2);
  Handle *buffer = handle_push_buffer(call);
  const tycho_array *x = read_array(call, 1, "the array");
  tycho_shape shape = *tycho_array_shape(x);
  tycho_dtype dtype = tycho_array_dtype(x);
  size_t nbytes = tycho_array_nbytes(x);
  nested_check_size(call, &shape);
  tycho_status status = read_bytes(call, buffer_allocate(call, buffer, nbytes), nbytes);
  if (!status) nested_push(call, buffer->object.any, &shape, dtype);
  handle_close(buffer);
  return call_result(call, status, 1);
}

static int item(Call *call) {
  read_positional_stream(call, 2);
  const tycho_array *x = read_array(call, 1, "the array");
  if (tycho_array_count(x) != 1) {
    call_raise(call, TYCHO_ERROR_ARGUMENT, "the array must have one element, got %lld",
               (long long)tycho_array_count(x));
  }
  _Alignas(uint64_t) char element[sizeof(uint64_t)];
  CHECK(call, read_bytes(call, element, sizeof element));
  nested_push(call, element, &(tycho_shape){0}, tycho_array_dtype(x));
  return 1;
}

static int bytes(Call *call) {
  read_positional_stream(call, 2);
  Handle *buffer = handle_push_buffer(call);
  size_t nbytes = tycho_array_nbytes(read_array(call, 1, "the array"));
  if (nbytes > LONGEST_LUA_STRING) {
    call_raise(call, TYCHO_ERROR_UNSUPPORTED,
               "a Lua string holds under 2 GiB, got %zu bytes; use a HostArray", nbytes);
  }
  tycho_status status = read_bytes(call, buffer_allocate(call, buffer, nbytes), nbytes);
  if (!status) lua_pushlstring(call->L, buffer->object.any, nbytes);
  handle_close(buffer);
  return call_result(call, status, 1);
}

const Function array_copy_methods[] = {
    {"copy_from", copy_from, 3},
    {"copy_to", copy_to, 3},
    {"host", host, 2},
    {"table", table, 2},
    {"item", item, 2},
    {"bytes", bytes, 2},
    {0},
};
