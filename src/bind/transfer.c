#include "bind/transfer.h"

#include <lauxlib.h>

#include "bind/c_modules.h"
#include "bind/sharing.h"
#include "tycho/lua.h"

// The tokenizer's module knows its own objects, so it makes the new handle.
static void share_tokenizer(lua_State *to, void *object) {
  require_c_module(to, "tycho.tokenizer");
  lua_getfield(to, LUA_REGISTRYINDEX, SHARE_TOKENIZER_KEY);
  lua_pushlightuserdata(to, object);
  lua_call(to, 1, 1);
}

static void share_userdata(lua_State *to, lua_State *from) {
  tycho_array *array = tycho_lua_to_array(from, -1);
  tycho_quantized *quantized = tycho_lua_to_quantized(from, -1);
  void *tokenizer = luaL_testudata(from, -1, TOKENIZER_KEY);
  if (array) {
    tycho_lua_push_array(to, array);
  } else if (quantized) {
    tycho_lua_push_quantized(to, quantized);
  } else if (tokenizer) {
    share_tokenizer(to, tokenizer);
  } else {
    luaL_error(to, "a freed or foreign object cannot go to another state");
  }
}

static void copy(lua_State *to, lua_State *from, int depth) {
  luaL_checkstack(to, LUA_MINSTACK, "copying a value");
  if (depth > TRANSFER_DEPTH) luaL_error(to, "tables this deep cannot go to another state");
  switch (lua_type(from, -1)) {
    case LUA_TNIL: lua_pushnil(to); break;
    case LUA_TBOOLEAN: lua_pushboolean(to, lua_toboolean(from, -1)); break;
    case LUA_TNUMBER: lua_pushnumber(to, lua_tonumber(from, -1)); break;
    case LUA_TSTRING: lua_pushlstring(to, lua_tostring(from, -1), lua_objlen(from, -1)); break;
    case LUA_TUSERDATA: share_userdata(to, from); break;
    case LUA_TTABLE:
      lua_newtable(to);
      for (lua_pushnil(from); lua_next(from, -2);) {
        copy(to, from, depth + 1);
        lua_pop(from, 1);
        copy(to, from, depth + 1);
        lua_insert(to, -2);
        lua_rawset(to, -3);
      }
      break;
    default: luaL_error(to, "a %s cannot go to another state", luaL_typename(from, -1));
  }
}

void transfer_value(lua_State *to, lua_State *from) {
  copy(to, from, 0);
}
