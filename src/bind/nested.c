// Nested tables. The recursion is as deep as the rank, so at most TYCHO_MAX_RANK.
#include "bind/nested.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/dtype.h"
#include "base/lua_limits.h"
#include "base/shape.h"
#include "bind/arguments.h"
#include "bind/cdata.h"
#include "bind/results.h"

typedef struct Walk {
  const Call *call;
  const char *name;  // of the whole, for messages
  bool refuses_booleans;
  const tycho_shape *shape;
  tycho_dtype dtype;
  char *cursor;
  int path[TYCHO_MAX_RANK];
} Walk;

void nested_check_size(const Call *call, const tycho_shape *shape) {
  double entries = 1;
  for (int axis = 0; axis < shape->rank && shape->dims[axis]; axis++) entries *= (double)shape->dims[axis];
  if (entries <= LONGEST_LUA_LIST) return;
  call_raise(call, TYCHO_ERROR_UNSUPPORTED,
             "nested tables hold at most 2^27 entries, got %.0f; use a HostArray", entries);
}

// Follows the first entry of each level.
static tycho_shape measure(const Call *call, int index) {
  lua_State *L = call->L;
  tycho_shape shape = {0};
  for (lua_pushvalue(L, index); lua_istable(L, -1); lua_remove(L, -2)) {
    if (shape.rank == TYCHO_MAX_RANK) {
      call_raise(call, TYCHO_ERROR_ARGUMENT, "the tables must be nested at most %d deep", TYCHO_MAX_RANK);
    }
    shape.dims[shape.rank++] = (int64_t)lua_objlen(L, -1);
    lua_rawgeti(L, -1, 1);
  }
  lua_pop(L, 1);
  return shape;
}

typedef struct Place {
  char text[32 + TYCHO_MAX_RANK * 12];
} Place;

static Place place(const Walk *walk, int depth) {
  Place result;
  size_t used = (size_t)snprintf(result.text, sizeof result.text, "%.31s", walk->name);
  for (int axis = 0; axis < depth; axis++) {
    used += (size_t)snprintf(result.text + used, sizeof result.text - used, "[%d]", walk->path[axis]);
  }
  return result;
}

static void read_element(Walk *walk, int depth) {
  tycho_scalar value;
  bool refused = walk->refuses_booleans && lua_isboolean(walk->call->L, -1);
  if (refused || !to_scalar(walk->call, -1, &value))
    call_expected(walk->call, -1, place(walk, depth).text, "a number");
  tycho_status status = tycho_scalar_store(walk->cursor, walk->dtype, value);
  if (status) call_raise(walk->call, status, "%s: %s", place(walk, depth).text, tycho_error_message());
  walk->cursor += tycho_dtype_size(walk->dtype);
}

// Reads and pops the top of the stack.
static void read_level(Walk *walk, int depth) {
  lua_State *L = walk->call->L;
  if (depth == walk->shape->rank) {
    read_element(walk, depth);
    lua_pop(L, 1);
    return;
  }
  if (!lua_istable(L, -1)) call_expected(walk->call, -1, place(walk, depth).text, "a table");
  int64_t length = sequence_length(L, lua_gettop(L)), expected = walk->shape->dims[depth];
  if (length < 0) {
    call_raise(walk->call, TYCHO_ERROR_ARGUMENT, "%s must be a list from 1 on, without holes or named keys",
               place(walk, depth).text);
  }
  if (length != expected) {
    call_raise(walk->call, TYCHO_ERROR_ARGUMENT,
               "%s must have %" PRId64 " entries like the first, got %" PRId64, place(walk, depth).text,
               expected, length);
  }
  for (walk->path[depth] = 1; walk->path[depth] <= length; walk->path[depth]++) {
    lua_rawgeti(L, -1, walk->path[depth]);
    read_level(walk, depth + 1);
  }
  lua_pop(L, 1);
}

static Handle *read_all(Walk walk, int index, tycho_shape *shape, size_t *nbytes) {
  const Call *call = walk.call;
  luaL_checkstack(call->L, TYCHO_MAX_RANK + LUA_MINSTACK, "nested tables");
  *shape = measure(call, index);
  nested_check_size(call, shape);
  *nbytes = (size_t)(dtype_size(walk.dtype) * shape_count(shape));
  Handle *buffer = handle_push_buffer(call);
  walk.cursor = buffer_allocate(call, buffer, *nbytes);
  walk.shape = shape;
  lua_pushvalue(call->L, index);
  read_level(&walk, 0);
  return buffer;
}

Handle *nested_read(const Call *call, int index, tycho_dtype dtype, tycho_shape *shape, size_t *nbytes) {
  return read_all((Walk){.call = call, .name = "values", .dtype = dtype}, index, shape, nbytes);
}

Handle *nested_read_positions(const Call *call, int index, const char *name, tycho_shape *shape) {
  Walk walk = {.call = call, .name = name, .refuses_booleans = true, .dtype = TYCHO_INT64};
  return read_all(walk, index, shape, &(size_t){0});
}

static void push_element(Walk *walk) {
  lua_State *L = walk->call->L;
  tycho_scalar value = tycho_scalar_load(walk->cursor, walk->dtype);
  walk->cursor += tycho_dtype_size(walk->dtype);
  if (walk->dtype == TYCHO_BOOL) {
    lua_pushboolean(L, value.as.u != 0);
  } else if (fits_number(value)) {
    push_scalar(L, value);
  } else {
    call_raise(walk->call, TYCHO_ERROR_ARGUMENT,
               "%s is past 2^53, so a Lua number cannot hold it; read it through host():data()",
               scalar_text(value).text);
  }
}

static void push_level(Walk *walk, int depth) {
  if (depth == walk->shape->rank) {
    push_element(walk);
    return;
  }
  int length = (int)walk->shape->dims[depth];
  lua_createtable(walk->call->L, length, 0);
  for (int i = 1; i <= length; i++) {
    push_level(walk, depth + 1);
    lua_rawseti(walk->call->L, -2, i);
  }
}

void nested_push(const Call *call, const void *elements, const tycho_shape *shape, tycho_dtype dtype) {
  luaL_checkstack(call->L, TYCHO_MAX_RANK + 1, "nested tables");
  push_level(&(Walk){.call = call, .shape = shape, .dtype = dtype, .cursor = (char *)elements}, 0);
}
