// Numbers, strings, shapes and tables of options.
#include "bind/arguments.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "bind/messages.h"

#define OPTION_NAME(name) #name,
static const char *const OPTION_NAMES[] = {FOR_EACH_OPTION(OPTION_NAME)};

void register_options(lua_State *L, State *state) {
  for (int option = 0; option < OPTION_COUNT; option++) {
    lua_pushstring(L, OPTION_NAMES[option]);
    state->option_names[option] = lua_topointer(L, -1);
    luaL_ref(L, LUA_REGISTRYINDEX);
  }
}

typedef struct NameList {
  char text[256];
} NameList;

static NameList list_names(const char *const *names, int count, OptionSet selected) {
  NameList list = {""};
  for (int i = 0; i < count; i++) {
    if (!names[i] || !(selected >> i & 1)) continue;
    size_t used = strlen(list.text);
    (void)snprintf(list.text + used, sizeof list.text - used, "%s%s", used ? ", " : "", names[i]);
  }
  return list;
}

__attribute__((cold, noinline)) static _Noreturn void refuse_option(const Call *call, int key,
                                                                    OptionSet allowed) {
  if (lua_type(call->L, key) != LUA_TSTRING) call_expected(call, key, "the name of an option", "a string");
  call_raise(call, TYCHO_ERROR_ARGUMENT, UNKNOWN_OPTION, lua_tostring(call->L, key),
             list_names(OPTION_NAMES, OPTION_COUNT, allowed).text);
}

// Strings are interned, so their addresses identify them. The second loop vanishes while no option needs it.
static int find_option(const Call *call, int key, OptionSet allowed) {
  enum { WORD = 64 };
  const void *name = lua_topointer(call->L, key);
  for (uint64_t left = (uint64_t)allowed; left; left &= left - 1) {
    if (call->state->option_names[__builtin_ctzll(left)] == name) return __builtin_ctzll(left);
  }
  for (int option = WORD; option < OPTION_COUNT; option++) {
    if (call->state->option_names[option] == name && allowed >> option & 1) return option;
  }
  refuse_option(call, key, allowed);
}

// Pops the table's metatable.
__attribute__((cold, noinline)) static void refuse_inheritance(const Call *call, int index) {
  lua_pop(call->L, 1);
  if (!luaL_getmetafield(call->L, index, "__index")) return;
  call_raise(call, TYCHO_ERROR_ARGUMENT, INHERITED_OPTIONS);
}

bool has_options(const Call *call, int index) {
  int type = lua_type(call->L, index);
  if (type == LUA_TNIL) return false;
  if (type != LUA_TTABLE) call_expected(call, index, "the options", "a table");
  if (lua_getmetatable(call->L, index)) refuse_inheritance(call, index);
  return true;
}

void read_options(Call *call, int index, OptionSet allowed) {
  lua_State *L = call->L;
  if (!has_options(call, index)) return;
  int key = lua_gettop(L) + 1;  // LuaJIT grows the stack as it is pushed to
  for (lua_pushnil(L); lua_next(L, index); key += 2) {
    call->options[find_option(call, key, allowed)] = (uint8_t)(key + 1);
    lua_pushvalue(L, key);
  }
}

// The body may run again after a collection, and then finds the options in their own place.
void move_trailing_options(const Call *call, int first, int last) {
  lua_State *L = call->L;
  int index = call->given < last ? call->given : last;
  while (index >= first && lua_isnil(L, index)) index--;
  if (index < first || index == last || !lua_istable(L, index)) return;
  lua_pushvalue(L, index);
  lua_pushnil(L);
  lua_replace(L, index);
  lua_replace(L, last);
}

void read_trailing_options(Call *call, int first, int last, OptionSet allowed) {
  move_trailing_options(call, first, last);
  read_options(call, last, allowed);
}

void read_positional_stream(Call *call, int index) {
  if (lua_istable(call->L, index)) {
    read_options(call, index, ALLOW(stream));
  } else if (is_given(call, index)) {
    OPTION(call, stream) = (uint8_t)index;
  }
}

bool is_given(const Call *call, int index) {
  bool padding = index > call->given && index <= call->arity;
  return index && !padding && !lua_isnil(call->L, index);
}

double read_number(const Call *call, int index, const char *name) {
  if (lua_type(call->L, index) != LUA_TNUMBER) call_expected(call, index, name, "a number");
  return lua_tonumber(call->L, index);
}

double read_number_or(const Call *call, int index, const char *name, double fallback) {
  return is_given(call, index) ? read_number(call, index, name) : fallback;
}

__attribute__((cold, noinline)) static _Noreturn void refuse_integer(const Call *call, int index,
                                                                     const char *name) {
  bool is_huge = lua_type(call->L, index) == LUA_TNUMBER && fabs(lua_tonumber(call->L, index)) > 0x1p53;
  call_expected(call, index, name,
                is_huge                    ? "an integer within 2^53"
                : is_cdata(call->L, index) ? INTEGER_FOR_CDATA
                                           : "an integer");
}

int64_t read_integer(const Call *call, int index, const char *name) {
  if (lua_type(call->L, index) == LUA_TNUMBER) {
    double value = lua_tonumber(call->L, index);
    if (fabs(value) <= 0x1p53 && value == (double)(int64_t)value) return (int64_t)value;
  }
  refuse_integer(call, index, name);
}

size_t read_size(const Call *call, int index, const char *name) {
  int64_t value = read_integer(call, index, name);
  if (value < 0) call_expected(call, index, name, "0 or more");
  return (size_t)value;
}

bool read_flag(const Call *call, int index, const char *name) {
  if (!is_given(call, index)) return false;
  if (!lua_isboolean(call->L, index)) call_expected(call, index, name, "true or false");
  return lua_toboolean(call->L, index);
}

uint64_t read_seed(const Call *call, int index) {
  if (index) return read_size(call, index, "seed");
  uint64_t seed = 0;
  call->state->drawn_seeds++;
  if (getrandom(&seed, sizeof seed, 0) == sizeof seed) return seed;
  call_raise(call, TYCHO_ERROR_IO, "the system gave no random seed; pass one");
}

const char *read_string(const Call *call, int index, const char *name) {
  if (lua_type(call->L, index) != LUA_TSTRING) call_expected(call, index, name, "a string");
  size_t length = 0;
  const char *text = lua_tolstring(call->L, index, &length);
  if (strlen(text) != length) call_raise(call, TYCHO_ERROR_ARGUMENT, "%s must not contain a zero byte", name);
  return text;
}

int read_choice(const Call *call, int index, const char *name, const char *const *choices, int count) {
  if (!is_given(call, index)) return 0;
  const char *text = read_string(call, index, name);
  for (int i = 0; i < count; i++) {
    if (choices[i] && strcmp(text, choices[i]) == 0) return i;
  }
  call_raise(call, TYCHO_ERROR_ARGUMENT, "unknown %s '%.40s'; expected one of %s", name, text,
             list_names(choices, count, ~(OptionSet)0).text);
}

// Spares a long shape the walk over its keys: a traversal meets 0, the array part, and then all other keys.
// A stray key can go unseen if the last entry lies in the hash part: `{ [1] = 2, [2] = 3, [3] = 4, x = 5 }`.
static int64_t shape_length(lua_State *L, int index) {
  size_t length = lua_objlen(L, index);
  if (length > 2) {
    lua_rawgeti(L, index, 0);
    lua_pushnumber(L, (double)length);
    if (lua_isnil(L, -2) && !lua_next(L, index)) return (int64_t)length;
  }
  return sequence_length(L, index);
}

bool to_shape(const Call *call, int index, const char *name, tycho_shape *shape) {
  lua_State *L = call->L;
  int type = lua_type(L, index);
  if (type == LUA_TNUMBER) {
    shape->rank = 1;
    shape->dims[0] = read_integer(call, index, name);
    return true;
  }
  int64_t length = type == LUA_TTABLE ? shape_length(L, index) : -1;
  if (length < 0) return false;
  if (length > TYCHO_MAX_RANK) {
    call_raise(call, TYCHO_ERROR_ARGUMENT, "%s has at most %d entries, got %zu", name, TYCHO_MAX_RANK,
               (size_t)length);
  }
  shape->rank = (int)length;
  for (int axis = 0; axis < (int)length; axis++) {
    lua_rawgeti(L, index, axis + 1);
    shape->dims[axis] = read_integer(call, -1, "each entry of a shape or list of axes");
  }
  return true;
}

tycho_shape read_shape(const Call *call, int index, const char *name) {
  tycho_shape shape = {0};
  if (to_shape(call, index, name, &shape)) return shape;
  if (!lua_istable(call->L, index)) call_expected(call, index, name, "a table of integers");
  call_raise(call, TYCHO_ERROR_ARGUMENT, NOT_A_LIST, name);
}
