// Copies through indices, and concatenation.
#include <stdio.h>

#include "bind/array.h"
#include "bind/index.h"

static int copy_indexed(Call *call) {
  read_options(call, 3, ALLOW(axis) | ALLOW(dst_index) | ALLOW(src_index) | ALLOW(unique) | ALLOW(stream));
  tycho_copy_indexed_options options;
  options.axis = read_axis(call, 0);
  options.unique = read_flag(call, OPTION(call, unique), "unique");
  IndexArgument to = index_argument_begin(call, &options.dst_index, OPTION(call, dst_index), "dst_index");
  IndexArgument from = index_argument_begin(call, &options.src_index, OPTION(call, src_index), "src_index");
  tycho_array *dst = read_array(call, 1, "the destination");
  const tycho_array *src = read_array(call, 2, "the source");
  index_argument_finish(call, &options.dst_index, &to);
  index_argument_finish(call, &options.src_index, &from);
  tycho_stream *stream = stream_for(call, tycho_array_space(dst) == TYCHO_SPACE_DEVICE ? dst : src);
  tycho_status status = tycho_array_copy_indexed(stream, dst, src, &options);
  index_argument_close(&to);
  index_argument_close(&from);
  lua_pushvalue(call->L, 1);
  return call_result(call, status, 1);
}

static int take(Call *call) {
  read_options(call, 3, ALLOW_OPERATION | ALLOW(axis));
  int64_t axis = read_axis(call, 0);
  tycho_indices indices;
  IndexArgument index = index_argument_begin(call, &indices, 2, "the index");
  tycho_array **out = push_output_like_first(call);
  const tycho_array *x = read_array(call, 1, "the array");
  index_argument_finish(call, &indices, &index);
  tycho_status status = tycho_array_take(stream_for(call, x), out, x, &indices, axis);
  index_argument_close(&index);
  return array_result(call, status);
}

// Pushes an entry of the list, counted from 1, and returns its open handle.
static const Handle *push_entry(const Call *call, int entry) {
  lua_rawgeti(call->L, 1, entry);
  const Handle *handle = array_handle_at(call, -1);
  if (handle && handle->object.array) return handle;
  char name[32];
  (void)snprintf(name, sizeof name, "arrays[%d]", entry);
  handle = read_array_handle(call, -1, name);
  handle_check_open(call, handle, name);
  return handle;
}

// The result is of the first array's kind, so that one is fetched once: a finalizer could change the list.
static int concat(Call *call) {
  lua_State *L = call->L;
  read_options(call, 2, ALLOW_OPERATION | ALLOW(axis));
  int64_t axis = read_axis(call, 0);
  int64_t count = lua_istable(L, 1) ? sequence_length(L, 1) : -1;
  if (count < 0) call_expected(call, 1, "the arrays", "a list without holes or named keys");
  if (count == 0) call_raise(call, TYCHO_ERROR_ARGUMENT, "expected at least one array, got none");
  Handle *buffer = handle_push_buffer(call);
  const tycho_array **arrays = buffer_allocate(call, buffer, (size_t)count * sizeof(void *));
  const Handle *first = push_entry(call, 1);
  tycho_array **out = push_output(call, (Kind)first->kind);
  handle_check_open(call, first, "arrays[1]");
  arrays[0] = first->object.array;
  for (int i = 1; i < count; i++) {
    arrays[i] = push_entry(call, i + 1)->object.array;
    lua_pop(L, 1);
  }
  tycho_status status = tycho_array_concat(stream_for(call, arrays[0]), out, arrays, (size_t)count, axis);
  handle_close(buffer);
  return array_result(call, status);
}

const Function indexed_operations[] = {{"copy_indexed", copy_indexed, 3}, {"take", take, 3}, {0}};
const Function index_constructors[] = {{"Index", index_create, 2}, {"concat", concat, 2}, {0}};
