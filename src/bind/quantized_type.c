// The type QuantizedArray: its handles, its properties and its life.
#include <stdio.h>

#include "base/shape.h"
#include "bind/collector.h"
#include "bind/quantized.h"
#include "bind/results.h"

bool is_quantized_at(const Call *call, int index) {
  const Handle *handle = handle_at(call, index);
  return handle && handle->kind == KIND_QUANTIZED;
}

const tycho_quantized *read_quantized(const Call *call, int index, const char *name) {
  return read_open_handle(call, index, name, KIND_QUANTIZED)->object.quantized;
}

Handle *push_quantized(const Call *call) {
  Handle *handle = handle_push(call, KIND_QUANTIZED);
  scope_adopt(call);
  return handle;
}

int quantized_result(Call *call, tycho_status status) {
  const Handle *handle = lua_touserdata(call->L, -1);
  if (!status) collect_if_due(call, tycho_array_device(handle_memory(handle)), TYCHO_SPACE_DEVICE);
  return call_result(call, status, 1);
}

void read_settings(const Call *call, tycho_quantized_settings *settings, SettingIndices at) {
  static const char *const CHOICES[] = {"none", "float8"};
  settings->dtype = read_dtype(call, at.dtype, "dtype", settings->dtype);
  if (at.activations) {
    bool rounds = read_choice(call, at.activations, "activations", CHOICES, 2);
    *settings = (tycho_quantized_settings){settings->dtype, rounds, 0, 0};
  }
  if (at.group) settings->activation_group = read_integer(call, at.group, "activation_group");
  if (!at.scale) return;
  settings->activation_scale = read_number(call, at.scale, "activation_scale");
  if (settings->activation_scale == 0) call_expected(call, at.scale, "activation_scale", "positive");
}

static void close_quantized(Handle *handle) {
  tycho_quantized_info info = tycho_quantized_get_info(handle->object.quantized);
  handle->device = tycho_array_device(handle_memory(handle));
  handle->dtype = (uint8_t)info.settings.dtype;
  handle->name = info.format;
  tycho_quantized_release(handle->object.quantized);
}

static const Handle *self(const Call *call) {
  return read_handle(call, 1, "self", KIND_QUANTIZED);
}

// A freed array has no axes, and keeps its format and dtype.
static tycho_quantized_info info_of(const Handle *handle) {
  if (handle->object.quantized) return tycho_quantized_get_info(handle->object.quantized);
  return (tycho_quantized_info){.format = handle->name, .settings.dtype = (tycho_dtype)handle->dtype};
}

static int push_number(const Call *call, double value) {
  lua_pushnumber(call->L, value);
  return 1;
}

static int get_shape(Call *call) {
  tycho_shape shape = info_of(self(call)).shape;
  push_integers(call->L, shape.dims, shape.rank);
  return 1;
}

static int get_ndim(Call *call) {
  return push_number(call, info_of(self(call)).shape.rank);
}

static int get_size(Call *call) {
  tycho_shape shape = info_of(self(call)).shape;
  return push_number(call, shape.rank ? (double)shape_count(&shape) : 0);
}

static int get_nbytes(Call *call) {
  const tycho_array *rows = handle_memory(self(call));
  return push_number(call, rows ? (double)tycho_array_nbytes(rows) : 0);
}

static int get_format(Call *call) {
  lua_pushstring(call->L, info_of(self(call)).format);
  return 1;
}

static int get_dtype(Call *call) {
  lua_pushstring(call->L, tycho_dtype_name(info_of(self(call)).settings.dtype));
  return 1;
}

static int get_device(Call *call) {
  const Handle *handle = self(call);
  tycho_device *device =
      handle->object.quantized ? tycho_array_device(handle_memory(handle)) : handle->device;
  if (device) push_device(call, device);
  return device != NULL;
}

// What `layout` and `unpack` share: the fields of a description that are no arrays.
static void push_description(lua_State *L, const tycho_quantized_info *info) {
  lua_newtable(L);
  set_number(L, "bits", info->bits);
  set_number(L, "group", (double)info->group);
  if (!info->has_zeros) set_number(L, "zero", info->zero);
  if (info->settings.float8_activations) set_string(L, "activations", "float8");
  if (info->settings.activation_group)
    set_number(L, "activation_group", (double)info->settings.activation_group);
  if (info->settings.activation_scale > 0) set_number(L, "activation_scale", info->settings.activation_scale);
}

static int get_layout(Call *call) {
  tycho_quantized_info info = info_of(self(call));
  if (!info.bits) return 0;
  push_description(call->L, &info);
  set_flag(call->L, "has_zeros", info.has_zeros);
  set_flag(call->L, "has_offsets", info.has_offsets);
  set_string(call->L, "scale_dtype", tycho_dtype_name(info.scale_dtype));
  return 1;
}

static int unpack(Call *call) {
  static const char *const NAMES[] = {"codes", "scales", "zeros", "offsets"};
  enum { PARTS = sizeof NAMES / sizeof *NAMES };
  lua_State *L = call->L;
  read_options(call, 2, ALLOW(stream));
  tycho_quantized_info info = tycho_quantized_get_info(read_quantized(call, 1, "the array"));
  const bool is_present[PARTS] = {true, true, info.has_zeros, info.has_offsets};
  tycho_array **places[PARTS] = {NULL};
  for (int i = 0; i < PARTS; i++) {
    if (is_present[i]) places[i] = push_array(call, KIND_DEVICE_ARRAY);
  }
  int handle = lua_gettop(L);
  push_description(L, &info);
  set_string(L, "dtype", tycho_dtype_name(info.settings.dtype));
  push_integers(L, info.shape.dims, info.shape.rank);
  lua_setfield(L, -2, "shape");
  for (int i = PARTS - 1; i >= 0; i--) {
    if (!is_present[i]) continue;
    lua_pushvalue(L, handle--);
    lua_setfield(L, -2, NAMES[i]);
  }
  const tycho_quantized *array = read_quantized(call, 1, "the array");
  tycho_quantized_parts parts;
  CHECK(call, tycho_quantized_unpack(stream_for(call, tycho_quantized_rows(array)), &parts, array));
  tycho_array *made[PARTS] = {parts.codes, parts.scales, parts.zeros, parts.offsets};
  for (int i = 0; i < PARTS; i++) {
    if (places[i]) *places[i] = made[i];
    if (!places[i]) tycho_array_release(made[i]);
  }
  return 1;
}

static int dim(Call *call) {
  int64_t axis = read_integer(call, 2, "axis"), length = 0;
  const tycho_quantized *array = read_quantized(call, 1, "the array");
  tycho_shape shape = tycho_quantized_get_info(array).shape;
  bool is_last = axis == -1 || axis == shape.rank - 1;
  if (!is_last) CHECK(call, tycho_array_dim(&length, tycho_quantized_rows(array), axis));
  return push_number(call, (double)(is_last ? shape.dims[shape.rank - 1] : length));
}

static int keep(Call *call) {
  read_open_handle(call, 1, "the array", KIND_QUANTIZED)->kept = true;
  return 1;
}

static int to_string(Call *call) {
  const Handle *handle = self(call);
  tycho_quantized_info info = info_of(handle);
  if (!handle->object.quantized) {
    lua_pushliteral(call->L, "QuantizedArray(freed)");
    return 1;
  }
  char groups[40] = "a scale for each row";
  if (info.group) (void)snprintf(groups, sizeof groups, "groups of %d", (int)info.group);
  lua_pushfstring(call->L, "QuantizedArray(%s, %s, %s, %s%s)", info.format, shape_text(&info.shape).text,
                  tycho_device_id(tycho_array_device(handle_memory(handle))), groups,
                  info.settings.float8_activations ? ", float8 activations" : "");
  return 1;
}

static const Function PROPERTIES[] = {
    {"shape", get_shape, 1},   {"ndim", get_ndim, 1},     {"size", get_size, 1},
    {"nbytes", get_nbytes, 1}, {"format", get_format, 1}, {"dtype", get_dtype, 1},
    {"device", get_device, 1}, {"layout", get_layout, 1}, {0},
};
static const Function METHODS[] = {{"dim", dim, 2}, {"keep", keep, 1}, {"unpack", unpack, 2}, {0}};
static const Function *const METHOD_LISTS[] = {handle_methods, METHODS, quantized_operations, NULL};
static const Function METAMETHODS[] = {{"__tostring", to_string, 1}, {0}};

const Type quantized_type = {"QuantizedArray", close_quantized, METHOD_LISTS, PROPERTIES, METAMETHODS};
