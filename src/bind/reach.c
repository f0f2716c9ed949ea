// A breadth-first search among Lua's values, and the guards that follow from it.
//
// A *way* to a value is a holder and a key: a table and its key, or a function and the number of its upvalue.
// The key is nil where the way cannot change. Lists of ways are flat.
#include "bind/reach.h"

#include "bind/array.h"
#include "bind/compile.h"

enum { MOST_VALUES = 1 << 16 };

// The fields of the handle's environment. The first maps each table, function and userdata to its ways.
enum { FIELD_WAYS = 1, FIELD_ARRAYS };

// A Lua list, whose entries may be nil.
typedef struct Stack {
  int index, count;
} Stack;

typedef struct Search {
  const Call *call;
  int ways, budget;
  Stack queue, arrays;
} Search;

static Stack stack_new(lua_State *L) {
  lua_newtable(L);
  return (Stack){lua_gettop(L), 0};
}

static void stack_add(lua_State *L, Stack *stack, int index) {
  lua_pushvalue(L, index);
  lua_rawseti(L, stack->index, ++stack->count);
}

// Pushes the ways to a value, with their length as entry 0. Returns false, and an empty list, if it is new.
static bool push_ways(lua_State *L, int ways, int value) {
  lua_pushvalue(L, value);
  lua_rawget(L, ways);
  if (!lua_isnil(L, -1)) return true;
  lua_pop(L, 1);
  lua_createtable(L, 2, 0);
  lua_pushvalue(L, value);
  lua_pushvalue(L, -2);
  lua_rawset(L, ways);
  return false;
}

static Stack ways_on_top(lua_State *L) {
  lua_rawgeti(L, -1, 0);
  Stack ways = {lua_gettop(L) - 1, (int)lua_tointeger(L, -1)};
  lua_pop(L, 1);
  return ways;
}

// Pops a value. Its key is below it, and `holder` is 0 for a root.
static void add_value(Search *search, int holder) {
  lua_State *L = search->call->L;
  int value = lua_gettop(L), type = lua_type(L, value);
  search->budget--;
  if (type == LUA_TTABLE || type == LUA_TUSERDATA || (type == LUA_TFUNCTION && !lua_iscfunction(L, value))) {
    if (!push_ways(L, search->ways, value))
      stack_add(L, memory_handle_at(search->call, value) ? &search->arrays : &search->queue, value);
    Stack ways = ways_on_top(L);
    if (holder) {
      stack_add(L, &ways, holder);
      stack_add(L, &ways, value - 1);
      lua_pushinteger(L, ways.count);
      lua_rawseti(L, ways.index, 0);
    }
  }
  lua_settop(L, value - 1);
}

static void add_contents(Search *search, int holder) {
  lua_State *L = search->call->L;
  lua_pushnil(L);
  if (lua_istable(L, holder)) {
    while (search->budget > 0 && lua_next(L, holder)) add_value(search, holder);
    lua_pushnil(L);
    if (lua_getmetatable(L, holder)) add_value(search, holder);
  } else if (lua_isfunction(L, holder)) {
    lua_getfenv(L, holder);
    add_value(search, holder);
    for (int number = 1; lua_pushinteger(L, number), lua_getupvalue(L, holder, number); number++) {
      add_value(search, holder);
      lua_pop(L, 1);
    }
  } else if (push_compiled_source(search->call, holder)) {
    add_value(search, holder);
  }
}

// Through the loaded modules, any function would reach nearly everything.
static void skip_modules(const Search *search) {
  lua_State *L = search->call->L;
  int top = lua_gettop(L);
  lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
  lua_rawgeti(L, LUA_REGISTRYINDEX, search->call->state->core);
  lua_pushliteral(L, "tycho");
  if (lua_istable(L, top + 1)) lua_rawget(L, top + 1);
  for (int index = top + 1; index <= top + 3; index++) {
    if (lua_istable(L, index)) push_ways(L, search->ways, index);
  }
  lua_settop(L, top);
}

static void release_nothing(void *object) {}

void reach_search(const Call *call, int roots) {
  lua_State *L = call->L;
  handle_push_private(call, release_nothing);
  int handle = lua_gettop(L);
  Stack fields = stack_new(L);
  Search search = {call, stack_new(L).index, .budget = MOST_VALUES};
  search.arrays = stack_new(L);
  search.queue = stack_new(L);
  skip_modules(&search);
  for (lua_pushnil(L); lua_next(L, roots);) {
    lua_pop(L, 1);
    lua_pushvalue(L, -1);
    add_value(&search, 0);
  }
  for (int at = 1; at <= search.queue.count && search.budget > 0; at++) {
    lua_rawgeti(L, search.queue.index, at);
    add_contents(&search, lua_gettop(L));
    lua_settop(L, search.queue.index);
  }
  stack_add(L, &fields, search.ways);
  stack_add(L, &fields, search.arrays.index);
  lua_settop(L, fields.index);
  lua_setfenv(L, handle);
}

static void push_field(const Call *call, int reach, int field) {
  const Handle *handle = handle_at(call, reach);
  if (!handle || handle->kind != KIND_PRIVATE || handle->release != release_nothing)
    call_expected(call, reach, "the search", "what `search_reach` gives");
  lua_getfenv(call->L, reach);
  lua_rawgeti(call->L, -1, field);
  lua_remove(call->L, -2);
}

void reach_push_arrays(const Call *call, int reach) {
  push_field(call, reach, FIELD_ARRAYS);
}

bool reach_includes(const Call *call, int reach, int index) {
  push_field(call, reach, FIELD_WAYS);
  lua_pushvalue(call->L, index);
  lua_rawget(call->L, -2);
  bool found = !lua_isnil(call->L, -1);
  lua_pop(call->L, 2);
  return found;
}

// Guards the ways to the value on top of the stack, and takes them out of the map, so that each counts once.
static void guard_ways(lua_State *L, int map, Guards *guards, Stack *pending) {
  int value = lua_gettop(L);
  push_ways(L, map, value);
  Stack ways = ways_on_top(L);
  lua_pushinteger(L, 0);
  lua_rawseti(L, ways.index, 0);
  for (int at = 1; at < ways.count; at += 2) {
    lua_rawgeti(L, ways.index, at);
    stack_add(L, pending, -1);
    lua_rawgeti(L, ways.index, at + 1);
    if (!lua_isnil(L, -1)) guard_variable(L, guards, ways.index + 1, ways.index + 2, value);
    lua_settop(L, ways.index);
  }
}

void reach_guard_constants(const Call *call, Guards *guards, int reach, const tycho_program *program) {
  lua_State *L = call->L;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  Stack pending = stack_new(L);
  push_field(call, reach, FIELD_WAYS);
  push_field(call, reach, FIELD_ARRAYS);
  int arrays = lua_gettop(L), map = arrays - 1;
  for (int at = (int)lua_objlen(L, arrays); at > 0; at--, lua_settop(L, arrays)) {
    lua_rawgeti(L, arrays, at);
    const tycho_array *array = handle_memory(read_memory_handle(call, arrays + 1, "an array"));
    if (!array || !tycho_program_uses(program, array)) continue;
    stack_add(L, &pending, -1);
    guard_array(call, guards, arrays + 1);
  }
  for (; pending.count; lua_settop(L, arrays)) {
    lua_rawgeti(L, pending.index, pending.count--);
    guard_ways(L, map, guards, &pending);
  }
  lua_settop(L, pending.index - 1);
}
