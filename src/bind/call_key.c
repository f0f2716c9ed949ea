// Walking over arguments without making garbage.
#include "bind/call_key.h"

#include <string.h>

#include "base/minifloat.h"
#include "bind/array.h"

enum { MAX_DEPTH = 32, MAX_KEY_BYTES = 16 << 20 };

// Tags beside Lua's own types.
enum { TAG_ARRAY = 16, TAG_FORMAT, TAG_END, TAG_DEVICE };

// Past the room it only counts.
static void add_word(CallKey *key, int tag, uint64_t word) {
  size_t at = key->size;
  key->size += 1 + sizeof word;
  if (key->size > key->room) return;
  key->bytes[at] = (char)tag;
  memcpy(key->bytes + at + 1, &word, sizeof word);
}

// The program compares only the rows of a quantised array.
__attribute__((noinline)) static void add_format(CallKey *key, const tycho_quantized *array) {
  tycho_quantized_info q = tycho_quantized_get_info(array);
  const int64_t numbers[] = {q.shape.dims[q.shape.rank - 1],
                             (intptr_t)q.format,
                             q.group,
                             q.zero,
                             q.has_zeros,
                             q.has_offsets,
                             q.scale_dtype,
                             q.settings.dtype,
                             q.settings.float8_activations,
                             q.settings.activation_group,
                             (int64_t)double_to_bits(q.settings.activation_scale)};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    add_word(key, TAG_FORMAT, (uint64_t)numbers[i]);
}

// A handle remembers its number, which counts only if the list agrees.
static void add_array(CallKey *key, const Call *call, Handle *handle) {
  handle_check_open(call, handle, "an argument");
  size_t number = handle->number;
  if (number >= key->array_count || number >= key->array_room || key->handles[number] != handle) {
    number = handle->number = key->array_count++;
    if (number < key->array_room) {
      key->handles[number] = handle;
      key->arrays[number] = handle_memory(handle);
    }
  }
  add_word(key, TAG_ARRAY, number);
  if (handle->kind == KIND_QUANTIZED) add_format(key, handle->object.quantized);
}

static void add_plain(CallKey *key, lua_State *L, int index, int type) {
  uint64_t word = 0;
  if (type == LUA_TNUMBER) {
    memcpy(&word, &(double){lua_tonumber(L, index)}, sizeof word);
  } else if (type == LUA_TBOOLEAN) {
    word = (uint64_t)lua_toboolean(L, index);
  } else {
    word = (uintptr_t)(type == LUA_TSTRING ? lua_tostring(L, index) : lua_topointer(L, index));
  }
  add_word(key, type, word);
}

static void add_value(CallKey *key, const Call *call, int index, int depth);

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
__attribute__((noinline)) static void add_table(CallKey *key, const Call *call, int index, int depth) {
  lua_State *L = call->L;
  if (depth == MAX_DEPTH || key->size > MAX_KEY_BYTES || !lua_checkstack(L, 4)) {
    call_raise(call, TYCHO_ERROR_UNSUPPORTED,
               "a table among the arguments contains itself, or is too deep or too large to compare at each "
               "call; let the function reach it as an upvalue");
  }
  key->has_tables = true;
  bool has_metatable = lua_getmetatable(L, index);
  add_word(key, LUA_TTABLE, has_metatable ? (uintptr_t)lua_topointer(L, -1) : 0);
  lua_pop(L, has_metatable);
  int top = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    add_plain(key, L, top + 1, lua_type(L, top + 1));
    add_value(key, call, top + 2, depth + 1);
  }
  add_word(key, TAG_END, 0);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void add_value(CallKey *key, const Call *call, int index, int depth) {
  int type = lua_type(call->L, index);
  Handle *handle = type == LUA_TUSERDATA ? memory_handle_at(call, index) : NULL;
  if (handle) {
    add_array(key, call, handle);
  } else if (type == LUA_TTABLE) {
    add_table(key, call, index, depth);
  } else {
    add_plain(key, call->L, index, type);
  }
}

// The current device is where the function's constructors put their arrays, and a batch-invariant stream
// changes its kernels.
static bool fill(CallKey *key, const Call *call) {
  key->size = key->array_count = 0;
  key->has_tables = false;
  add_word(key, TAG_DEVICE, (uintptr_t)current_device(call));
  add_word(key, TAG_DEVICE, batch_invariant_devices(call));
  for (int index = 2; index <= call->given; index++) add_value(key, call, index, 0);
  return key->size <= key->room && key->array_count <= key->array_room;
}

// Past the room, an array that comes twice may have been counted twice.
__attribute__((noinline)) static void fill_larger(CallKey *key, const Call *call) {
  do {
    key->room = key->size;
    key->array_room = key->array_count;
    key->handles = lua_newuserdata(call->L, 2 * key->array_room * sizeof(void *) + key->room);
    key->arrays = (const tycho_array **)(key->handles + key->array_room);
    key->bytes = (char *)(key->arrays + key->array_room);
    luaL_checkstack(call->L, LUA_MINSTACK, NULL);
  } while (!fill(key, call));
  if (key->array_count <= MAX_ARRAY_ARGUMENTS) return;
  call_raise(call, TYCHO_ERROR_UNSUPPORTED,
             "the arguments may have at most %d arrays, got %zu; let the function reach some as upvalues",
             MAX_ARRAY_ARGUMENTS, key->array_count);
}

void call_key_read(CallKey *key, const Call *call) {
  key->room = INLINE_KEY_BYTES;
  key->array_room = INLINE_ARRAYS;
  key->bytes = key->first.bytes;
  key->handles = key->first.handles;
  key->arrays = key->first.arrays;
  if (!fill(key, call)) fill_larger(key, call);
}

void call_key_refresh(CallKey *key, const Call *call) {
  if (key->has_tables && !fill(key, call))
    call_raise(call, TYCHO_ERROR_ARGUMENT, "a finalizer has changed a table among the arguments");
  for (size_t i = 0; i < key->array_count; i++) {
    handle_check_open(call, key->handles[i], "an argument");
    key->arrays[i] = handle_memory(key->handles[i]);
  }
}
