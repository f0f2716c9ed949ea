// Fills and copies. Each is a function of the module and a method of its first array.
#include "bind/array.h"
#include "bind/cdata.h"

static int fill(Call *call) {
  read_options(call, 3, ALLOW(stream));
  tycho_scalar value;
  if (!to_scalar(call, 2, &value)) call_expected(call, 2, "the value", "a number");
  tycho_array *x = read_array(call, 1, "the array");
  lua_pushvalue(call->L, 1);
  return call_result(call, tycho_array_fill(stream_for(call, x), x, value), 1);
}

static int cast(Call *call) {
  read_options(call, 3, ALLOW_OPERATION);
  tycho_dtype dtype = read_dtype(call, 2, "dtype", TYCHO_DTYPE_NONE);
  if (!dtype) call_expected(call, 2, "dtype", "a string");
  tycho_array **out = push_output_like_first(call);
  const tycho_array *x = read_array(call, 1, "the array");
  return array_result(call, tycho_array_cast(stream_for(call, x), out, x, dtype));
}

static int clone_array(Call *call) {
  read_options(call, 2, ALLOW_OPERATION);
  tycho_array **out = push_output_like_first(call);
  const tycho_array *x = read_array(call, 1, "the array");
  return array_result(call, tycho_array_cast(stream_for(call, x), out, x, tycho_array_dtype(x)));
}

static int contiguous(Call *call) {
  read_options(call, 2, ALLOW_OPERATION);
  tycho_array **out = push_output_like_first(call);
  const tycho_array *x = read_array(call, 1, "the array");
  return array_result(call, tycho_array_contiguous(stream_for(call, x), out, x));
}

static int to(Call *call) {
  read_options(call, 3, ALLOW_OPERATION);
  tycho_device *device = read_device(call, 2, "the device");
  tycho_array **out = push_output(call, KIND_DEVICE_ARRAY);
  const tycho_array *x = read_array(call, 1, "the array");
  return array_result(call, tycho_array_to(chosen_stream(call, device), out, x, device, TYCHO_SPACE_DEVICE));
}

const Function array_operations[] = {
    {"fill", fill, 3},
    {"cast", cast, 3},
    {"clone", clone_array, 2},
    {"contiguous", contiguous, 2},
    {"to", to, 3},
    {0},
};
