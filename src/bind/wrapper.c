// The C side of lua/tycho/wrapper.lua.
#include "base/shape.h"
#include "bind/array.h"
#include "bind/cdata.h"
#include "bind/module.h"

// address(name, ptr): a pointer in any of its forms, as a number.
static int address(Call *call) {
  call_rename(call, read_string(call, 1, "the name"));
  lua_pushnumber(call->L, (double)(uintptr_t)read_address(call, 2, "ptr"));
  return 1;
}

// malloc(nbytes): a raw array that no queued work uses, and that belongs to no scope.
static int allocate(Call *call) {
  tycho_shape shape = shape_flat((int64_t)read_size(call, 1, "nbytes"));
  tycho_array **array = &handle_push(call, KIND_DEVICE_ARRAY)->object.array;
  CHECK(call, tycho_array_create(NULL, array, &shape, TYCHO_UINT8,
                                 &(tycho_array_options){.device = current_device(call)}));
  return array_result(call, tycho_array_synchronize(*array));
}

static tycho_status copy_on(tycho_device *device, void *native, void *dst, const void *src, size_t nbytes) {
  tycho_stream *stream = NULL;
  tycho_status status = tycho_stream_borrow(&stream, device, native);
  if (!status) status = tycho_stream_memcpy(stream, dst, src, nbytes);
  tycho_stream_release(stream);
  return status;
}

// memcpy(dst, src, nbytes, kind, stream_ptr, current_stream). The addresses themselves tell the direction.
static int copy_memory(Call *call) {
  void *dst = read_address(call, 1, "dst"), *src = read_address(call, 2, "src");
  size_t nbytes = read_size(call, 3, "nbytes");
  if (read_size(call, 4, "kind") > 4) call_expected(call, 4, "kind", "a tycho.MemcpyKind");
  if (is_given(call, 5)) {
    void *native = read_address(call, 5, "stream_ptr");
    return call_result(call, copy_on(current_device(call), native, dst, src, nbytes), 0);
  }
  tycho_stream *stream = read_open_handle(call, 6, "the current stream", KIND_STREAM)->object.stream;
  CHECK(call, tycho_stream_memcpy(stream, dst, src, nbytes));
  // After an interrupt the script would no longer keep the memory alive.
  tycho_interrupt_check check = tycho_interrupt_check_exchange(NULL);
  tycho_status status = tycho_stream_synchronize(stream);
  tycho_interrupt_check_exchange(&check);
  return call_result(call, status, 0);
}

const Function wrapper_functions[] = {
    {"address", address, 2}, {"malloc", allocate, 1}, {"memcpy", copy_memory, 6}, {0}};
