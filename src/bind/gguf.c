// A private handle owns the header while its values are pushed.
#include "bind/gguf.h"

#include <stdlib.h>
#include <string.h>

#include "bind/arguments.h"
#include "bind/handle.h"
#include "bind/module.h"
#include "files/gguf_header.h"
#include "files/text.h"

static void release_header(void *header) {
  if (header) gguf_header_free(header);
  free(header);
}

// The recursion is as deep as the nesting, which the reader bounds.
static void push_value(lua_State *L, GgufValue value) {
  if (value.kind == GGUF_STRING) {
    lua_pushlstring(L, value.bytes, value.length);
  } else if (value.kind == GGUF_BOOL) {
    lua_pushboolean(L, value.number != 0);
  } else if (value.kind != GGUF_LIST) {
    lua_pushnumber(L, value.number);
  } else {
    luaL_checkstack(L, 2, "a list is nested too deeply");
    lua_createtable(L, (int)value.length, 0);
    for (int i = 1; value.length; i++) {
      push_value(L, gguf_next(&value));
      lua_rawseti(L, -2, i);
    }
  }
}

// Those of a list's strings that start with that text, at their positions.
static void push_matches(lua_State *L, GgufValue list, const char *start) {
  size_t length = strlen(start);
  lua_newtable(L);
  for (int i = 1; list.kind == GGUF_LIST && list.length; i++) {
    GgufValue item = gguf_next(&list);
    if (item.kind != GGUF_STRING || item.length < length || memcmp(item.bytes, start, length) != 0) continue;
    push_value(L, item);
    lua_rawseti(L, -2, i);
  }
}

static void push_filtered(lua_State *L, GgufValue value, const char *key, int filters) {
  lua_pushstring(L, key);
  lua_rawget(L, filters);
  if (lua_isnil(L, -1)) {
    push_value(L, value);
  } else if (lua_type(L, -1) == LUA_TSTRING) {
    push_matches(L, value, lua_tostring(L, -1));
  } else {
    lua_pushnil(L);
  }
  lua_remove(L, -2);
}

void push_gguf_metadata(const Call *call, const char *path, int filters) {
  lua_State *L = call->L;
  Handle *holder = handle_push_private(call, release_header);
  GgufHeader *header = holder->object.any = calloc(1, sizeof *header);
  if (!header) call_raise(call, TYCHO_ERROR_MEMORY, NO_HOST_MEMORY);
  tycho_status status = gguf_header_read_file(header, path);
  if (status) call_raise(call, status, "%s", tycho_error_message());
  lua_newtable(L);
  const char *key = NULL;
  Json *position = NULL;
  FOR_EACH_MEMBER(header->keys, key, position) {
    if (filters) {
      push_filtered(L, gguf_find(header, key), key, filters);
    } else {
      push_value(L, gguf_find(header, key));
    }
    lua_setfield(L, -2, key);
  }
  handle_close(holder);
  lua_remove(L, -2);
}

// gguf_metadata(path, filters), for a model, which needs little of the largest lists.
static int gguf_metadata(Call *call) {
  call_rename(call, "load");
  const char *path = read_string(call, 1, "the path");
  if (!lua_istable(call->L, 2)) call_expected(call, 2, "the filters", "a table");
  push_gguf_metadata(call, path, 2);
  return 1;
}

// is_gguf(path)
static int is_gguf_path(Call *call) {
  lua_pushboolean(call->L, is_gguf_file(read_string(call, 1, "the path")));
  return 1;
}

const Function gguf_functions[] = {{"gguf_metadata", gguf_metadata, 2}, {"is_gguf", is_gguf_path, 1}, {0}};
