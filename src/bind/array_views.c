// The calls that return an array over the same storage.
#include "bind/array.h"

static int slice(Call *call) {
  Slice range = read_slice(call);
  tycho_array **view = push_array_like_first(call);
  const tycho_array *x = read_array(call, 1, "the array");
  return call_result(call, tycho_array_slice(view, x, range.axis, range.start, range.stop, range.step), 1);
}

static int select_position(Call *call) {
  int64_t axis = read_integer(call, 2, "axis"), position = read_integer(call, 3, "the position");
  tycho_array **view = push_array_like_first(call);
  return call_result(call, tycho_array_select(view, read_array(call, 1, "the array"), axis, position), 1);
}

static int reshape(Call *call) {
  tycho_shape shape = read_shape(call, 2, "the shape");
  tycho_array **view = push_array_like_first(call);
  return call_result(call, tycho_array_reshape(view, read_array(call, 1, "the array"), &shape), 1);
}

static int permute(Call *call) {
  tycho_shape axes = read_shape(call, 2, "the axes");
  tycho_array **view = push_array_like_first(call);
  return call_result(call, tycho_array_permute(view, read_array(call, 1, "the array"), axes.dims, axes.rank),
                     1);
}

static int transpose(Call *call) {
  bool has_axes = is_given(call, 2) || is_given(call, 3);
  int64_t first = has_axes ? read_integer(call, 2, "the first axis") : 0;
  int64_t second = has_axes ? read_integer(call, 3, "the second axis") : 0;
  tycho_array **view = push_array_like_first(call);
  const tycho_array *x = read_array(call, 1, "the array");
  return call_result(
      call, has_axes ? tycho_array_swap_axes(view, x, first, second) : tycho_array_transpose(view, x), 1);
}

int array_reversed_axes(Call *call) {
  tycho_array **view = push_array_like_first(call);
  const tycho_array *x = read_array(call, 1, "the array");
  int rank = tycho_array_shape(x)->rank;
  int64_t axes[TYCHO_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) axes[axis] = rank - 1 - axis;
  return call_result(call, tycho_array_permute(view, x, axes, rank), 1);
}

typedef tycho_status ViewOfAxes(tycho_array **view, const tycho_array *array, const int64_t *axes,
                                int axis_count);

// The second argument is an axis, a list of axes, or options whose `axis` is either. `fallback` is the one
// axis to use without any, or NULL for all of them.
static int view_of_axes(Call *call, ViewOfAxes *make, const int64_t *fallback) {
  int index = 2;
  if (lua_istable(call->L, 2) && lua_objlen(call->L, 2) == 0) {
    read_options(call, 2, ALLOW(axis));
    index = OPTION(call, axis);
  }
  bool given = is_given(call, index);
  tycho_shape axes = given ? read_shape(call, index, "axis") : (tycho_shape){.rank = 1};
  tycho_array **view = push_array_like_first(call);
  return call_result(
      call, make(view, read_array(call, 1, "the array"), given ? axes.dims : fallback, axes.rank), 1);
}

static int flip(Call *call) {
  return view_of_axes(call, tycho_array_flip, NULL);
}

static int squeeze(Call *call) {
  return view_of_axes(call, tycho_array_squeeze, NULL);
}

static int expand_dims(Call *call) {
  return view_of_axes(call, tycho_array_expand_dims, &(int64_t){0});
}

static int broadcast_to(Call *call) {
  tycho_shape shape = read_shape(call, 2, "the shape");
  tycho_array **view = push_array_like_first(call);
  return call_result(call, tycho_array_broadcast_to(view, read_array(call, 1, "the array"), &shape), 1);
}

static int diagonal(Call *call) {
  int64_t offset = is_given(call, 2) ? read_integer(call, 2, "the offset") : 0;
  bool has_axes = is_given(call, 3) || is_given(call, 4);
  int64_t first = has_axes ? read_integer(call, 3, "the first axis") : -2;
  int64_t second = has_axes ? read_integer(call, 4, "the second axis") : -1;
  tycho_array **view = push_array_like_first(call);
  return call_result(call,
                     tycho_array_diagonal(view, read_array(call, 1, "the array"), offset, first, second), 1);
}

static int read_only_view(Call *call) {
  bool reshapes = is_given(call, 2);
  tycho_shape shape = reshapes ? read_shape(call, 2, "the shape") : (tycho_shape){0};
  tycho_dtype dtype = read_dtype(call, 3, "dtype", TYCHO_DTYPE_NONE);
  tycho_array **view = push_array_like_first(call);
  return call_result(
      call, tycho_array_view(view, read_array(call, 1, "the array"), reshapes ? &shape : NULL, dtype), 1);
}

const Function array_view_methods[] = {
    {"slice", slice, 5},
    {"select", select_position, 3},
    {"view", read_only_view, 3},
    {0},
};

const Function view_operations[] = {
    {"reshape", reshape, 2},
    {"permute", permute, 2},
    {"transpose", transpose, 3},
    {"flip", flip, 2},
    {"squeeze", squeeze, 2},
    {"expand_dims", expand_dims, 2},
    {"broadcast_to", broadcast_to, 2},
    {"diagonal", diagonal, 4},
    {0},
};
