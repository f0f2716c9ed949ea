// The calls that make a QuantizedArray, or take one in place of an array.
#include <stdio.h>

#include "base/shape.h"
#include "bind/index.h"
#include "bind/quantized.h"
#include "ops/table/operation.h"

static SettingIndices setting_options(const Call *call) {
  return (SettingIndices){OPTION(call, dtype), OPTION(call, activations), OPTION(call, activation_group),
                          OPTION(call, activation_scale)};
}

static const tycho_quantized *self(const Call *call) {
  return read_quantized(call, 1, "the array");
}

static tycho_stream *stream_of(const Call *call, const tycho_quantized *array) {
  return stream_for(call, tycho_quantized_rows(array));
}

static int quantize(Call *call) {
  read_options(call, 3, ALLOW(group) | ALLOW_ACTIVATIONS | ALLOW(stream));
  const char *format = read_string(call, 2, "the format");
  tycho_quantize_options options = {0};
  read_settings(call, &options.settings, setting_options(call));
  if (OPTION(call, group)) options.group = read_integer(call, OPTION(call, group), "group");
  if (OPTION(call, group) && !options.group) options.group = TYCHO_WHOLE_ROW;
  Handle *result = push_quantized(call);
  const tycho_array *weight = read_array(call, 1, "the weight");
  return quantized_result(call, tycho_array_quantize(stream_for(call, weight), &result->object.quantized,
                                                     weight, format, &options));
}

static int dequantize(Call *call) {
  read_trailing_options(call, 2, 3, ALLOW_OPERATION);
  tycho_dtype dtype = read_dtype(call, 2, "dtype", TYCHO_DTYPE_NONE);
  tycho_array **out = push_output(call, KIND_DEVICE_ARRAY);
  const tycho_quantized *array = self(call);
  return array_result(call, tycho_quantized_dequantize(stream_of(call, array), out, array, dtype));
}

static int with_settings(Call *call) {
  read_options(call, 2, ALLOW(dtype) | ALLOW_ACTIVATIONS);
  Handle *result = push_quantized(call);
  const tycho_quantized *array = self(call);
  tycho_quantized_settings settings = tycho_quantized_get_info(array).settings;
  read_settings(call, &settings, setting_options(call));
  return call_result(call, tycho_quantized_with_settings(&result->object.quantized, array, &settings), 1);
}

static int rows(Call *call) {
  tycho_array **view = push_array(call, KIND_DEVICE_ARRAY);
  return call_result(call, tycho_array_slice(view, tycho_quantized_rows(self(call)), 0, 0, INT64_MAX, 1), 1);
}

static int with_rows(Call *call) {
  Handle *result = push_quantized(call);
  const tycho_quantized *like = self(call);
  return call_result(
      call, tycho_quantized_with_rows(&result->object.quantized, like, read_array(call, 2, "the rows")), 1);
}

// A call on the rows of the first argument, whose result becomes a QuantizedArray.
typedef struct RowCall {
  Handle *result;
  const tycho_quantized *array;
  const tycho_array *rows;
  tycho_array *made;
} RowCall;

// Allocates.
static RowCall begin_row_call(const Call *call) {
  Handle *result = push_quantized(call);
  const tycho_quantized *array = self(call);
  return (RowCall){result, array, tycho_quantized_rows(array), NULL};
}

static int end_row_call(Call *call, const RowCall *row, tycho_status status) {
  if (!status) status = tycho_quantized_with_rows(&row->result->object.quantized, row->array, row->made);
  tycho_array_release(row->made);
  return quantized_result(call, status);
}

static int row_axis(const Call *call, const RowCall *row, int64_t axis) {
  int resolved = 0;
  call_must(call, tycho_quantized_row_axis(&resolved, row->array, axis));
  return resolved;
}

static int slice(Call *call) {
  Slice range = read_slice(call);
  RowCall row = begin_row_call(call);
  int axis = row_axis(call, &row, range.axis);
  return end_row_call(call, &row,
                      tycho_array_slice(&row.made, row.rows, axis, range.start, range.stop, range.step));
}

static int select_position(Call *call) {
  int64_t axis = read_integer(call, 2, "axis"), position = read_integer(call, 3, "the position");
  RowCall row = begin_row_call(call);
  return end_row_call(call, &row,
                      tycho_array_select(&row.made, row.rows, row_axis(call, &row, axis), position));
}

static int reshape(Call *call) {
  tycho_shape shape = read_shape(call, 2, "the shape");
  RowCall row = begin_row_call(call);
  tycho_shape own = tycho_quantized_get_info(row.array).shape;
  if (!shape.rank || shape.dims[shape.rank - 1] != own.dims[own.rank - 1]) {
    call_raise(call, TYCHO_ERROR_UNSUPPORTED,
               "the last axis of a quantised array stays whole: %s cannot become %s", shape_text(&own).text,
               shape_text(&shape).text);
  }
  shape.dims[shape.rank - 1] = tycho_array_shape(row.rows)->dims[own.rank - 1];
  return end_row_call(call, &row, tycho_array_reshape(&row.made, row.rows, &shape));
}

static int to(Call *call) {
  read_options(call, 3, ALLOW(stream));
  tycho_device *device = read_device(call, 2, "the device");
  RowCall row = begin_row_call(call);
  return end_row_call(
      call, &row,
      tycho_array_to(chosen_stream(call, device), &row.made, row.rows, device, TYCHO_SPACE_DEVICE));
}

static int clone(Call *call) {
  read_options(call, 2, ALLOW(stream));
  RowCall row = begin_row_call(call);
  return end_row_call(call, &row,
                      tycho_array_cast(stream_of(call, row.array), &row.made, row.rows, TYCHO_UINT8));
}

// The options at `index`, or a bare axis.
static int64_t read_axis(Call *call, int index, OptionSet others) {
  if (lua_type(call->L, index) == LUA_TNUMBER) return read_integer(call, index, "axis");
  read_options(call, index, ALLOW(axis) | ALLOW(stream) | others);
  return OPTION(call, axis) ? read_integer(call, OPTION(call, axis), "axis") : 0;
}

static int take(Call *call) {
  int64_t axis = read_axis(call, 3, ALLOW(out));
  tycho_indices index;
  Handle *buffer = read_index_values(call, &index, 2, "the index");
  tycho_array **out = push_output(call, KIND_DEVICE_ARRAY);
  const tycho_quantized *array = self(call);
  if (!buffer) read_index_handle(call, &index, 2, "the index");
  tycho_status status = tycho_quantized_take(stream_of(call, array), out, array, &index, axis);
  if (buffer) handle_close(buffer);
  return array_result(call, status);
}

static int gather(Call *call) {
  int64_t axis = read_axis(call, 3, 0);
  tycho_indices index;
  Handle *buffer = read_index_values(call, &index, 2, "the index");
  RowCall row = begin_row_call(call);
  if (!buffer) read_index_handle(call, &index, 2, "the index");
  tycho_status status =
      tycho_array_take(stream_of(call, row.array), &row.made, row.rows, &index, row_axis(call, &row, axis));
  if (buffer) handle_close(buffer);
  return end_row_call(call, &row, status);
}

static int join(Call *call) {
  lua_State *L = call->L;
  int64_t axis = read_axis(call, 2, 0), count = sequence_length(L, 1);
  if (count < 1) call_expected(call, 1, "the arrays", "a list without holes or named keys");
  Handle *buffer = handle_push_buffer(call), *result = push_quantized(call);
  const tycho_quantized **arrays = buffer_allocate(call, buffer, (size_t)count * sizeof(void *));
  for (int i = 0; i < count; i++, lua_pop(L, 1)) {
    char name[32];
    (void)snprintf(name, sizeof name, "arrays[%d]", i + 1);
    lua_rawgeti(L, 1, i + 1);
    arrays[i] = read_quantized(call, -1, name);
  }
  tycho_status status = (call->operation == OPERATION_stack ? tycho_quantized_stack : tycho_quantized_concat)(
      stream_of(call, arrays[0]), &result->object.quantized, arrays, (size_t)count, axis);
  handle_close(buffer);
  return quantized_result(call, status);
}

static int linear_indexed(Call *call) {
  read_options(call, 4, ALLOW(scales) | ALLOW_OPERATION);
  tycho_array **out = push_output(call, KIND_DEVICE_ARRAY);
  const tycho_array *x = read_array(call, 1, "the array"), *index = read_array(call, 3, "the index");
  const tycho_array *scales = read_optional_array(call, OPTION(call, scales), "scales");
  const tycho_quantized *weights = read_quantized(call, 2, "the weights");
  if (tycho_array_space(x) != TYCHO_SPACE_DEVICE)
    call_raise(call, TYCHO_ERROR_ARGUMENT, "the array is a host array; move it to the device with `to`");
  return array_result(call,
                      tycho_quantized_linear_indexed(stream_for(call, x), out, x, weights, index, scales));
}

static bool is_quantized_list(const Call *call) {
  if (!lua_istable(call->L, 1)) return false;
  lua_rawgeti(call->L, 1, 1);
  bool found = is_quantized_at(call, -1);
  lua_pop(call->L, 1);
  return found;
}

int (*quantized_form(const Call *call))(Call *call) {
  switch (call->operation) {
    case OPERATION_take: return is_quantized_at(call, 1) ? take : NULL;
    case OPERATION_linear_indexed: return is_quantized_at(call, 2) ? linear_indexed : NULL;
    case OPERATION_concat:
    case OPERATION_stack: return is_quantized_list(call) ? join : NULL;
    default: return NULL;
  }
}

const Function quantized_constructors[] = {
    {"quantize", quantize, 3}, {"QuantizedArray", quantized_pack, 2}, {0}};

const Function quantized_operations[] = {
    {"dequantize", dequantize, 3},
    {"with", with_settings, 2},
    {"rows", rows, 1},
    {"with_rows", with_rows, 2},
    {"slice", slice, 5},
    {"select", select_position, 3},
    {"reshape", reshape, 2},
    {"to", to, 3},
    {"clone", clone, 2},
    {"take", take, 3},
    {"gather", gather, 3},
    {0},
};
