// Index, and the other forms that an index argument takes.
#include "bind/index.h"

#include "bind/array.h"
#include "bind/collector.h"
#include "bind/nested.h"

Handle *read_index_values(const Call *call, tycho_indices *indices, int index, const char *name) {
  if (!index || (!lua_istable(call->L, index) && lua_type(call->L, index) != LUA_TNUMBER)) return NULL;
  Handle *buffer = nested_read_positions(call, index, name, &indices->as.values.shape);
  indices->as.values.data = buffer->object.any;
  indices->kind = TYCHO_INDICES_VALUES;
  return buffer;
}

void read_index_handle(const Call *call, tycho_indices *indices, int index, const char *name) {
  const Handle *handle = handle_at(call, index);
  if (handle && handle->kind == KIND_INDEX) {
    indices->kind = TYCHO_INDICES_INDEX;
    indices->as.index = handle->object.index;
  } else if (handle && handle->kind <= KIND_HOST_ARRAY) {
    indices->kind = TYCHO_INDICES_ARRAY;
    indices->as.array = handle->object.array;
  } else {
    call_expected(call, index, name, "a table, an Index or an integer array");
  }
  handle_check_open(call, handle, name);
}

static int index_create(Call *call) {
  read_options(call, 2, ALLOW_PLACE);
  if (!lua_istable(call->L, 1)) call_expected(call, 1, "the index", "a table of integers");
  tycho_shape shape;
  Handle *buffer = nested_read_positions(call, 1, "the index", &shape);
  if (shape.rank != 1) call_raise(call, TYCHO_ERROR_ARGUMENT, "an Index is a flat list, got nested tables");
  Handle *handle = handle_push(call, KIND_INDEX);
  handle->device = chosen_device(call);
  tycho_status status = tycho_index_create(chosen_stream(call, handle->device), &handle->object.index,
                                           buffer->object.any, &shape, handle->device);
  handle_close(buffer);
  if (!status) collect_if_due(call, handle->device, TYCHO_SPACE_DEVICE);
  return call_result(call, status, 1);
}

static int get_length(Call *call) {
  const tycho_index *index = read_handle(call, 1, "self", KIND_INDEX)->object.index;
  lua_pushnumber(call->L, index ? (double)tycho_index_count(index) : 0);
  return 1;
}

static void close_index(Handle *handle) {
  tycho_index_release(handle->object.index);
}

static const Function *const METHOD_LISTS[] = {handle_methods, NULL};
static const Function PROPERTIES[] = {{"device", handle_get_device, 1}, {"length", get_length, 1}, {0}};
static const Function METAMETHODS[] = {{"__tostring", handle_tostring, 1}, {"__len", get_length, 2}, {0}};

const Type index_type = {"Index", close_index, METHOD_LISTS, PROPERTIES, METAMETHODS};
const Function index_constructors[] = {{"Index", index_create, 2}, {0}};
