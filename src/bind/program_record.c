// Recording a program from a Lua function.
#include <stdlib.h>

#include "bind/array.h"
#include "bind/cdata.h"
#include "bind/dependencies.h"
#include "bind/module.h"
#include "bind/program.h"
#include "bind/reach.h"

// The arguments of `record_program`.
enum { FN = 1, ROOTS, PLACEHOLDERS, INPUTS };

// Fills the list with a handle for each input, and starts the recording.
static void begin(const Call *call) {
  lua_State *L = call->L;
  int count = call->given - PLACEHOLDERS, top = lua_gettop(L);
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  const tycho_array **inputs = lua_newuserdata(L, 2 * (size_t)count * sizeof(void *));
  tycho_array **placeholders = (tycho_array **)inputs + count;
  for (int i = 0; i < count; i++) {
    handle_push(call, (Kind)read_memory_handle(call, INPUTS + i, "an argument")->kind);
    lua_pushvalue(L, -1);
    lua_rawseti(L, PLACEHOLDERS, i + 1);
  }
  for (int i = 0; i < count; i++) {
    const Handle *input = lua_touserdata(L, INPUTS + i);
    handle_check_open(call, input, "an argument");
    inputs[i] = handle_memory(input);
  }
  call_must(call, tycho_program_begin(placeholders, inputs, (size_t)count));
  tycho_status status = TYCHO_OK;
  for (int i = 0; i < count; i++) {
    tycho_status own =
        handle_adopt(lua_touserdata(L, top + 2 + i), lua_touserdata(L, INPUTS + i), placeholders[i]);
    if (own) status = own;
  }
  if (status) (void)tycho_program_end(NULL, NULL, 0);
  call_must(call, status);
  lua_settop(L, top);
}

// Appends the array on top of the stack to the list, and pops it. Results are new arrays, so one that the
// function has not made is copied.
static void add_result(const Call *call, int results) {
  lua_State *L = call->L;
  int index = lua_gettop(L);
  if (tycho_array_placeholder(read_array(call, index, "a result")) != TYCHO_PLACEHOLDER_MADE) {
    Handle *copy = handle_push(call, (Kind)read_array_handle(call, index, "a result")->kind);
    const tycho_array *array = read_array(call, index, "a result");
    call_must(call, tycho_array_cast(stream_for(call, array), &copy->object.array, array,
                                     tycho_array_dtype(array)));
  }
  lua_rawseti(L, results, (int)lua_objlen(L, results) + 1);
  lua_settop(L, index - 1);
}

// Pushes the rows of the QuantizedArray on top of the stack.
static void push_rows(const Call *call) {
  Handle *rows = handle_push(call, KIND_DEVICE_ARRAY);
  const tycho_array *memory = handle_memory(read_open_handle(call, -2, "an array", KIND_QUANTIZED));
  call_must(call, tycho_array_slice(&rows->object.array, memory, 0, 0, INT64_MAX, 1));
}

// Pushes the list of the recording's placeholders that the function can still reach, or false if there is
// none.
static void push_kept(const Call *call, int reach, int results) {
  lua_State *L = call->L;
  lua_newtable(L);
  reach_push_arrays(call, reach);
  int arrays = lua_gettop(L), kept = arrays - 1, count = 0;
  for (int at = (int)lua_objlen(L, arrays); at > 0; at--, lua_settop(L, arrays)) {
    lua_rawgeti(L, arrays, at);
    const tycho_array *array = handle_memory(read_memory_handle(call, -1, "an array"));
    tycho_placeholder kind = array ? tycho_array_placeholder(array) : TYCHO_PLACEHOLDER_NONE;
    if (kind != TYCHO_PLACEHOLDER_INPUT && kind != TYCHO_PLACEHOLDER_MADE) continue;
    lua_pushvalue(L, -1);
    lua_rawseti(L, kept, ++count);
    if (!array_handle_at(call, -1)) push_rows(call);
    add_result(call, results);
  }
  lua_settop(L, kept - !count);
  if (!count) lua_pushboolean(L, false);
}

static void push_kinds(const Call *call, int results) {
  lua_State *L = call->L;
  size_t count = lua_objlen(L, results);
  char *kinds = lua_newuserdata(L, count);
  for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, results, (int)i + 1);
    kinds[i] = (char)(read_array_handle(call, -1, "a result")->kind == KIND_HOST_ARRAY);
  }
  lua_pushlstring(L, kinds, count);
  lua_replace(L, -2);
}

// All that may raise while the recording is open. It takes the Call and `fn`, and returns what `fn` could
// reach, the list of results, and the environment for the program's handle.
static int run_protected(lua_State *L) {
  enum { RETURNED = 2, REACH, RESULTS, FIELDS };
  Call call = *(const Call *)lua_touserdata(L, 1);
  lua_call(L, 0, 2);
  if (!lua_istable(L, RETURNED)) call_expected(&call, RETURNED, "the results", "a table");
  lua_newtable(L);
  for (int at = 1; (size_t)at <= lua_objlen(L, RETURNED); at++) {
    lua_rawgeti(L, RETURNED, at);
    add_result(&call, RESULTS);
  }
  lua_newtable(L);
  push_kept(&call, REACH, RESULTS);
  lua_rawseti(L, FIELDS, PROGRAM_KEPT);
  push_kinds(&call, RESULTS);
  lua_rawseti(L, FIELDS, PROGRAM_KINDS);
  return 3;
}

// The work of a finalizer that happened to run meanwhile would be recorded, and repeated at every call. The
// collector is running afterwards only if the function has itself asked for a collection.
static int call_without_finalizers(const Call *call, bool *has_collected) {
  lua_State *L = call->L;
  bool was_running = lua_gc(L, LUA_GCISRUNNING, 0);
  lua_gc(L, LUA_GCSTOP, 0);
  call->state->open_recordings++;
  int status = lua_pcall(L, 2, 3, 0);
  call->state->open_recordings--;
  *has_collected = lua_gc(L, LUA_GCISRUNNING, 0);
  if (was_running) lua_gc(L, LUA_GCRESTART, 0);
  return status;
}

static tycho_program *end(const Call *call, int list) {
  size_t count = lua_objlen(call->L, list);
  const tycho_array **results = calloc(count + 1, sizeof(void *));
  if (!results) {
    (void)tycho_program_end(NULL, NULL, 0);
    call_raise(call, TYCHO_ERROR_MEMORY, "cannot allocate host memory for the results");
  }
  for (size_t i = 0; i < count; i++, lua_pop(call->L, 1)) {
    lua_rawgeti(call->L, list, (int)i + 1);
    results[i] = ((const Handle *)lua_touserdata(call->L, -1))->object.array;
  }
  tycho_program *program = NULL;
  tycho_status status = tycho_program_end(&program, results, count);
  free(results);
  call_must(call, status);
  return program;
}

// record_program(fn, roots, placeholders, inputs...): a program, or nil and what `fn` raised. The list gets a
// placeholder for each input. `fn` returns a list of arrays, and what `search_reach` has found. Lua cannot
// yield out of a call from C, so the recording ends here whatever happens.
static int record(Call *call) {
  lua_State *L = call->L;
  call_rename(call, "compile");
  if (!lua_istable(L, PLACEHOLDERS)) call_expected(call, PLACEHOLDERS, "the placeholders", "a table");
  if (!lua_istable(L, ROOTS)) call_expected(call, ROOTS, "the roots", "a table");
  Guards guards = guards_push(L);
  bool is_pure = guard_dependencies(call, &guards, ROOTS);
  uint64_t drawn_seeds = call->state->drawn_seeds;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  Handle *handle = program_handle_push(call);
  int program = lua_gettop(L), reach = program + 2, results = reach + 1, fields = results + 1;
  lua_pushnil(L);
  lua_pushcfunction(L, run_protected);
  lua_pushlightuserdata(L, call);
  lua_pushvalue(L, FN);
  begin(call);
  bool has_collected = false;
  if (call_without_finalizers(call, &has_collected)) {
    (void)tycho_program_end(NULL, NULL, 0);
    return 2;
  }
  handle->object.any = end(call, results);
  if (is_pure && !has_collected && call->state->drawn_seeds == drawn_seeds) {
    reach_guard_constants(call, &guards, reach, handle->object.any);
    lua_pushvalue(L, guards.list);
    lua_rawseti(L, fields, PROGRAM_GUARDS);
  }
  lua_setfenv(L, program);
  lua_settop(L, program);
  return 1;
}

// search_reach(roots), whose keys are where it starts.
static int search(Call *call) {
  if (!lua_istable(call->L, 1)) call_expected(call, 1, "the roots", "a table");
  reach_search(call, 1);
  return 1;
}

// is_reached(reach, value)
static int is_reached(Call *call) {
  lua_pushboolean(call->L, reach_includes(call, 1, 2));
  return 1;
}

// is_array(value), quantised or not, and freed or not.
static int is_array(Call *call) {
  lua_pushboolean(call->L, memory_handle_at(call, 1) != NULL);
  return 1;
}

// is_scalar(value): whether it is a number, a boolean or a 64-bit FFI integer.
static int is_scalar(Call *call) {
  tycho_scalar unused;
  lua_pushboolean(call->L, to_scalar(call, 1, &unused));
  return 1;
}

const Function recording_functions[] = {
    {"record_program", record, VARIADIC}, {"search_reach", search, 1},
    {"is_reached", is_reached, 2},        {"is_array", is_array, 1},
    {"is_scalar", is_scalar, 1},          {0},
};
