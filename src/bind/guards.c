// The list is flat: each guard is a holder, a key, and the value that they must give.
#include "bind/guards.h"

#include <string.h>

#include "bind/array.h"

// Their addresses are keys that no script has.
static const char METATABLE, ENTRY_COUNT, FINGERPRINT;

// It changes when an array is freed or resized.
typedef struct Fingerprint {
  const tycho_array *array;
  const void *data;
  int64_t rank, dims[TYCHO_MAX_RANK];
} Fingerprint;

static Fingerprint fingerprint_of(const tycho_array *array) {
  if (!array) return (Fingerprint){0};
  const tycho_shape *shape = tycho_array_shape(array);
  Fingerprint fingerprint = {array, tycho_array_data(array), shape->rank, {0}};
  for (int axis = 0; axis < shape->rank; axis++) fingerprint.dims[axis] = shape->dims[axis];
  return fingerprint;
}

static void push_metatable(lua_State *L, int table) {
  if (!lua_getmetatable(L, table)) lua_pushnil(L);
}

static void push_entry_count(lua_State *L, int table) {
  lua_Integer count = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) count++;
  lua_pushinteger(L, count);
}

Guards guards_push(lua_State *L) {
  lua_newtable(L);
  lua_newtable(L);
  return (Guards){lua_gettop(L) - 1, lua_gettop(L), 0};
}

// Returns whether the variable is new.
static bool add_known(lua_State *L, const Guards *guards, int holder, int key) {
  lua_pushvalue(L, holder);
  lua_rawget(L, guards->known);
  if (lua_isnil(L, -1)) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, holder);
    lua_pushvalue(L, -2);
    lua_rawset(L, guards->known);
  }
  lua_pushvalue(L, key);
  lua_rawget(L, -2);
  bool is_new = lua_isnil(L, -1);
  lua_pushvalue(L, key);
  lua_pushboolean(L, true);
  lua_rawset(L, -4);
  lua_pop(L, 2);
  return is_new;
}

// The list's length is its entry 0, since a value may be nil.
void guard_variable(lua_State *L, Guards *guards, int holder, int key, int value) {
  if (!add_known(L, guards, holder, key)) return;
  const int parts[] = {holder, key, value};
  for (int i = 0; i < 3; i++) {
    lua_pushvalue(L, parts[i]);
    lua_rawseti(L, guards->list, ++guards->length);
  }
  lua_pushinteger(L, guards->length);
  lua_rawseti(L, guards->list, 0);
}

// Pops the value.
static void guard_property(lua_State *L, Guards *guards, int holder, const char *key) {
  lua_pushlightuserdata(L, (void *)key);
  guard_variable(L, guards, holder, lua_gettop(L), lua_gettop(L) - 1);
  lua_pop(L, 2);
}

void guard_metatable(lua_State *L, Guards *guards, int table) {
  push_metatable(L, table);
  guard_property(L, guards, table, &METATABLE);
}

void guard_entry_count(lua_State *L, Guards *guards, int table) {
  push_entry_count(L, table);
  guard_property(L, guards, table, &ENTRY_COUNT);
}

void guard_array(const Call *call, Guards *guards, int array) {
  Fingerprint fingerprint = fingerprint_of(handle_memory(read_memory_handle(call, array, "an array")));
  lua_pushlstring(call->L, (const char *)&fingerprint, sizeof fingerprint);
  guard_property(call->L, guards, array, &FINGERPRINT);
}

static uint64_t bits_of(lua_State *L, int number) {
  uint64_t bits = 0;
  memcpy(&bits, &(double){lua_tonumber(L, number)}, sizeof bits);
  return bits;
}

// NaN is itself, and -0.0 is not 0.
static bool is_on_top(lua_State *L, int value) {
  if (lua_type(L, value) != LUA_TNUMBER) return lua_rawequal(L, -1, value);
  return lua_type(L, -1) == LUA_TNUMBER && bits_of(L, -1) == bits_of(L, value);
}

static bool has_fingerprint(const Call *call, int array, int value) {
  const Handle *handle = memory_handle_at(call, array);
  if (!handle || lua_type(call->L, value) != LUA_TSTRING || lua_objlen(call->L, value) != sizeof(Fingerprint))
    return false;
  Fingerprint now = fingerprint_of(handle_memory(handle));
  return memcmp(&now, lua_tostring(call->L, value), sizeof now) == 0;
}

// The guard is on top of the stack, and this may push another value.
static bool holds(const Call *call, int holder) {
  lua_State *L = call->L;
  int key = holder + 1, value = holder + 2;
  if (lua_isfunction(L, holder))
    return lua_getupvalue(L, holder, (int)lua_tointeger(L, key)) && is_on_top(L, value);
  if (!lua_istable(L, holder)) return has_fingerprint(call, holder, value);
  const void *property = lua_touserdata(L, key);
  if (property == &METATABLE) {
    push_metatable(L, holder);
  } else if (property == &ENTRY_COUNT) {
    push_entry_count(L, holder);
  } else {
    lua_pushvalue(L, key);
    lua_rawget(L, holder);
  }
  return is_on_top(L, value);
}

bool guards_hold(const Call *call, int list) {
  lua_State *L = call->L;
  if (!lua_istable(L, list)) return false;
  int top = lua_gettop(L);
  lua_rawgeti(L, list, 0);
  int length = (int)lua_tointeger(L, -1);
  bool all_hold = true;
  for (int at = 0; lua_settop(L, top), all_hold && at < length; at += 3) {
    for (int i = 1; i <= 3; i++) lua_rawgeti(L, list, at + i);
    all_hold = holds(call, top + 1);
  }
  return all_hold;
}
