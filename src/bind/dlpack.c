// DLPack. A tensor is a bare pointer with no finalizer, since Lua cannot see a C function take it over.
#include "bind/array.h"
#include "bind/cdata.h"
#include "bind/closing.h"
#include "bind/module.h"

static tycho_dlpack_access read_access(const Call *call) {
  if (!OPTION(call, writable)) return TYCHO_DLPACK_AS_SOURCE;
  return read_flag(call, OPTION(call, writable), "writable") ? TYCHO_DLPACK_WRITABLE : TYCHO_DLPACK_READ_ONLY;
}

// Allocates.
static struct DLManagedTensorVersioned *read_tensor(const Call *call) {
  if (lua_islightuserdata(call->L, 1)) return lua_touserdata(call->L, 1);
  if (!is_cdata(call->L, 1) && lua_type(call->L, 1) != LUA_TNUMBER)
    call_expected(call, 1, "the tensor", "a pointer to a DLManagedTensorVersioned");
  return read_address(call, 1, "the tensor");
}

static void release_tensor(void *tensor) {
  tycho_dlpack_release(tensor);
}

static int to_dlpack(Call *call) {
  read_options(call, 2, ALLOW_PLACE | ALLOW(writable));
  Handle *keeper = handle_push_private(call, release_tensor);  // pushing a light userdata can raise
  const tycho_array *array = read_array(call, 1, "the array");
  tycho_dlpack_options options = {OPTION(call, device) ? chosen_device(call) : NULL, read_access(call)};
  tycho_stream *stream = OPTION(call, stream) ? stream_for(call, array) : NULL;
  struct DLManagedTensorVersioned *tensor = NULL;
  CHECK(call, tycho_array_to_dlpack(stream, &tensor, array, &options));
  keeper->object.any = tensor;
  lua_pushlightuserdata(call->L, tensor);
  keeper->object.any = NULL;
  return 1;
}

static int from_dlpack(Call *call) {
  read_options(call, 2, ALLOW_PLACE | ALLOW(writable));
  struct DLManagedTensorVersioned *tensor = read_tensor(call);
  tycho_dlpack_options options = {.access = read_access(call)};
  tycho_space space = TYCHO_SPACE_DEVICE;
  CHECK(call, tycho_dlpack_locate(&options.device, &space, tensor));
  if (!options.device || OPTION(call, device) || OPTION(call, stream)) options.device = chosen_device(call);
  wait_at_close(call, options.device);
  tycho_array **result = push_array(call, space == TYCHO_SPACE_HOST ? KIND_HOST_ARRAY : KIND_DEVICE_ARRAY);
  return call_result(
      call, tycho_array_from_dlpack(chosen_stream(call, options.device), result, tensor, &options), 1);
}

static int free_dlpack(Call *call) {
  tycho_dlpack_release(read_tensor(call));
  return 0;
}

const Function dlpack_constructors[] = {
    {"from_dlpack", from_dlpack, 2}, {"free_dlpack", free_dlpack, 1}, {0}};
const Function dlpack_methods[] = {{"to_dlpack", to_dlpack, 2}, {0}};
