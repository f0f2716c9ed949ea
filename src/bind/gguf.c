// A private handle owns the header while its values are pushed.
#include "bind/gguf.h"

#include <stdlib.h>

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

static bool is_in_set(lua_State *L, int set, const char *key) {
  lua_pushstring(L, key);
  lua_rawget(L, set);
  bool found = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return found;
}

void push_gguf_metadata(const Call *call, const char *path, int skipped) {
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
    if (skipped && is_in_set(L, skipped, key)) continue;
    push_value(L, gguf_find(header, key));
    lua_setfield(L, -2, key);
  }
  handle_close(holder);
  lua_remove(L, -2);
}

// gguf_metadata(path, skipped), for a model, which has no use for the largest lists.
static int gguf_metadata(Call *call) {
  call_rename(call, "load");
  const char *path = read_string(call, 1, "the path");
  if (!lua_istable(call->L, 2)) call_expected(call, 2, "the skipped keys", "a table");
  push_gguf_metadata(call, path, 2);
  return 1;
}

// is_gguf(path)
static int is_gguf_path(Call *call) {
  lua_pushboolean(call->L, is_gguf_file(read_string(call, 1, "the path")));
  return 1;
}

const Function gguf_functions[] = {{"gguf_metadata", gguf_metadata, 2}, {"is_gguf", is_gguf_path, 1}, {0}};
