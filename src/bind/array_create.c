// The constructors of arrays.
#include "base/shape.h"
#include "bind/array.h"
#include "bind/cdata.h"
#include "bind/loans.h"
#include "bind/nested.h"

// An uninitialised array on top of the stack, and the stream that fills it.
typedef struct Fresh {
  tycho_array *array;
  tycho_stream *stream;
} Fresh;

static tycho_status create(const Call *call, Fresh *fresh, const tycho_shape *shape, tycho_dtype dtype,
                           tycho_array_options options) {
  tycho_array **result =
      push_array(call, options.space == TYCHO_SPACE_HOST ? KIND_HOST_ARRAY : KIND_DEVICE_ARRAY);
  options.device = chosen_device(call);
  fresh->stream = chosen_stream(call, options.device);
  tycho_status status = tycho_array_create(fresh->stream, result, shape, dtype, &options);
  fresh->array = *result;
  return status;
}

// Frees the array at once if filling it failed.
static int filled(Call *call, tycho_status status) {
  if (status) handle_close(lua_touserdata(call->L, -1));
  return array_result(call, status);
}

static bool starts_with_named_key(lua_State *L, int index) {
  lua_pushnil(L);
  if (!lua_next(L, index)) return false;
  bool named = lua_type(L, -2) == LUA_TSTRING;
  lua_pop(L, 2);
  return named;
}

// The first argument is the shape, nil, or already the options, whose own place is `last`.
static void read_shape_and_place(Call *call, tycho_shape *shape, int last) {
  bool found = to_shape(call, 1, "the shape", shape);
  bool options_first = !found && lua_istable(call->L, 1) && starts_with_named_key(call->L, 1);
  read_trailing_options(call, options_first ? 1 : 2, last, ALLOW_PLACE);
  if (!found) *shape = is_given(call, 1) ? read_shape(call, 1, "the shape") : (tycho_shape){0};
}

static int uninitialised(Call *call, tycho_space space) {
  tycho_shape shape;
  read_shape_and_place(call, &shape, 3);
  tycho_dtype dtype = read_dtype(call, 2, "dtype", TYCHO_FLOAT32);
  Fresh fresh;
  return array_result(call, create(call, &fresh, &shape, dtype, (tycho_array_options){.space = space}));
}

__attribute__((flatten)) static int device_array(Call *call) {
  return uninitialised(call, TYCHO_SPACE_DEVICE);
}

static int host_array(Call *call) {
  return uninitialised(call, TYCHO_SPACE_HOST);
}

static int raw(Call *call) {
  tycho_shape shape;
  read_shape_and_place(call, &shape, 2);
  Fresh fresh;
  return array_result(call, create(call, &fresh, &shape, TYCHO_UINT8, (tycho_array_options){.raw = true}));
}

static int array(Call *call) {
  read_trailing_options(call, 2, 3, ALLOW_PLACE);
  tycho_dtype dtype = read_dtype(call, 2, "dtype", TYCHO_FLOAT32);
  tycho_shape shape;
  size_t nbytes = 0;
  Handle *buffer = nested_read(call, 1, dtype, &shape, &nbytes);
  Fresh fresh;
  tycho_status status = create(call, &fresh, &shape, dtype, (tycho_array_options){0});
  if (!status) status = tycho_array_write(fresh.stream, fresh.array, buffer->object.any, nbytes);
  handle_close(buffer);
  return filled(call, status);
}

static int constant(Call *call, tycho_scalar value, int dtype_index) {
  tycho_shape shape = read_shape(call, 1, "the shape");
  tycho_dtype dtype = read_dtype(call, dtype_index, "dtype", TYCHO_FLOAT32);
  Fresh fresh;
  CHECK(call, create(call, &fresh, &shape, dtype, (tycho_array_options){0}));
  return filled(call, tycho_array_fill(fresh.stream, fresh.array, value));
}

static int zeros(Call *call) {
  read_trailing_options(call, 2, 3, ALLOW_PLACE);
  return constant(call, (tycho_scalar){0}, 2);
}

static int full(Call *call) {
  read_trailing_options(call, 3, 4, ALLOW_PLACE);
  tycho_scalar value;
  if (!to_scalar(call, 2, &value)) call_expected(call, 2, "the value", "a number");
  return constant(call, value, 3);
}

static int arange(Call *call) {
  read_trailing_options(call, 2, 3, ALLOW_PLACE);
  tycho_shape shape = shape_flat((int64_t)read_size(call, 1, "the length"));
  tycho_dtype dtype = read_dtype(call, 2, "dtype", TYCHO_INT64);
  Fresh fresh;
  CHECK(call, create(call, &fresh, &shape, dtype, (tycho_array_options){0}));
  return filled(call, tycho_array_fill_range(fresh.stream, fresh.array));
}

static int randn(Call *call) {
  read_trailing_options(call, 2, 3, ALLOW_PLACE | ALLOW(seed));
  tycho_shape shape = read_shape(call, 1, "the shape");
  tycho_dtype dtype = read_dtype(call, 2, "dtype", TYCHO_FLOAT32);
  uint64_t seed = read_seed(call, OPTION(call, seed));
  Fresh fresh;
  CHECK(call, create(call, &fresh, &shape, dtype, (tycho_array_options){0}));
  return filled(call, tycho_array_fill_normal(fresh.stream, fresh.array, seed));
}

static int device_view(Call *call) {
  read_trailing_options(call, 3, 4, ALLOW_PLACE | ALLOW(owner) | ALLOW(writable));
  void *data = read_address(call, 1, "ptr");
  tycho_shape shape = read_shape(call, 2, "the shape");
  tycho_dtype dtype = read_dtype(call, 3, "dtype", TYCHO_FLOAT32);
  tycho_wrap_options options = {.writable = read_flag(call, OPTION(call, writable), "writable")};
  tycho_array **result = push_array(call, KIND_DEVICE_ARRAY);
  int owner = OPTION(call, owner);
  if (owner && array_handle_at(call, owner)) options.owner = read_array(call, owner, "owner");
  if (!options.owner || OPTION(call, device) || OPTION(call, stream)) options.device = chosen_device(call);
  if (owner && !options.owner) loan_open(call, owner, &options);
  tycho_status status = tycho_array_wrap(result, data, &shape, dtype, &options);
  if (status && options.release) options.release(options.context);
  return array_result(call, status);
}

const Function array_constructors[] = {
    {"HostArray", host_array, 3},
    {"DeviceView", device_view, 4},
    {"array", array, 3},
    {"zeros", zeros, 3},
    {"full", full, 4},
    {"arange", arange, 3},
    {"randn", randn, 3},
    {0},
};

// lua/tycho/init.lua joins these into one table that can be called.
const Function device_array_constructors[] = {{"DeviceArray", device_array, 3}, {"raw", raw, 2}, {0}};
