// JSON for Tycho's Lua files: what `tycho.json` reads, and a trace out.
#include "files/json.h"

#include <math.h>
#include <stdlib.h>

#include "base/printing.h"
#include "bind/arguments.h"
#include "bind/handle.h"
#include "bind/module.h"
#include "bind/results.h"
#include "files/text.h"

static void release_json(void *value) {
  json_release(value);
}

// What a Lua table cannot hold is noted in two weak tables of json/layouts.lua, at these stack indices.
enum { KEYS = 2, SPELLINGS = 3 };

static void push_value(lua_State *L, Json *value, bool notes_layout);

// Pops a value into the weak table at `notes`, for the table at `table`.
static void note(lua_State *L, int notes, int table) {
  lua_pushvalue(L, table);
  lua_insert(L, -2);
  lua_rawset(L, notes);
}

// Notes a member that is null, or a float such as 1.0. Its key is on top of the stack, and stays.
static void note_spelling(lua_State *L, int table, const Json *member) {
  double number = json_object_get_double(member);
  if (member && (!json_is_number(member) || json_is_integer(member) || number != floor(number))) return;
  lua_pushvalue(L, table);
  lua_rawget(L, SPELLINGS);
  if (!lua_istable(L, -1)) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, -1);
    note(L, SPELLINGS, table);
  }
  lua_pushvalue(L, -2);
  lua_pushstring(L, member ? "float" : "null");
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

static void push_object(lua_State *L, Json *object, bool notes_layout) {
  lua_createtable(L, 0, (int)json_member_count(object));
  int table = lua_gettop(L), count = 0;
  lua_createtable(L, (int)json_member_count(object), 0);
  const char *key = NULL;
  Json *member = NULL;
  FOR_EACH_MEMBER(object, key, member) {
    lua_pushstring(L, key);
    if (notes_layout) note_spelling(L, table, member);
    lua_rawseti(L, table + 1, ++count);
    if (!member) continue;
    push_value(L, member, notes_layout);
    lua_setfield(L, table, key);
  }
  if (notes_layout) note(L, KEYS, table);
  lua_settop(L, table);
}

static void push_list(lua_State *L, Json *list, bool notes_layout) {
  lua_createtable(L, (int)json_length(list), 0);
  int table = lua_gettop(L);
  for (size_t i = 0; i < json_length(list); i++) {
    Json *item = json_item(list, i);
    lua_pushnumber(L, (double)i + 1);
    if (notes_layout && item) note_spelling(L, table, item);
    push_value(L, item, notes_layout);
    lua_rawset(L, table);
  }
  lua_pushboolean(L, false);
  if (notes_layout) note(L, KEYS, table);
  lua_settop(L, table);
}

// The recursion is as deep as the nesting, which the reader keeps within 2048 levels.
static void push_value(lua_State *L, Json *value, bool notes_layout) {
  luaL_checkstack(L, 8, "JSON is nested too deeply");
  if (json_is_object(value)) {
    push_object(L, value, notes_layout);
  } else if (json_is_array(value)) {
    push_list(L, value, notes_layout);
  } else if (json_text(value)) {
    lua_pushstring(L, json_text(value));
  } else if (json_is_number(value)) {
    lua_pushnumber(L, json_object_get_double(value));
  } else if (json_is_boolean(value)) {
    lua_pushboolean(L, json_is_true(value));
  } else {
    lua_pushlightuserdata(L, NULL);
  }
}

static int return_value(lua_State *L, Handle *holder, Json *value) {
  holder->object.any = value;
  push_value(L, value, lua_istable(L, KEYS) && lua_istable(L, SPELLINGS));
  handle_close(holder);
  return 1;
}

static tycho_status read_value_file(Json **value, const char *path) {
  char *text = NULL;
  size_t size = 0;
  TRY(read_json_text(&text, &size, path));
  tycho_status status = parse_json_value(value, text, size, "it");
  free(text);
  return status;
}

// read_json(path, [keys], [spellings], [any_value])
static int read_json(Call *call) {
  call_rename(call, "load");
  const char *path = read_string(call, 1, "the path");
  bool any_value = read_flag(call, 4, "any_value");
  Handle *holder = handle_push_private(call, release_json);
  Json *value = NULL;
  CHECK(call, blame_file(any_value ? read_value_file(&value, path)
                                   : read_json_file(&value, path, LAST_DUPLICATE_HOLDS),
                         path));
  return return_value(call->L, holder, value);
}

// parse_json(text, [keys], [spellings])
static int parse_json(Call *call) {
  call_rename(call, "decode");
  if (lua_type(call->L, 1) != LUA_TSTRING) call_expected(call, 1, "the text", "a string");
  Handle *holder = handle_push_private(call, release_json);
  Json *value = NULL;
  CHECK(call, parse_json_value(&value, lua_tostring(call->L, 1), lua_objlen(call->L, 1), "the text"));
  return return_value(call->L, holder, value);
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

const Function json_functions[] = {
    {"read_json", read_json, 4}, {"parse_json", parse_json, 3}, {"to_json", to_json, 1}, {0}};
