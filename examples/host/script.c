// A script that returns `update(buffer, frame)`, and that is loaded again when its file changes. If
// `update` returns false, the program ends.
#define _POSIX_C_SOURCE 200809L
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tycho/lua.h>

#include "host.h"

Script script_open(const char *path) {
  lua_State *L = luaL_newstate();
  if (!L) must(tycho_error_set(TYCHO_ERROR_MEMORY, "cannot make a Lua state"));
  luaL_openlibs(L);
  must(tycho_lua_open(L, NULL));
  lua_pop(L, 1);
  return (Script){.L = L, .path = path, .update = LUA_NOREF};
}

// Compares the text, because a file's time misses a second save within one tick of its clock. An editor can
// leave the file missing or empty for a moment, which counts as no change.
static bool has_changed(Script *script) {
  FILE *file = fopen(script->path, "r");
  if (!file) return false;
  char *text = NULL;
  size_t capacity = 0;
  bool changed =
      getdelim(&text, &capacity, '\0', file) > 0 && !(script->text && strcmp(text, script->text) == 0);
  fclose(file);
  free(changed ? script->text : text);
  if (changed) script->text = text;
  return changed;
}

static bool succeeded(lua_State *L, int error) {
  if (error) fprintf(stderr, "host: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "the script failed");
  return !error;
}

// Pushes the result of `stream:use(fn, buffer, frame)` for the function on top of the stack, so the script's
// work goes to our stream and device. The handles are new each time, so a script that frees them harms
// nothing.
static bool call(lua_State *L, const Buffer *buffer, long frame) {
  int fn = lua_gettop(L);
  tycho_lua_push_stream(L, buffer->stream);
  lua_getfield(L, -1, "use");
  lua_insert(L, -2);
  lua_pushvalue(L, fn);
  tycho_lua_push_array(L, buffer->array);
  lua_pushinteger(L, frame);
  return succeeded(L, lua_pcall(L, 4, 1, 0));
}

// The new text takes over only if it compiles, runs, and gets through this frame.
static bool try_new_text(Script *script, const Buffer *buffer, long frame) {
  lua_State *L = script->L;
  const char *name = lua_pushfstring(L, "@%s", script->path);
  if (!succeeded(L, luaL_loadbuffer(L, script->text, strlen(script->text), name))) return false;
  if (!call(L, buffer, frame)) return false;  // the file, which returns `update`
  if (!call(L, buffer, frame)) return false;  // `update`
  lua_pop(L, 1);
  luaL_unref(L, LUA_REGISTRYINDEX, script->update);
  script->update = luaL_ref(L, LUA_REGISTRYINDEX);
  return true;
}

bool script_run_frame(Script *script, const Buffer *buffer, long frame) {
  lua_settop(script->L, 0);
  if (has_changed(script) && try_new_text(script, buffer, frame)) return true;
  if (!script->text) fprintf(stderr, "host: %s is missing or empty\n", script->path);
  if (script->update == LUA_NOREF) return false;
  lua_rawgeti(script->L, LUA_REGISTRYINDEX, script->update);
  script->has_ended =
      call(script->L, buffer, frame) && lua_isboolean(script->L, -1) && !lua_toboolean(script->L, -1);
  return true;
}

void script_close(const Script *script) {
  lua_close(script->L);
  free(script->text);
}
