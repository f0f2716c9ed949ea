// Building the tables that functions return.
#include "bind/results.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/element.h"

void push_integers(lua_State *L, const int64_t *values, int count) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_pushnumber(L, (double)values[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

bool fits_number(tycho_scalar value) {
  return value.kind == TYCHO_SCALAR_FLOAT || scalar_magnitude(value) <= (uint64_t)1 << 53;
}

// The Lua C API can make an FFI integer only by running its literal.
void push_scalar(lua_State *L, tycho_scalar value) {
  bool is_signed = value.kind == TYCHO_SCALAR_SIGNED;
  if (fits_number(value)) {
    lua_pushnumber(L, value.kind == TYCHO_SCALAR_FLOAT ? value.as.f : (double)value.as.i);
    return;
  }
  char source[32];
  (void)snprintf(source, sizeof source, "return 0x%" PRIx64 "%s", value.as.u, is_signed ? "LL" : "ULL");
  if (luaL_loadstring(L, source)) lua_error(L);
  lua_call(L, 0, 1);
}

void push_array_form(lua_State *L, tycho_dtype dtype, const tycho_shape *shape) {
  lua_newtable(L);
  set_string(L, "dtype", tycho_dtype_name(dtype));
  push_integers(L, shape->dims, shape->rank);
  lua_setfield(L, -2, "shape");
}

void set_number(lua_State *L, const char *key, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, key);
}

void set_string(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}

void set_text(lua_State *L, const char *key, const char *value) {
  if (*value) set_string(L, key, value);
}

void set_flag(lua_State *L, const char *key, bool value) {
  lua_pushboolean(L, value);
  lua_setfield(L, -2, key);
}
