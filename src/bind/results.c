// Building the tables that functions return.
#include "bind/results.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/element.h"

// A script may have put anything in the list.
static int integers_to_string(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  luaL_addchar(&text, '{');
  for (int i = 1; (size_t)i <= lua_objlen(L, 1); i++) {
    if (i > 1) luaL_addstring(&text, ", ");
    lua_rawgeti(L, 1, i);
    ScalarText entry = scalar_text(scalar_float(lua_tonumber(L, -1)));
    bool is_number = lua_type(L, -1) == LUA_TNUMBER;
    lua_pop(L, 1);
    luaL_addstring(&text, is_number ? entry.text : "?");
  }
  luaL_addchar(&text, '}');
  luaL_pushresult(&text);
  return 1;
}

void set_printer(lua_State *L, const char *name, lua_CFunction to_string) {
  luaL_getmetatable(L, name);
  if (!lua_istable(L, -1)) {
    lua_pop(L, 1);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, to_string);
    lua_setfield(L, -2, "__tostring");
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, name);
  }
  lua_setmetatable(L, -2);
}

void push_integers(lua_State *L, const int64_t *values, int count) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_pushnumber(L, (double)values[i]);
    lua_rawseti(L, -2, i + 1);
  }
  set_printer(L, "tycho.Shape", integers_to_string);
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
