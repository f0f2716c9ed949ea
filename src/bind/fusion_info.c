// A table of two counts that prints its kernels.
#include "bind/fusion_info.h"

#include "bind/results.h"

static int get_text(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  return 1;
}

void push_fusion_info(lua_State *L, size_t steps, size_t kernels) {
  int listing = lua_gettop(L);
  lua_newtable(L);
  set_number(L, "steps", (double)steps);
  set_number(L, "kernels", (double)kernels);
  lua_newtable(L);
  size_t length = 0;
  const char *lines = lua_tolstring(L, listing, &length);
  lua_pushfstring(L, "%f step%s in %f kernel%s%s", (double)steps, steps == 1 ? "" : "s", (double)kernels,
                  kernels == 1 ? "" : "s", length ? "\n" : "");
  lua_pushlstring(L, length ? lines : "", length ? length - 1 : 0);
  lua_concat(L, 2);
  lua_pushcclosure(L, get_text, 1);
  lua_setfield(L, -2, "__tostring");
  lua_setmetatable(L, -2);
  lua_replace(L, listing);
}
