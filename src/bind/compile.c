// CompiledFunction. A call that has a recording stays in C and makes no garbage; any other goes to
// lua/tycho/compile.
#include "bind/compile.h"

#include <string.h>

#include "bind/array.h"
#include "bind/fusion_info.h"
#include "bind/module.h"
#include "bind/program.h"

// The fields of a recording. Without a function that builds the results, they are the program's.
enum { RECORDING_PROGRAM = 1, RECORDING_KEY, RECORDING_BUILD };

// The recording is on top of the stack, and this may push more.
static bool serves(const Call *call, int index, const CallKey *key) {
  lua_State *L = call->L;
  if (!lua_istable(L, index)) return false;
  lua_rawgeti(L, index, RECORDING_KEY);
  size_t size = 0;
  const char *bytes = lua_type(L, -1) == LUA_TSTRING ? lua_tolstring(L, -1, &size) : "";
  if (size != key->size || memcmp(bytes, key->bytes, size) != 0) return false;
  lua_rawgeti(L, index, RECORDING_PROGRAM);
  const Handle *handle = program_handle_at(call, -1);
  return handle && tycho_program_accepts(handle->object.any, key->arrays, key->array_count) &&
         program_is_current(call, lua_gettop(L));
}

// The recording at that place is on top of the stack.
static void move_to_front(lua_State *L, int list, int place) {
  for (; place > 1; place--) {
    lua_rawgeti(L, list, place - 1);
    lua_rawseti(L, list, place);
  }
  lua_pushvalue(L, -1);
  lua_rawseti(L, list, 1);
}

static bool push_recording(const Call *call, int fields, const CallKey *key) {
  lua_State *L = call->L;
  lua_rawgeti(L, fields, COMPILED_RECORDINGS);
  int list = lua_gettop(L);
  for (int place = 1; lua_istable(L, list); place++) {
    lua_rawgeti(L, list, place);
    if (lua_isnil(L, -1)) break;
    bool found = serves(call, list + 1, key);
    lua_settop(L, list + found);
    if (found && place > 1) move_to_front(L, list, place);
    if (found) return true;
  }
  return false;
}

// record(fields, key, ...) gives the results.
__attribute__((cold, noinline)) static int record(const Call *call, int fields, const CallKey *key) {
  lua_State *L = call->L;
  if (call->given - 1 > MAX_ARRAY_ARGUMENTS || !lua_checkstack(L, call->given + LUA_MINSTACK)) {
    call_raise(call, TYCHO_ERROR_UNSUPPORTED, "expected at most %d arguments, got %d; put them in a table",
               MAX_ARRAY_ARGUMENTS, call->given - 1);
  }
  int top = lua_gettop(L);
  lua_rawgeti(L, fields, COMPILED_RECORD);
  lua_pushvalue(L, fields);
  lua_pushlstring(L, key->bytes, key->size);
  for (int index = 2; index <= call->given; index++) lua_pushvalue(L, index);
  lua_call(L, call->given + 1, LUA_MULTRET);
  return lua_gettop(L) - top;
}

__attribute__((hot)) static int call_compiled(Call *call) {
  lua_State *L = call->L;
  call_rename(call, "compile");
  read_open_handle(call, 1, "the function", KIND_COMPILED);
  CallKey key;
  call_key_read(&key, call);
  lua_getfenv(L, 1);
  int fields = lua_gettop(L);
  if (!push_recording(call, fields, &key)) return record(call, fields, &key);
  int recording = lua_gettop(L);
  lua_rawgeti(L, recording, RECORDING_PROGRAM);
  int count = program_run(call, recording + 1, &key);
  int below = lua_gettop(L) - count;
  lua_rawgeti(L, recording, RECORDING_BUILD);
  if (!lua_isfunction(L, -1)) {
    lua_pop(L, 1);
    return count;
  }
  lua_insert(L, below + 1);
  lua_call(L, count, LUA_MULTRET);
  return lua_gettop(L) - below;
}

// compiled_function(fields)
static int create(Call *call) {
  if (!lua_istable(call->L, 1)) call_expected(call, 1, "the fields", "a table");
  Handle *handle = handle_push(call, KIND_COMPILED);
  lua_pushvalue(call->L, 1);
  lua_setfenv(call->L, -2);
  handle->object.any = handle;
  return 1;
}

const Function compile_functions[] = {{"compiled_function", create, 1}, {0}};

static int info(Call *call) {
  lua_State *L = call->L;
  read_open_handle(call, 1, "the function", KIND_COMPILED);
  lua_getfenv(L, 1);
  for (int field = COMPILED_STEPS; field <= COMPILED_LISTING; field++) lua_rawgeti(L, 2, field);
  push_fusion_info(L, (size_t)lua_tointeger(L, -3), (size_t)lua_tointeger(L, -2));
  return 1;
}

// When it is collected instead, so are its programs.
static int free_compiled(Call *call) {
  lua_State *L = call->L;
  Handle *handle = read_handle(call, 1, "the function", KIND_COMPILED);
  lua_getfenv(L, 1);
  lua_rawgeti(L, 2, COMPILED_RECORDINGS);
  for (int place = lua_istable(L, 3) ? (int)lua_objlen(L, 3) : 0; place > 0; place--) {
    lua_rawgeti(L, 3, place);
    if (lua_istable(L, 4)) lua_rawgeti(L, 4, RECORDING_PROGRAM);
    Handle *program = program_handle_at(call, -1);
    if (program) handle_close(program);
    lua_settop(L, 3);
  }
  for (int field = COMPILED_RECORDINGS; field <= COMPILED_FN; field++) {
    lua_pushboolean(L, false);
    lua_rawseti(L, 2, field);
  }
  handle_free(call, handle, 1);
  return 0;
}

static int to_string(Call *call) {
  bool is_open = read_handle(call, 1, "the function", KIND_COMPILED)->object.any;
  lua_pushstring(call->L, is_open ? "CompiledFunction" : "CompiledFunction(freed)");
  return 1;
}

static void close_nothing(Handle *handle) {}

static const Function METHODS[] = {{"info", info, 1}, {"free", free_compiled, 1}, {0}};
static const Function *const METHOD_LISTS[] = {METHODS, NULL};
static const Function METAMETHODS[] = {
    {"__call", call_compiled, VARIADIC}, {"__tostring", to_string, 1}, {0}};

const Type compiled_type = {"CompiledFunction", close_nothing, METHOD_LISTS, NULL, METAMETHODS};
