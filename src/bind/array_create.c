// The constructors of arrays.
#include <math.h>

#include "base/shape.h"
#include "base/wide.h"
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
  if (!options.device) options.device = chosen_device(call);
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

static tycho_scalar read_scalar(const Call *call, int index, const char *name) {
  tycho_scalar value;
  if (!to_scalar(call, index, &value)) call_expected(call, index, name, "a number");
  return value;
}

// Creates a device array of the shape and the dtype that are the arguments at those places.
static tycho_status create_from(const Call *call, Fresh *fresh, int shape_index, int dtype_index,
                                tycho_dtype fallback) {
  tycho_shape shape = read_shape(call, shape_index, "the shape");
  return create(call, fresh, &shape, read_dtype(call, dtype_index, "dtype", fallback),
                (tycho_array_options){0});
}

// Creates an array of the first argument's shape, by default with its dtype, on its device and of its kind.
static tycho_status create_like(const Call *call, Fresh *fresh, int dtype_index) {
  const tycho_array *x = read_array(call, 1, "the array");
  tycho_shape shape = *tycho_array_shape(x);
  tycho_dtype dtype = read_dtype(call, dtype_index, "dtype", tycho_array_dtype(x));
  tycho_array_options options = {0};
  if (!OPTION(call, device)) options.space = tycho_array_space(x);
  if (!OPTION(call, device) && !OPTION(call, stream)) options.device = tycho_array_device(x);
  return create(call, fresh, &shape, dtype, options);
}

// The dtype is the last argument before the options. `value` is NULL if that is the second argument.
static int constant(Call *call, const tycho_scalar *value, bool is_like) {
  int dtype_index = call->arity - 1;
  read_trailing_options(call, dtype_index, call->arity, ALLOW_PLACE);
  tycho_scalar element = value ? *value : read_scalar(call, 2, "the value");
  Fresh fresh;
  CHECK(call, is_like ? create_like(call, &fresh, dtype_index)
                      : create_from(call, &fresh, 1, dtype_index, TYCHO_FLOAT32));
  return filled(call, tycho_array_fill(fresh.stream, fresh.array, element));
}

static const tycho_scalar ZERO = {.as.f = 0}, ONE = {.as.f = 1};

static int zeros(Call *call) {
  return constant(call, &ZERO, false);
}

static int ones(Call *call) {
  return constant(call, &ONE, false);
}

static int full(Call *call) {
  return constant(call, NULL, false);
}

static int zeros_like(Call *call) {
  return constant(call, &ZERO, true);
}

static int ones_like(Call *call) {
  return constant(call, &ONE, true);
}

static int full_like(Call *call) {
  return constant(call, NULL, true);
}

// The place of a dtype that follows numbers which may be left out, from `first` on. Those after it must be
// nil.
static int find_dtype(const Call *call, int first) {
  int last = call->arity - 1, index = first;
  while (index < last && lua_type(call->L, index) != LUA_TSTRING) index++;
  for (int later = index + 1; later <= last; later++) {
    if (!lua_isnil(call->L, later)) call_expected(call, index, "each argument before the dtype", "a number");
  }
  return index;
}

static bool is_given_before(const Call *call, int index, int end) {
  return index < end && !lua_isnil(call->L, index);
}

static int eye(Call *call) {
  read_trailing_options(call, 2, 4, ALLOW_PLACE | ALLOW(k));
  int dtype_index = find_dtype(call, 2);
  int64_t rows = (int64_t)read_size(call, 1, "the number of rows");
  int64_t columns =
      is_given_before(call, 2, dtype_index) ? (int64_t)read_size(call, 2, "the number of columns") : rows;
  int64_t offset = OPTION(call, k) ? read_integer(call, OPTION(call, k), "k") : 0;
  tycho_dtype dtype = read_dtype(call, dtype_index, "dtype", TYCHO_FLOAT32);
  Fresh fresh;
  CHECK(call, create(call, &fresh, &(tycho_shape){2, {rows, columns}}, dtype, (tycho_array_options){0}));
  tycho_array *diagonal = NULL;
  tycho_status status = tycho_array_diagonal(&diagonal, fresh.array, offset, 0, 1);
  if (!status) status = tycho_array_fill(fresh.stream, fresh.array, ZERO);
  if (!status) status = tycho_array_fill(fresh.stream, diagonal, ONE);
  tycho_array_release(diagonal);
  return filled(call, status);
}

static tycho_scalar read_finite(const Call *call, int index, const char *name) {
  tycho_scalar value = read_scalar(call, index, name);
  if (lua_isboolean(call->L, index) || !isfinite(scalar_to_double(value)))
    call_expected(call, index, name, "a finite number");
  return value;
}

typedef struct Range {
  tycho_scalar start, step;
  int64_t length;
  bool is_whole;  // its arguments are integers
} Range;

// The length is the distance over the step, rounded up: exactly for integers, and otherwise in doubles, as in
// NumPy.
static Range read_range(const Call *call, bool has_step) {
  Range range = {read_finite(call, 1, "start"), has_step ? read_finite(call, 3, "step") : ONE, 0, false};
  tycho_scalar stop = read_finite(call, 2, "stop");
  if (scalar_to_double(range.step) == 0) call_raise(call, TYCHO_ERROR_ARGUMENT, "the step must not be 0");
  WideInteger first = 0, end = 0, step = 1;
  range.is_whole =
      scalar_to_wide(&first, range.start) && scalar_to_wide(&end, stop) && scalar_to_wide(&step, range.step);
  double length = 0;
  if (range.is_whole) {
    WideInteger count = (end - first + step + (step < 0 ? 1 : -1)) / step;
    length = (double)count;
  } else {
    length = ceil((scalar_to_double(stop) - scalar_to_double(range.start)) / scalar_to_double(range.step));
  }
  if (length >= 0x1p53)
    call_raise(call, TYCHO_ERROR_ARGUMENT, "the range has too many values: an array holds under 2^53 bytes");
  range.length = length > 0 ? (int64_t)length : 0;
  return range;
}

static int arange(Call *call) {
  read_trailing_options(call, 2, 5, ALLOW_PLACE);
  int dtype_index = find_dtype(call, 2);
  bool has_step = is_given_before(call, 3, dtype_index);
  Range range = has_step || is_given_before(call, 2, dtype_index)
                    ? read_range(call, has_step)
                    : (Range){ZERO, ONE, (int64_t)read_size(call, 1, "the length"), true};
  tycho_dtype dtype = read_dtype(call, dtype_index, "dtype", range.is_whole ? TYCHO_INT64 : TYCHO_FLOAT32);
  Fresh fresh;
  CHECK(call, create(call, &fresh, &(tycho_shape){1, {range.length}}, dtype, (tycho_array_options){0}));
  return filled(call, tycho_array_fill_steps(fresh.stream, fresh.array, range.start, range.step));
}

static int linspace(Call *call) {
  read_trailing_options(call, 4, 5, ALLOW_PLACE | ALLOW(endpoint));
  double start = read_number(call, 1, "start"), stop = read_number(call, 2, "stop");
  tycho_shape shape = shape_flat((int64_t)read_size(call, 3, "the length"));
  tycho_dtype dtype = read_dtype(call, 4, "dtype", TYCHO_FLOAT32);
  bool endpoint = !OPTION(call, endpoint) || read_flag(call, OPTION(call, endpoint), "endpoint");
  Fresh fresh;
  CHECK(call, create(call, &fresh, &shape, dtype, (tycho_array_options){0}));
  return filled(call, tycho_array_fill_linspace(fresh.stream, fresh.array, start, stop, endpoint));
}

static int random_floats(Call *call,
                         tycho_status (*fill)(tycho_stream *stream, tycho_array *array, uint64_t seed)) {
  read_trailing_options(call, 2, 3, ALLOW_PLACE | ALLOW(seed));
  uint64_t seed = read_seed(call, OPTION(call, seed));
  Fresh fresh;
  CHECK(call, create_from(call, &fresh, 1, 2, TYCHO_FLOAT32));
  return filled(call, fill(fresh.stream, fresh.array, seed));
}

static int uniform(Call *call) {
  return random_floats(call, tycho_array_fill_uniform);
}

static int randn(Call *call) {
  return random_floats(call, tycho_array_fill_normal);
}

static int randint(Call *call) {
  read_trailing_options(call, 4, 5, ALLOW_PLACE | ALLOW(seed));
  tycho_scalar low = read_finite(call, 1, "low"), high = read_finite(call, 2, "high");
  uint64_t seed = read_seed(call, OPTION(call, seed));
  Fresh fresh;
  CHECK(call, create_from(call, &fresh, 3, 4, TYCHO_INT64));
  return filled(call, tycho_array_fill_integers(fresh.stream, fresh.array, low, high, seed));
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
    {"ones", ones, 3},
    {"full", full, 4},
    {"zeros_like", zeros_like, 3},
    {"ones_like", ones_like, 3},
    {"full_like", full_like, 4},
    {"eye", eye, 4},
    {"arange", arange, 5},
    {"linspace", linspace, 5},
    {"rand", uniform, 3},
    {"randint", randint, 5},
    {"randn", randn, 3},
    {0},
};

// lua/tycho/init.lua joins these into one table that can be called.
const Function device_array_constructors[] = {{"DeviceArray", device_array, 3}, {"raw", raw, 2}, {0}};
