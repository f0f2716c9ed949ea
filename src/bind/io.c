// `load`, `list_arrays` and `save`.
#include <stdio.h>

#include "bind/array.h"
#include "bind/collector.h"
#include "bind/gguf.h"
#include "bind/module.h"
#include "bind/quantized.h"
#include "bind/results.h"
#include "bind/stack.h"
#include "files/gguf_header.h"

static void release_archive(void *archive) {
  tycho_archive_release(archive);
}

static void push_arrays(const Call *call, const tycho_archive *archive) {
  lua_createtable(call->L, 0, (int)tycho_archive_count(archive));
  const char *name = NULL;
  for (size_t i = 0; (name = tycho_archive_name_at(archive, i)); i++) {
    tycho_array **array = push_array(call, KIND_DEVICE_ARRAY);
    *array = tycho_array_retain(tycho_archive_find(archive, name));
    lua_setfield(call->L, -2, name);
  }
  for (size_t i = 0; (name = tycho_archive_quantized_name_at(archive, i)); i++) {
    Handle *handle = push_quantized(call);
    handle->object.quantized = tycho_quantized_retain(tycho_archive_find_quantized(archive, name));
    lua_setfield(call->L, -2, name);
  }
}

static void push_metadata(lua_State *L, const tycho_archive *archive) {
  lua_newtable(L);
  const char *key = NULL;
  for (size_t i = 0; (key = tycho_archive_key_at(archive, i)); i++) {
    set_string(L, key, tycho_archive_find_metadata(archive, key));
  }
}

// Pushes what keeps the names alive, since a finalizer could change the caller's table.
static void read_names(const Call *call, tycho_load_options *options, int index) {
  lua_State *L = call->L;
  int64_t count = lua_istable(L, index) ? sequence_length(L, index) : -1;
  if (count < 0) call_expected(call, index, "names", "a list of strings");
  const char **names = (const char **)lua_newuserdata(L, (size_t)(count + 1) * sizeof *names);
  lua_createtable(L, (int)count, 0);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, index, i + 1);
    names[i] = read_string(call, lua_gettop(L), "each of the names");
    lua_rawseti(L, -2, i + 1);
  }
  options->names = names;
  options->name_count = (size_t)count;
}

static int load(Call *call) {
  read_options(call, 2,
               ALLOW_PLACE | ALLOW(dtype) | ALLOW(metadata) | ALLOW(name) | ALLOW(names) | ALLOW(rows));
  bool with_metadata = read_flag(call, OPTION(call, metadata), "metadata");
  const char *path = read_string(call, 1, "the path");
  tycho_load_options options = {.dtype = read_dtype(call, OPTION(call, dtype), "dtype", TYCHO_DTYPE_NONE)};
  if (OPTION(call, name)) options.name = read_string(call, OPTION(call, name), "name");
  if (OPTION(call, names)) read_names(call, &options, OPTION(call, names));
  if (options.name_count && with_metadata)
    call_raise(call, TYCHO_ERROR_ARGUMENT, "metadata comes only with the whole table, or with `names = {}`");
  if (options.name && with_metadata)
    call_raise(call, TYCHO_ERROR_ARGUMENT, "metadata comes only with the whole table, so leave out the name");
  tycho_shape rows;
  if (OPTION(call, rows)) {
    rows = read_shape(call, OPTION(call, rows), "rows");
    if (rows.rank != 2) call_expected(call, OPTION(call, rows), "rows", "{ start, stop }");
    options.rows = rows.dims;
  }
  Handle *holder = handle_push_private(call, release_archive);
  tycho_array **array = push_array(call, KIND_DEVICE_ARRAY);
  options.device = chosen_device(call);
  tycho_archive *archive = NULL;
  tycho_status status = tycho_file_load(chosen_stream(call, options.device), array, &archive, path, &options);
  if (!archive) return array_result(call, status);
  holder->object.any = archive;
  push_arrays(call, archive);
  if (options.name) lua_getfield(call->L, -1, options.name);
  if (with_metadata && is_gguf_file(path)) {
    push_gguf_metadata(call, path, 0);
  } else if (with_metadata) {
    push_metadata(call->L, archive);
  }
  handle_close(holder);
  collect_if_due(call, options.device, TYCHO_SPACE_DEVICE);
  return 1 + with_metadata;
}

static int list_arrays(Call *call) {
  lua_State *L = call->L;
  const char *path = read_string(call, 1, "the path");
  Handle *holder = handle_push_buffer(call);
  tycho_file_entry *entries = NULL;
  size_t count = 0;
  CHECK(call, tycho_file_list_arrays(&entries, &count, path));
  holder->object.any = entries;
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    if (entries[i].problem) {
      lua_newtable(L);
    } else {
      push_array_form(L, entries[i].dtype, &entries[i].shape);
    }
    set_string(L, "name", entries[i].name);
    set_string(L, "quantization", entries[i].quantization);
    set_string(L, "problem", entries[i].problem);
    lua_rawseti(L, -2, (int)i + 1);
  }
  handle_close(holder);
  return 1;
}

// Raises unless the table maps strings to open arrays, or to strings.
static void check_entries(const Call *call, int index, bool arrays) {
  lua_State *L = call->L;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const char *key = read_string(call, -2, arrays ? "the name of an array" : "a key of the metadata");
    char name[128];
    (void)snprintf(name, sizeof name, "the %s '%.100s'", arrays ? "entry" : "metadata", key);
    if (arrays) {
      read_array(call, -1, name);
    } else {
      read_string(call, -1, name);
    }
  }
}

// Takes a checked table, so it cannot raise while the archive holds the arrays.
static tycho_status add_entries(const Call *call, tycho_archive *archive, int index) {
  lua_State *L = call->L;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const Handle *handle = array_handle_at(call, -1);
    const char *key = lua_tostring(L, -2);
    tycho_status status = handle ? tycho_archive_add(archive, key, handle->object.array)
                                 : tycho_archive_add_metadata(archive, key, lua_tostring(L, -1));
    if (status) return status;
  }
  return TYCHO_OK;
}

static int save_table(Call *call, const char *path, const tycho_save_options *options) {
  int metadata = OPTION(call, metadata);
  if (metadata && !lua_istable(call->L, metadata))
    call_expected(call, metadata, "metadata", "a table of strings");
  tycho_stream *stream = chosen_stream(call, chosen_device(call));
  check_entries(call, 2, true);
  if (metadata) check_entries(call, metadata, false);
  tycho_archive *archive = NULL;
  CHECK(call, tycho_archive_create(&archive));
  tycho_status status = add_entries(call, archive, 2);
  if (!status && metadata) status = add_entries(call, archive, metadata);
  if (!status) status = tycho_archive_save(stream, path, archive, options);
  tycho_archive_release(archive);
  return call_result(call, status, 0);
}

static int save(Call *call) {
  read_options(call, 3, ALLOW(metadata) | ALLOW(compress) | ALLOW(stream));
  tycho_save_options options = {.compress = read_flag(call, OPTION(call, compress), "compress")};
  const char *path = read_string(call, 1, "the path");
  if (lua_istable(call->L, 2)) return save_table(call, path, &options);
  if (!array_handle_at(call, 2)) call_expected(call, 2, "the value", "an array or a table of arrays");
  if (OPTION(call, metadata)) {
    call_raise(call, TYCHO_ERROR_ARGUMENT, "metadata needs a table of arrays and a .safetensors file");
  }
  if (options.compress)
    call_raise(call, TYCHO_ERROR_ARGUMENT, "compress needs a table of arrays and a .npz file");
  const tycho_array *array = read_array(call, 2, "the array");
  return call_result(call, tycho_array_save(stream_for(call, array), path, array), 0);
}

const Function io_functions[] = {{"load", load, 2}, {"list_arrays", list_arrays, 1}, {"save", save, 3}, {0}};
