// `tycho.QuantizedArray(description)`. Reading the description allocates nothing.
#include <string.h>

#include "base/dtype.h"
#include "bind/quantized.h"

// Pushes the entries of a table, and notes the stack index of each key's value. "1" and "2" stand for those
// numbers.
static void read_entries(const Call *call, int table, const char *what, const char *const *keys,
                         int *places) {
  lua_State *L = call->L;
  if (!lua_istable(L, table)) call_expected(call, table, what, "a table");
  has_options(call, table);
  int key = lua_gettop(L) + 1;
  for (lua_pushnil(L); lua_next(L, table); key += 2) {
    double number = lua_type(L, key) == LUA_TNUMBER ? lua_tonumber(L, key) : 0;
    const char *name = number == 1   ? "1"
                       : number == 2 ? "2"
                                     : read_string(call, key, "a key of the description");
    int at = 0;
    while (keys[at] && strcmp(keys[at], name) != 0) at++;
    if (!keys[at]) call_raise(call, TYCHO_ERROR_ARGUMENT, "%s cannot have the key '%.40s'", what, name);
    places[at] = key + 1;
    lua_pushvalue(L, key);
  }
}

static int64_t read_entry(const Call *call, int list, int position, const char *name) {
  lua_rawgeti(call->L, list, position);
  int64_t value = read_integer(call, lua_gettop(call->L), name);
  lua_pop(call->L, 1);
  return value;
}

static tycho_bit_strides read_strides(const Call *call, int index, const char *name, int64_t fallback) {
  lua_State *L = call->L;
  if (!index || !lua_istable(L, index))
    return (tycho_bit_strides){.rest = index ? read_integer(call, index, name) : fallback};
  int64_t length = sequence_length(L, index);
  if (length < 1 || length > TYCHO_MAX_DIGITS + 1)
    call_expected(call, index, name,
                  "a stride, or a list of up to 4 pairs { size, stride } and then a stride");
  tycho_bit_strides strides = {.count = (int)length - 1,
                               .rest = read_entry(call, index, (int)length, "the last stride")};
  for (int i = 0; i < strides.count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, index, i + 1);
    int pair = lua_gettop(L);
    if (!lua_istable(L, pair) || sequence_length(L, pair) != 2)
      call_expected(call, pair, "a digit", "{ size, stride }");
    strides.digits[i].size = read_entry(call, pair, 1, "a digit's size");
    strides.digits[i].stride = read_entry(call, pair, 2, "a digit's stride");
  }
  return strides;
}

static int read_bits(const Call *call, int index) {
  int64_t bits = read_integer(call, index, "bits");
  if (bits < 1 || bits > 32) call_expected(call, index, "bits", "from 1 to 32");
  return (int)bits;
}

// A field has the keys of a part, and then its own.
enum { ARRAY, BITS, START, ROWS, COLUMNS, DTYPE, NEGATED, LOW_PART, HIGH_PART, FIELD_KEYS };
#define PART_KEY_NAMES "array", "bits", "start", "rows", "columns"

static tycho_bit_field read_part(const Call *call, const int *at, tycho_dtype dtype, double rows) {
  if (!at[ARRAY]) call_raise(call, TYCHO_ERROR_ARGUMENT, "a part of a field needs an array");
  tycho_bit_field part = {.array = read_array(call, at[ARRAY], "a part's array")};
  part.bits = at[BITS] ? read_bits(call, at[BITS]) : 8 * (int)dtype_size(dtype);
  part.start = at[START] ? read_integer(call, at[START], "start") : 0;
  part.columns = read_strides(call, at[COLUMNS], "columns", part.bits);
  int64_t bits = 8 * (int64_t)tycho_array_nbytes(part.array),
          count = rows >= 1 && rows < 0x1p60 ? (int64_t)rows : 0;
  if (!at[ROWS] && count && bits % count) {
    call_raise(call, TYCHO_ERROR_ARGUMENT,
               "an array of %zu bytes cannot be %.0f equal rows; give the part's `rows`",
               tycho_array_nbytes(part.array), rows);
  }
  part.rows = read_strides(call, at[ROWS], "rows", count ? bits / count : 0);
  return part;
}

static tycho_quantized_field read_field(const Call *call, int index, const char *name, double rows) {
  static const char *const OF_PART[] = {PART_KEY_NAMES, NULL};
  static const char *const OF_FIELD[] = {PART_KEY_NAMES, "dtype", "negated", "1", "2", NULL};
  tycho_quantized_field field = {0};
  if (index && !lua_istable(call->L, index)) field.array = read_array(call, index, name);
  if (!index || field.array) return field;
  int top = lua_gettop(call->L), at[FIELD_KEYS] = {0};
  read_entries(call, index, name, OF_FIELD, at);
  field.dtype = read_dtype(call, at[DTYPE], "a field's dtype", TYCHO_UINT8);
  field.negated = read_flag(call, at[NEGATED], "negated");
  bool has_own = at[ARRAY] || at[BITS] || at[START] || at[ROWS] || at[COLUMNS];
  if (has_own ? at[LOW_PART] || at[HIGH_PART] : !at[LOW_PART])
    call_raise(call, TYCHO_ERROR_ARGUMENT, "%s must have the keys of one part, or a list of one or two parts",
               name);
  if (has_own) field.parts[0] = read_part(call, at, field.dtype, rows);
  for (int i = 0; i < 2 && at[LOW_PART + i]; i++) {
    int own[FIELD_KEYS] = {0};
    read_entries(call, at[LOW_PART + i], "a part", OF_PART, own);
    field.parts[i] = read_part(call, own, field.dtype, rows);
  }
  lua_settop(call->L, top);
  return field;
}

int quantized_pack(Call *call) {
  enum { FIELDS = 6, SHAPE = FIELDS, GROUP, CODE_BITS, ZERO, SETTINGS, KEY_COUNT = SETTINGS + 4 };
  static const char *const KEYS[] = {
      "codes", "scales", "zeros", "offsets",     "span_scales",      "span_offsets",     "shape", "group",
      "bits",  "zero",   "dtype", "activations", "activation_group", "activation_scale", NULL};
  read_options(call, 2, ALLOW(stream));
  Handle *result = push_quantized(call);
  int top = lua_gettop(call->L), at[KEY_COUNT] = {0};
  read_entries(call, 1, "the description", KEYS, at);
  if (!at[SHAPE]) call_raise(call, TYCHO_ERROR_ARGUMENT, "the description needs a shape");
  tycho_quantized_description d = {.shape = read_shape(call, at[SHAPE], "the shape")};
  d.group = at[GROUP] ? read_integer(call, at[GROUP], "group") : 0;
  d.bits = at[CODE_BITS] ? read_bits(call, at[CODE_BITS]) : 0;
  d.zero = at[ZERO] ? read_integer(call, at[ZERO], "zero") : 0;
  read_settings(call, &d.settings,
                (SettingIndices){at[SETTINGS], at[SETTINGS + 1], at[SETTINGS + 2], at[SETTINGS + 3]});
  double rows = 1;
  for (int axis = 0; axis + 1 < d.shape.rank; axis++) rows *= (double)d.shape.dims[axis];
  tycho_quantized_field *fields[FIELDS] = {&d.codes,   &d.scales,      &d.zeros,
                                           &d.offsets, &d.span_scales, &d.span_offsets};
  for (int i = 0; i < FIELDS; i++) *fields[i] = read_field(call, at[i], KEYS[i], rows);
  lua_settop(call->L, top);
  const tycho_array *codes = d.codes.array ? d.codes.array : d.codes.parts[0].array;
  return quantized_result(
      call, tycho_quantized_pack(codes ? stream_for(call, codes) : NULL, &result->object.quantized, &d));
}
