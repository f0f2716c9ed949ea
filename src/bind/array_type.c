// The two array types: their properties and their life.
#include "bind/array.h"
#include "bind/results.h"

static void close_array(Handle *handle) {
  tycho_array *array = handle->object.array;
  handle->device = tycho_array_device(array);
  handle->dtype = (uint8_t)tycho_array_dtype(array);
  handle->owner = tycho_array_is_owner(array);
  handle->raw = tycho_array_is_raw(array);
  tycho_array_release(array);
}

// NULL if it is freed.
static const tycho_array *self(const Call *call) {
  return read_array_handle(call, 1, "self")->object.array;
}

static int push_size(const Call *call, size_t size) {
  lua_pushnumber(call->L, (double)size);
  return 1;
}

__attribute__((flatten)) static int get_ptr(Call *call) {
  const tycho_array *array = self(call);
  if (array && tycho_array_placeholder(array)) {
    call_raise(
        call, TYCHO_ERROR_UNSUPPORTED,
        "an array that a compiled function is given or makes has no fixed address; pass the array itself");
  }
  return push_size(call, array ? (uintptr_t)tycho_array_data(array) : 0);
}

static int get_nbytes(Call *call) {
  const tycho_array *array = self(call);
  return push_size(call, array ? tycho_array_nbytes(array) : 0);
}

static int get_allocated_nbytes(Call *call) {
  const tycho_array *array = self(call);
  return push_size(call, array ? tycho_array_capacity(array) : 0);
}

static int get_shape(Call *call) {
  const tycho_array *array = self(call);
  tycho_shape shape = array ? *tycho_array_shape(array) : (tycho_shape){0};
  push_integers(call->L, shape.dims, shape.rank);
  return 1;
}

static int get_ndim(Call *call) {
  const tycho_array *array = self(call);
  return push_size(call, array ? (size_t)tycho_array_shape(array)->rank : 0);
}

static int get_size(Call *call) {
  const tycho_array *array = self(call);
  return push_size(call, array ? (size_t)tycho_array_count(array) : 0);
}

static int get_strides(Call *call) {
  const tycho_array *array = self(call);
  int64_t strides[TYCHO_MAX_RANK];
  int rank = array ? tycho_array_shape(array)->rank : 0;
  for (int axis = 0; axis < rank; axis++) strides[axis] = tycho_array_strides(array)[axis];
  push_integers(call->L, strides, rank);
  return 1;
}

static int get_dtype(Call *call) {
  const Handle *handle = read_array_handle(call, 1, "self");
  tycho_dtype dtype =
      handle->object.array ? tycho_array_dtype(handle->object.array) : (tycho_dtype)handle->dtype;
  lua_pushstring(call->L, tycho_dtype_name(dtype));
  return 1;
}

static int get_device(Call *call) {
  const Handle *handle = read_array_handle(call, 1, "self");
  tycho_device *device = handle->object.array ? tycho_array_device(handle->object.array) : handle->device;
  if (device) push_device(call, device);
  return device != NULL;
}

static int dim(Call *call) {
  int64_t length = 0;
  CHECK(call, tycho_array_dim(&length, read_array(call, 1, "the array"), read_integer(call, 2, "axis")));
  return push_size(call, (size_t)length);
}

static tycho_status revive(const Call *call, Handle *handle, const tycho_shape *shape) {
  if (!handle->owner) {
    call_raise(call, TYCHO_ERROR_ARGUMENT,
               "the array is freed, and only one that owned its storage can be revived");
  }
  tycho_array_options options = {
      handle->device, handle->kind == KIND_HOST_ARRAY ? TYCHO_SPACE_HOST : TYCHO_SPACE_DEVICE, handle->raw};
  return tycho_array_create(chosen_stream(call, handle->device), &handle->object.array, shape,
                            (tycho_dtype)handle->dtype, &options);
}

static int resize(Call *call) {
  read_options(call, 3, ALLOW(stream));
  Handle *handle = read_array_handle(call, 1, "the array");
  tycho_shape shape = read_shape(call, 2, "the shape");
  if (!handle->object.array) handle_appoint_guardian(call, 1);
  tycho_array *array = handle->object.array;
  lua_pushvalue(call->L, 1);
  return array_result(call, array ? tycho_array_resize(stream_for(call, array), array, &shape)
                                  : revive(call, handle, &shape));
}

static int keep(Call *call) {
  Handle *handle = read_array_handle(call, 1, "the array");
  handle_check_open(call, handle, "the array");
  handle->kept = true;
  return 1;
}

static int refuse_length(Call *call) {
  call_raise(call, TYCHO_ERROR_ARGUMENT, "an array has no # operator; use `dim(0)` or `shape`");
}

static const Function PROPERTIES[] = {
    {"ptr", get_ptr, 1},
    {"nbytes", get_nbytes, 1},
    {"allocated_nbytes", get_allocated_nbytes, 1},
    {"shape", get_shape, 1},
    {"ndim", get_ndim, 1},
    {"size", get_size, 1},
    {"T", array_reversed_axes, 1},
    {"strides", get_strides, 1},
    {"dtype", get_dtype, 1},
    {"device", get_device, 1},
    {0},
};

static const Function METHODS[] = {{"dim", dim, 2}, {"resize", resize, 3}, {"keep", keep, 1}, {0}};

static const Function METAMETHODS[] = {{"__tostring", array_tostring, 1}, {"__len", refuse_length, 2}, {0}};

static const Function *const DEVICE_METHODS[] = {
    handle_methods,
    METHODS,
    array_view_methods,
    view_operations,
    array_copy_methods,
    array_operations,
    elementwise_operations,
    matmul_operations,
    compare_operations,
    dlpack_methods,
    NULL,
};

static const Function *const HOST_METHODS[] = {
    handle_methods,
    METHODS,
    array_view_methods,
    view_operations,
    array_copy_methods,
    array_operations,
    elementwise_operations,

    compare_operations,
    dlpack_methods,
    NULL,
};

const Type device_array_type = {"DeviceArray", close_array, DEVICE_METHODS, PROPERTIES, METAMETHODS};
const Type host_array_type = {"HostArray", close_array, HOST_METHODS, PROPERTIES, METAMETHODS};
