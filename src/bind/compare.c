// `compare`.
#include <math.h>

#include "base/printing.h"
#include "bind/array.h"
#include "bind/results.h"

static void set_element(lua_State *L, const char *key, tycho_scalar value) {
  push_scalar(L, value);
  lua_setfield(L, -2, key);
}

// Pushes the text of a field, in which a script may have put anything.
static void push_field_text(lua_State *L, const char *before, const char *key) {
  lua_getfield(L, 1, key);
  char text[32];
  double value = lua_tonumber(L, -1);
  format_text(text, sizeof text,
              value != value                                ? "nan"
              : value == floor(value) && fabs(value) < 1e16 ? "%.0f"
                                                            : "%g",
              value);
  lua_pushfstring(L, "%s%s", before, lua_type(L, -1) == LUA_TNUMBER ? text : "?");
  lua_remove(L, -2);
}

static int comparison_to_string(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 1);
  lua_getfield(L, 1, "ok");
  bool ok = lua_toboolean(L, -1);
  lua_pushstring(L, ok ? "Comparison(close" : "Comparison(not close");
  if (!ok) push_field_text(L, ", mismatches ", "mismatches");
  push_field_text(L, ", max_abs ", "max_abs");
  push_field_text(L, ", max_rel ", "max_rel");
  if (!ok) push_field_text(L, ", worst ", "worst");
  push_field_text(L, ", atol ", "atol");
  push_field_text(L, ", rtol ", "rtol");
  lua_pushliteral(L, ")");
  lua_concat(L, lua_gettop(L) - 2);
  return 1;
}

static void push_comparison(lua_State *L, const tycho_comparison *result,
                            const tycho_compare_options *options) {
  lua_newtable(L);
  set_printer(L, "tycho.Comparison", comparison_to_string);
  set_flag(L, "ok", result->ok);
  set_number(L, "mismatches", (double)result->mismatches);
  set_number(L, "nans", (double)result->nans);
  set_number(L, "infinities", (double)result->infinities);
  set_number(L, "max_abs", result->max_abs);
  set_number(L, "max_rel", result->max_rel);
  set_number(L, "cosine", result->cosine);
  set_number(L, "atol", options->atol);
  set_number(L, "rtol", options->rtol);
  if (result->worst < 0) return;
  set_number(L, "worst", (double)result->worst);
  set_element(L, "worst_a", result->worst_a);
  set_element(L, "worst_b", result->worst_b);
}

static int compare(Call *call) {
  read_options(call, 3, ALLOW(atol) | ALLOW(rtol) | ALLOW(equal_nan) | ALLOW(stream));
  tycho_compare_options options = {
      .atol = read_number_or(call, OPTION(call, atol), "atol", TYCHO_DEFAULT_ATOL),
      .rtol = read_number_or(call, OPTION(call, rtol), "rtol", TYCHO_DEFAULT_RTOL),
      .equal_nan = read_flag(call, OPTION(call, equal_nan), "equal_nan"),
  };
  const tycho_array *a = read_array(call, 1, "the array"), *b = read_array(call, 2, "the reference");
  tycho_stream *stream = stream_for(call, tycho_array_space(a) == TYCHO_SPACE_DEVICE ? a : b);
  tycho_comparison result;
  CHECK(call, tycho_array_compare(stream, &result, a, b, &options));
  push_comparison(call->L, &result, &options);
  return 1;
}

const Function compare_operations[] = {{"compare", compare, 3}, {0}};
