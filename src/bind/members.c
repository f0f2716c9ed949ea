// The methods and properties that several types share.
#include "bind/context.h"
#include "bind/handle.h"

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
