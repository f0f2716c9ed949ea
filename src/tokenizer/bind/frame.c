// What every function of the module does before and after its work.
#include "tokenizer/bind/frame.h"

#include "base/printing.h"
#include "bind/messages.h"

void set_named_functions(lua_State *L, const luaL_Reg *functions) {
  for (const luaL_Reg *function = functions; function->name; function++) {
    lua_pushstring(L, function->name);
    lua_pushcclosure(L, function->func, 1);
    lua_setfield(L, -2, function->name);
  }
}

void raise_error(lua_State *L, tycho_status kind, const char *format, ...) {
  char message[TYCHO_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vformat_text(message, sizeof message, format, arguments);
  va_end(arguments);
  raise_message(L, find_state(L), kind, lua_tostring(L, lua_upvalueindex(1)), message, "");
}

static _Noreturn void raise_expected(lua_State *L, int index, const char *name, const char *expected) {
  int at = index < 0 ? lua_gettop(L) + 1 + index : index;
  // Tycho's objects hide their metatables behind the names of their types.
  bool is_named = lua_isuserdata(L, at) && luaL_getmetafield(L, at, "__metatable");
  const char *type = !is_named             ? luaL_typename(L, at)
                     : lua_isstring(L, -1) ? lua_tostring(L, -1)
                                           : "userdata";
  ValueText actual = value_text(L, at, type);
  raise_error(L, TYCHO_ERROR_ARGUMENT, "%s must be %s, got %s", name, expected, actual.text);
}

void raise_if_failed(lua_State *L, tycho_status status) {
  if (status) raise_error(L, status, "%s", tycho_error_message());
}

void take_arguments(lua_State *L, int count, bool is_method) {
  for (int given = lua_gettop(L); given > count; given--) {
    if (lua_isnil(L, given)) continue;
    raise_error(L, TYCHO_ERROR_ARGUMENT, "expected at most %d arguments, got %d", count - is_method,
                given - is_method);
  }
  lua_settop(L, count);
}

Text take_text(lua_State *L, int index, const char *name) {
  if (lua_type(L, index) != LUA_TSTRING) raise_expected(L, index, name, "a string");
  Text text;
  text.bytes = lua_tolstring(L, index, &text.length);
  return text;
}

uint64_t take_id(lua_State *L, int index, const char *name) {
  double value = lua_type(L, index) == LUA_TNUMBER ? lua_tonumber(L, index) : -1;
  if (value >= 0 && value <= 0x1p53 && value == (double)(uint64_t)value) return (uint64_t)value;
  raise_expected(L, index, name, is_cdata(L, index) ? INTEGER_FOR_CDATA : "an integer from 0 to 2^53");
}

size_t take_list_length(lua_State *L, int index, const char *name) {
  if (!lua_istable(L, index)) raise_expected(L, index, name, "a table of integers");
  int64_t length = sequence_length(L, index);
  if (length >= 0) return (size_t)length;
  raise_error(L, TYCHO_ERROR_ARGUMENT, NOT_A_LIST, name);
}

bool take_flag_option(lua_State *L, int index, const char *name, bool fallback) {
  if (lua_isnil(L, index)) return fallback;
  if (!lua_istable(L, index)) raise_expected(L, index, "the options", "a table");
  if (luaL_getmetafield(L, index, "__index")) {
    raise_error(L, TYCHO_ERROR_ARGUMENT, INHERITED_OPTIONS);
  }
  bool value = fallback;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    Text key = take_text(L, -2, "the name of an option");
    if (key.length != strlen(name) || strcmp(key.bytes, name) != 0) {
      raise_error(L, TYCHO_ERROR_ARGUMENT, UNKNOWN_OPTION, key.bytes, name);
    }
    if (!lua_isboolean(L, -1)) raise_expected(L, -1, name, "true or false");
    value = lua_toboolean(L, -1);
  }
  return value;
}
