// Operations along an axis.
#include "bind/array.h"

static int argmax(Call *call) {
  read_options(call, 2, ALLOW_OPERATION | ALLOW(axis) | ALLOW(keepdims));
  tycho_reduce_options options = {
      .has_axis = OPTION(call, axis),
      .axis = OPTION(call, axis) ? read_integer(call, OPTION(call, axis), "axis") : 0,
      .keepdims = read_flag(call, OPTION(call, keepdims), "keepdims"),
  };
  tycho_array **out = push_output_like_first(call);
  const tycho_array *x = read_array(call, 1, "the array");
  return array_result(call, tycho_array_argmax(stream_for(call, x), out, x, &options));
}

const Function reduce_operations[] = {{"argmax", argmax, 2}, {0}};
