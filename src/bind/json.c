// JSON for Tycho's own Lua files: a checkpoint's settings in, a trace out.
#include "files/json.h"

#include <math.h>

#include "base/printing.h"
#include "bind/arguments.h"
#include "bind/handle.h"
#include "bind/module.h"
#include "bind/results.h"
#include "files/text.h"

static void release_json(void *value) {
  json_release(value);
}

// The recursion is as deep as the nesting, which the reader keeps within 2048 levels.
static void push_value(lua_State *L, Json *value) {
  luaL_checkstack(L, 2, "JSON is nested too deeply");
  if (json_is_object(value)) {
    lua_newtable(L);
    const char *key = NULL;
    Json *member = NULL;
    FOR_EACH_MEMBER(value, key, member) {
      push_value(L, member);
      lua_setfield(L, -2, key);
    }
  } else if (json_is_array(value)) {
    lua_newtable(L);
    for (size_t i = 0; i < json_length(value); i++) {
      push_value(L, json_item(value, i));
      lua_rawseti(L, -2, (int)i + 1);
    }
  } else if (json_text(value)) {
    lua_pushstring(L, json_text(value));
  } else if (json_is_number(value)) {
    lua_pushnumber(L, json_object_get_double(value));
  } else if (json_is_boolean(value)) {
    lua_pushboolean(L, json_is_true(value));
  } else {
    lua_pushnil(L);
  }
}

static void push_null_keys(lua_State *L, Json *object) {
  const char *key = NULL;
  Json *member = NULL;
  lua_newtable(L);
  FOR_EACH_MEMBER(object, key, member) {
    if (!member) set_flag(L, key, true);
  }
}

static int read_json(Call *call) {
  call_rename(call, "load");
  const char *path = read_string(call, 1, "the path");
  Handle *holder = handle_push_private(call, release_json);
  Json *object = NULL;
  CHECK(call, blame_file(read_json_file(&object, path, LAST_DUPLICATE_HOLDS), path));
  holder->object.any = object;
  push_value(call->L, object);
  push_null_keys(call->L, object);
  handle_close(holder);
  return 2;
}

static Json *convert_number(double value) {
  if (!isfinite(value)) return NULL;
  if (fabs(value) < 0x1p63 && value == (double)(int64_t)value) return json_object_new_int64((int64_t)value);
  char text[32];
  format_text(text, sizeof text, "%.15g", value);
  return json_object_new_double_s(value, text);
}

// The string at `index` if JSON can hold it, or NULL.
static const char *utf8_at(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TSTRING) return NULL;
  return is_utf8(lua_tostring(L, index), lua_objlen(L, index)) ? lua_tostring(L, index) : NULL;
}

// The value on top of the stack, where a table without named keys is an array. NULL if JSON cannot hold it.
// It neither raises nor allocates in Lua.
static Json *convert(lua_State *L, int depth) {
  enum { MAX_DEPTH = 6 };  // the stack has room for these
  if (utf8_at(L, -1)) return json_object_new_string_len(lua_tostring(L, -1), (int)lua_objlen(L, -1));
  if (lua_type(L, -1) == LUA_TNUMBER) return convert_number(lua_tonumber(L, -1));
  if (!lua_istable(L, -1) || depth == MAX_DEPTH) return NULL;
  int table = lua_gettop(L);
  int64_t length = sequence_length(L, table);
  Json *result = length < 0 ? json_object_new_object() : json_object_new_array();
  bool built = result != NULL;
  for (int i = 1; i <= length && built; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, table, i);
    built = json_append(result, convert(L, depth + 1));
  }
  for (lua_pushnil(L); length < 0 && built && lua_next(L, table); lua_pop(L, 1))
    built = utf8_at(L, -2) && json_set(result, lua_tostring(L, -2), convert(L, depth + 1));
  lua_settop(L, table);
  if (built) return length < 0 ? json_sort_members(result) : result;
  json_release(result);
  return NULL;
}

// to_json(value): the text, or nil.
static int to_json(Call *call) {
  Handle *holder = handle_push_private(call, release_json);
  lua_pushvalue(call->L, 1);
  Json *value = holder->object.any = convert(call->L, 0);
  lua_pushstring(call->L, value ? json_print(value, false) : NULL);
  handle_close(holder);
  return 1;
}

const Function json_functions[] = {{"read_json", read_json, 1}, {"to_json", to_json, 1}, {0}};
