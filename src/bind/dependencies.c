// A breadth-first search that follows only what the code can name. Otherwise a function that reads
// `state.weight` would be recorded again whenever `state.step` changes.
//
// The names are the strings in the code and in the variables that it reads. A field counts if its key is one
// of them, or is no string. All fields of a table count if the code names none of them, and all fields of
// every table if it iterates with `pairs` or may build keys. Each function that is found brings more names,
// so the search is repeated until it learns none.
#include "bind/dependencies.h"

#include <string.h>

#include "bind/array.h"
#include "bind/bytecode.h"
#include "bind/cdata.h"
#include "bind/compile.h"

// After so many rounds all fields count, or strings that name each other would take a round each.
enum { MOST_ENTRIES = 1 << 16, MOST_PRECISE_ROUNDS = 16 };

typedef enum Role {
  ROLE_NONE,
  ROLE_CONSTANT,     // a module or a function that is not searched
  ROLE_LIBRARY,      // only its named fields count
  ROLE_ENVIRONMENT,  // the same, and the globals that it lacks
  ROLE_ITERATOR,
  ROLE_REQUIRE,
  ROLE_IMPURE,
} Role;

static const struct {
  const char *module, *field;
  Role role;
} KNOWN[] = {
    {"tycho", NULL, ROLE_CONSTANT},
    {"tycho.core", NULL, ROLE_CONSTANT},
    {"tycho.checks", NULL, ROLE_CONSTANT},
    {"tycho.scopes", NULL, ROLE_CONSTANT},
    {"package", NULL, ROLE_CONSTANT},
    {"string", NULL, ROLE_CONSTANT},
    {"table", NULL, ROLE_CONSTANT},
    {"math", NULL, ROLE_LIBRARY},
    {"os", NULL, ROLE_LIBRARY},
    {"_G", NULL, ROLE_ENVIRONMENT},
    {"_G", "pairs", ROLE_ITERATOR},
    {"_G", "next", ROLE_ITERATOR},
    {"math", "random", ROLE_IMPURE},
    {"os", "clock", ROLE_IMPURE},
    {"os", "time", ROLE_IMPURE},
    {"_G", "require", ROLE_REQUIRE},
};

// The tables are given by their indices on the stack.
typedef struct Search {
  const Call *call;
  Guards *guards;
  int roles, names, globals, counters;
  int upvalues_of;  // for each function, the numbers of those that it reads
  int queue;        // a list of the values of this round, which has them as keys too
  int queued, entries, rounds, code_flags;
  bool iterates, loads_modules, is_impure;
  bool has_learnt, takes_unnamed, takes_all;
} Search;

static int push_table(lua_State *L) {
  lua_newtable(L);
  return lua_gettop(L);
}

static int look_up(lua_State *L, int table, int key) {
  lua_pushvalue(L, key);
  lua_rawget(L, table);
  int value = lua_isboolean(L, -1) ? 1 : (int)lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

// Returns whether the key is new. Otherwise it keeps its value.
static bool add(lua_State *L, int table, int key, int value) {
  if (look_up(L, table, key)) return false;
  lua_pushvalue(L, key);
  lua_pushinteger(L, value);
  lua_rawset(L, table);
  return true;
}

// Tycho's functions keep caches of their own, also where a script holds one in a variable. The module is on
// top of the stack.
static void add_constant_functions(lua_State *L, int roles) {
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (lua_isfunction(L, -1) && !lua_iscfunction(L, -1)) add(L, roles, lua_gettop(L), ROLE_CONSTANT);
  }
}

static void add_known_roles(lua_State *L, int roles) {
  lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
  int loaded = lua_gettop(L);
  for (size_t i = 0; lua_istable(L, loaded) && i < sizeof KNOWN / sizeof *KNOWN; i++) {
    lua_pushstring(L, KNOWN[i].module);
    lua_rawget(L, loaded);
    if (strcmp(KNOWN[i].module, "tycho") == 0 && lua_istable(L, -1)) add_constant_functions(L, roles);
    if (KNOWN[i].field && lua_istable(L, -1)) {
      lua_pushstring(L, KNOWN[i].field);
      lua_rawget(L, -2);
    }
    if (lua_istable(L, -1) || lua_isfunction(L, -1)) add(L, roles, lua_gettop(L), (int)KNOWN[i].role);
    lua_settop(L, loaded);
  }
  if (lua_istable(L, loaded)) add(L, roles, loaded, ROLE_LIBRARY);
  lua_pop(L, 1);
}

// A coroutine, also a wrapped one, and the memory of an FFI value change where no guard can see it.
static bool has_hidden_state(const Call *call, int value) {
  lua_State *L = call->L;
  tycho_scalar unused;
  if (lua_type(L, value) > LUA_TTHREAD) return !to_scalar(call, value, &unused);
  if (!lua_iscfunction(L, value) || !lua_getupvalue(L, value, 1)) return lua_isthread(L, value);
  bool wraps_coroutine = lua_isthread(L, -1);
  lua_pop(L, 1);
  return wraps_coroutine;
}

// Pops the value.
static void follow(Search *search) {
  lua_State *L = search->call->L;
  int value = lua_gettop(L), type = lua_type(L, value);
  search->is_impure |= has_hidden_state(search->call, value);
  if (type == LUA_TSTRING) search->has_learnt |= add(L, search->names, value, true);
  if (type == LUA_TTABLE || type == LUA_TFUNCTION || type == LUA_TUSERDATA) {
    Role role = (Role)look_up(L, search->roles, value);
    search->is_impure |= role == ROLE_IMPURE;
    search->iterates |= role == ROLE_ITERATOR;
    search->loads_modules |= role == ROLE_REQUIRE;
    if (role != ROLE_CONSTANT && !lua_iscfunction(L, value) && add(L, search->queue, value, true)) {
      lua_pushvalue(L, value);
      lua_rawseti(L, search->queue, ++search->queued);
    }
  }
  lua_pop(L, 1);
}

// Pops the value. Its key is below it.
static void depend_on(Search *search, int holder) {
  lua_State *L = search->call->L;
  guard_variable(L, search->guards, holder, lua_gettop(L) - 1, lua_gettop(L));
  follow(search);
}

// Pops the table.
static void follow_environment(Search *search) {
  add(search->call->L, search->roles, lua_gettop(search->call->L), ROLE_ENVIRONMENT);
  follow(search);
}

static void push_read_upvalues(Search *search, int function) {
  lua_State *L = search->call->L;
  lua_pushvalue(L, function);
  lua_rawget(L, search->upvalues_of);
  if (lua_istable(L, -1)) return;
  Reads reads = {push_table(L), search->globals, search->names, search->counters};
  search->code_flags |= bytecode_list_reads(search->call, function, reads);
  search->has_learnt = true;
  lua_pushvalue(L, function);
  lua_pushvalue(L, reads.upvalues);
  lua_rawset(L, search->upvalues_of);
}

static void search_function(Search *search, int function) {
  lua_State *L = search->call->L;
  push_read_upvalues(search, function);
  int read = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, read);) {
    lua_pop(L, 1);
    if (lua_getupvalue(L, function, (int)lua_tointeger(L, -1))) depend_on(search, function);
  }
  lua_pushnil(L);
  if (!lua_next(L, search->globals)) return;
  lua_getfenv(L, function);
  follow_environment(search);
}

// Lua itself reads the fields of a metatable.
static bool is_named(const Search *search, int key) {
  lua_State *L = search->call->L;
  return lua_type(L, key) == LUA_TSTRING &&
         (look_up(L, search->names, key) || strncmp(lua_tostring(L, key), "__", 2) == 0);
}

static bool has_named_field(Search *search, int table) {
  lua_State *L = search->call->L;
  bool found = false;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    found |= is_named(search, lua_gettop(L) - 1);
    if (++search->entries <= MOST_ENTRIES) continue;
    call_raise(
        search->call, TYCHO_ERROR_UNSUPPORTED,
        "the tables that the function reads have over %d entries, too many to check at each call; pass "
        "what it needs as arguments, or copy them to arrays",
        MOST_ENTRIES);
  }
  return found;
}

// A method that the code does not name is not searched, even where all fields count.
static void search_fields(Search *search, int table, Role role) {
  lua_State *L = search->call->L;
  bool is_whole = !role && !has_named_field(search, table) && search->takes_unnamed;
  int key = lua_gettop(L) + 1;
  for (lua_pushnil(L); lua_next(L, table); lua_settop(L, key)) {
    bool named = is_named(search, key);
    if (!named && (role || look_up(L, search->counters, key))) continue;
    if (named || is_whole || lua_type(L, key) != LUA_TSTRING ||
        (search->takes_all && !lua_isfunction(L, -1))) {
      depend_on(search, table);
    } else if (search->takes_all) {
      guard_variable(L, search->guards, table, key, key + 1);
    }
  }
}

// A function that supplies missing globals is a sandbox's or a test runner's, and would lead to all of its
// state. The state's own globals stand for what it gives.
static void search_globals(Search *search, int environment) {
  lua_State *L = search->call->L;
  if (luaL_getmetafield(L, environment, "__index")) {
    if (!lua_istable(L, -1)) lua_pushvalue(L, LUA_GLOBALSINDEX);
    follow_environment(search);
  }
  for (lua_pushnil(L); lua_next(L, search->globals);) {
    lua_pop(L, 1);
    lua_pushvalue(L, -1);
    lua_rawget(L, environment);
    depend_on(search, environment);
  }
}

static void search_table(Search *search, int table) {
  lua_State *L = search->call->L;
  Role role = (Role)look_up(L, search->roles, table);
  search_fields(search, table, role);
  if (role == ROLE_ENVIRONMENT) search_globals(search, table);
  if (role) return;
  guard_entry_count(L, search->guards, table);
  guard_metatable(L, search->guards, table);
  if (lua_getmetatable(L, table)) follow(search);
}

static void search_value(Search *search, int value) {
  lua_State *L = search->call->L;
  if (lua_istable(L, value)) {
    search_table(search, value);
  } else if (lua_isfunction(L, value)) {
    search_function(search, value);
  } else if (array_handle_at(search->call, value)) {
    guard_array(search->call, search->guards, value);
  } else if (push_compiled_source(search->call, value)) {
    follow(search);
  }
}

static bool may_build_keys(const Search *search) {
  lua_State *L = search->call->L;
  lua_pushliteral(L, "format");
  bool makes_strings = search->code_flags & CODE_CONCATENATES || look_up(L, search->names, lua_gettop(L));
  lua_pop(L, 1);
  return makes_strings && search->code_flags & CODE_COMPUTES_KEYS;
}

// Returns whether it has learnt anything.
static bool search_once(Search *search, int roots) {
  lua_State *L = search->call->L;
  search->queue = push_table(L);
  search->queued = search->entries = 0;
  search->has_learnt = false;
  for (lua_pushnil(L); lua_next(L, roots); follow(search)) {
    lua_pop(L, 1);
    lua_pushvalue(L, -1);
  }
  bool took_modules = search->loads_modules;
  if (took_modules) {
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    follow(search);
  }
  for (int at = 1; at <= search->queued; at++, lua_settop(L, search->queue)) {
    lua_rawgeti(L, search->queue, at);
    search_value(search, lua_gettop(L));
  }
  lua_pop(L, 1);
  bool took_all = search->takes_all;
  search->takes_all = search->iterates || may_build_keys(search) || ++search->rounds >= MOST_PRECISE_ROUNDS;
  return search->has_learnt || search->takes_all != took_all || search->loads_modules != took_modules;
}

// Only when all the names are known can it tell that the code names no field of a table.
bool guard_dependencies(const Call *call, Guards *guards, int roots) {
  lua_State *L = call->L;
  luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
  Search search = {call, guards, .roles = push_table(L)};
  search.names = push_table(L);
  search.globals = push_table(L);
  search.counters = push_table(L);
  search.upvalues_of = push_table(L);
  add_known_roles(L, search.roles);
  while (search_once(&search, roots)) continue;
  search.takes_unnamed = true;
  while (search_once(&search, roots)) continue;
  lua_settop(L, search.roles - 1);
  return !search.is_impure;
}
