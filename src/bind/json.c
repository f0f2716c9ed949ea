// JSON for Tycho's own Lua files: a checkpoint's settings in, a trace out.
#include "files/json.h"
#include "bind/arguments.h"
#include "bind/handle.h"
#include "bind/module.h"
#include "files/text.h"

static void release_json(void *value) {
  json_decref(value);
}

// The recursion is as deep as the nesting, which jansson keeps within 2048 levels.
static void push_value(lua_State *L, json_t *value) {
  luaL_checkstack(L, 2, "JSON is nested too deeply");
  if (json_is_object(value)) {
    lua_newtable(L);
    for (void *entry = json_object_iter(value); entry; entry = json_object_iter_next(value, entry)) {
      push_value(L, json_object_iter_value(entry));
      lua_setfield(L, -2, json_object_iter_key(entry));
    }
  } else if (json_is_array(value)) {
    lua_newtable(L);
    for (size_t i = 0; i < json_array_size(value); i++) {
      push_value(L, json_array_get(value, i));
      lua_rawseti(L, -2, (int)i + 1);
    }
  } else if (json_is_string(value)) {
    lua_pushstring(L, json_string_value(value));
  } else if (json_is_number(value)) {
    lua_pushnumber(L, json_number_value(value));
  } else if (json_is_boolean(value)) {
    lua_pushboolean(L, json_is_true(value));
  } else {
    lua_pushnil(L);
  }
}

static int read_json(Call *call) {
  call_rename(call, "load");
  const char *path = read_string(call, 1, "the path");
  Handle *holder = handle_push_private(call, release_json);
  json_t *object = NULL;
  CHECK(call, blame_file(read_json_file(&object, path, JSON_DECODE_INT_AS_REAL), path));
  holder->object.any = object;
  push_value(call->L, object);
  handle_close(holder);
  return 1;
}

// The value on top of the stack, where a table without named keys is an array. NULL if JSON cannot hold it.
// It neither raises nor allocates in Lua.
static json_t *convert(lua_State *L, int depth) {
  enum { MAX_DEPTH = 6 };  // the stack has room for these
  if (lua_type(L, -1) == LUA_TSTRING) return json_stringn(lua_tostring(L, -1), lua_objlen(L, -1));
  if (lua_type(L, -1) == LUA_TNUMBER) {
    double value = lua_tonumber(L, -1);
    return value == (double)lua_tointeger(L, -1) ? json_integer(lua_tointeger(L, -1)) : json_real(value);
  }
  if (!lua_istable(L, -1) || depth == MAX_DEPTH) return NULL;
  int table = lua_gettop(L);
  int64_t length = sequence_length(L, table);
  json_t *result = length < 0 ? json_object() : json_array();
  bool failed = !result;
  for (int i = 1; i <= length && !failed; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, table, i);
    failed = json_array_append_new(result, convert(L, depth + 1));
  }
  for (lua_pushnil(L); length < 0 && !failed && lua_next(L, table); lua_pop(L, 1)) {
    failed = lua_type(L, -2) != LUA_TSTRING ||
             json_object_set_new(result, lua_tostring(L, -2), convert(L, depth + 1));
  }
  lua_settop(L, table);
  if (failed) json_decref(result);
  return failed ? NULL : result;
}

// to_json(value): the text, or nil.
static int to_json(Call *call) {
  Handle *holder = handle_push_buffer(call);
  lua_pushvalue(call->L, 1);
  json_t *value = convert(call->L, 0);
  holder->object.any =
      json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
  json_decref(value);
  lua_pushstring(call->L, holder->object.any);
  handle_close(holder);
  return 1;
}

const Function json_functions[] = {{"read_json", read_json, 1}, {"to_json", to_json, 1}, {0}};
