// Operations along an axis.
#include "bind/array.h"

static int reduce(Call *call, __typeof__(tycho_array_sum) *operation) {
  read_options(call, 2, ALLOW_OPERATION | ALLOW(axis) | ALLOW(keepdims));
  tycho_reduce_options options = {
      .has_axis = OPTION(call, axis),
      .axis = read_axis(call, -1),
      .keepdims = read_flag(call, OPTION(call, keepdims), "keepdims"),
  };
  tycho_array **out = push_output_like_first(call);
  const tycho_array *x = read_array(call, 1, "the array");
  return array_result(call, operation(stream_for(call, x), out, x, &options));
}

static int normalize(Call *call, __typeof__(tycho_array_softmax) *operation) {
  read_options(call, 2, ALLOW_OPERATION | ALLOW(axis));
  int64_t axis = read_axis(call, -1);
  tycho_array **out = push_output_like_first(call);
  const tycho_array *x = read_array(call, 1, "the array");
  return array_result(call, operation(stream_for(call, x), out, x, axis));
}

static int sum(Call *call) {
  return reduce(call, tycho_array_sum);
}

static int mean(Call *call) {
  return reduce(call, tycho_array_mean);
}

static int max(Call *call) {
  return reduce(call, tycho_array_max);
}

static int min(Call *call) {
  return reduce(call, tycho_array_min);
}

static int argmax(Call *call) {
  return reduce(call, tycho_array_argmax);
}

static int argmin(Call *call) {
  return reduce(call, tycho_array_argmin);
}

static int softmax(Call *call) {
  return normalize(call, tycho_array_softmax);
}

static int log_softmax(Call *call) {
  return normalize(call, tycho_array_log_softmax);
}

// Pushes an entry of the `out` option, or a new handle if there is no such option. Allocates only then.
static tycho_array **push_listed_output(const Call *call, int entry, const char *name) {
  if (!OPTION(call, out)) return push_array_like_first(call);
  lua_rawgeti(call->L, OPTION(call, out), entry);
  Handle *handle = read_array_handle(call, lua_gettop(call->L), name);
  handle_check_open(call, handle, name);
  return &handle->object.array;
}

static int topk(Call *call) {
  read_options(call, 3, ALLOW_OPERATION | ALLOW(axis) | ALLOW(largest));
  int64_t k = read_integer(call, 2, "k");
  tycho_topk_options options = {
      .has_axis = true,
      .axis = read_axis(call, -1),
      .smallest = OPTION(call, largest) && !read_flag(call, OPTION(call, largest), "largest"),
  };
  int out = OPTION(call, out);
  if (out && (!lua_istable(call->L, out) || sequence_length(call->L, out) != 2))
    call_expected(call, out, "out", "a list of two arrays, { values, indices }");
  tycho_array **values = push_listed_output(call, 1, "out[1]");
  tycho_array **indices = push_listed_output(call, 2, "out[2]");
  const tycho_array *x = read_array(call, 1, "the array");
  return 1 + array_result(call, tycho_array_topk(stream_for(call, x), values, indices, x, k, &options));
}

const Function reduce_operations[] = {
    {"sum", sum, 2},         {"mean", mean, 2},
    {"max", max, 2},         {"min", min, 2},
    {"argmax", argmax, 2},   {"argmin", argmin, 2},
    {"softmax", softmax, 2}, {"log_softmax", log_softmax, 2},
    {"topk", topk, 3},       {0},
};
