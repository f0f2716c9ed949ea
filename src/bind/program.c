// Running programs.
#include "bind/program.h"

#include "bind/array.h"
#include "bind/collector.h"
#include "bind/guards.h"
#include "bind/module.h"

static void release_program(void *program) {
  tycho_program_release(program);
}

Handle *program_handle_push(const Call *call) {
  return handle_push_private(call, release_program);
}

Handle *program_handle_at(const Call *call, int index) {
  Handle *handle = handle_at(call, index);
  bool is_program = handle && handle->kind == KIND_PRIVATE && handle->release == release_program;
  return is_program && handle->object.any ? handle : NULL;
}

static tycho_program *read_program(const Call *call, int index) {
  const Handle *handle = program_handle_at(call, index);
  if (!handle) call_raise(call, TYCHO_ERROR_ARGUMENT, "the function's recording has been freed");
  return handle->object.any;
}

static int push_field(lua_State *L, int index, int field) {
  lua_getfenv(L, index);
  lua_rawgeti(L, -1, field);
  lua_replace(L, -2);
  return lua_gettop(L);
}

bool program_is_current(const Call *call, int index) {
  bool is_current = guards_hold(call, push_field(call->L, index, PROGRAM_GUARDS));
  lua_pop(call->L, 1);
  return is_current;
}

// The dispatcher's own retry would record a second time.
static tycho_status run_or_collect(Call *call, tycho_array **results, size_t count, int index, CallKey *key) {
  for (int cycle = 0;; cycle++) {
    call_key_refresh(key, call);
    const tycho_program *program = read_program(call, index);
    tycho_device *device = tycho_program_device(program);
    tycho_stream *stream = device ? chosen_stream(call, device) : NULL;
    tycho_status status = tycho_program_run(stream, results, count, program, key->arrays, key->array_count);
    if (status != TYCHO_ERROR_MEMORY || cycle == 2 || !call->state->auto_collect) return status;
    collect_garbage(call->L);
  }
}

// Pops the last results, and gives their arrays to the handles of the list at `kept`. Returns how many they
// were.
__attribute__((cold, noinline)) static int fill_kept(const Call *call, int kept) {
  lua_State *L = call->L;
  int count = (int)lua_objlen(L, kept);
  for (int at = count; at > 0; at--, lua_pop(L, 2)) {
    lua_rawgeti(L, kept, at);
    Handle *handle = read_memory_handle(call, -1, "an array"),
           *result = read_array_handle(call, -2, "a result");
    if (!handle->object.any || !tycho_array_placeholder(handle_memory(handle))) continue;
    Handle filled = {.kind = handle->kind};
    tycho_status status = handle_adopt(&filled, handle, result->object.array);
    result->object.array = NULL;
    call_must(call, status);
    handle_close(handle);
    handle->object = filled.object;
  }
  return count;
}

int program_run(Call *call, int index, CallKey *key) {
  enum { FEW = 16 };
  lua_State *L = call->L;
  int kept = push_field(L, index, PROGRAM_KEPT);
  size_t count = 0;
  const char *kinds = lua_tolstring(L, push_field(L, index, PROGRAM_KINDS), &count);
  if (count > MAX_ARRAY_ARGUMENTS || !lua_checkstack(L, (int)count + LUA_MINSTACK)) {
    call_raise(call, TYCHO_ERROR_UNSUPPORTED,
               "the results may have at most %d arrays, got %zu; stack some of them", MAX_ARRAY_ARGUMENTS,
               count);
  }
  tycho_array *few[FEW], **results = count <= FEW ? few : lua_newuserdata(L, count * sizeof(void *));
  int first = lua_gettop(L) + 1;
  for (size_t i = 0; i < count; i++) push_array(call, kinds[i] ? KIND_HOST_ARRAY : KIND_DEVICE_ARRAY);
  call_must(call, run_or_collect(call, results, count, index, key));
  for (size_t i = 0; i < count; i++) ((Handle *)lua_touserdata(L, first + (int)i))->object.array = results[i];
  if (!count) return 0;
  tycho_device *device = tycho_array_device(results[0]);
  tycho_space space = tycho_array_space(results[0]);
  int hidden = lua_istable(L, kept) ? fill_kept(call, kept) : 0;
  collect_if_due(call, device, space);
  return (int)count - hidden;
}

// run_program(program, ...): its results.
static int run(Call *call) {
  call_rename(call, "compile");
  read_program(call, 1);
  CallKey key;
  call_key_read(&key, call);
  return program_run(call, 1, &key);
}

// program_accepts(program, ...)
static int accepts(Call *call) {
  CallKey key;
  call_key_read(&key, call);
  lua_pushboolean(call->L, tycho_program_accepts(read_program(call, 1), key.arrays, key.array_count));
  return 1;
}

// program_is_reusable(program)
static int is_reusable(Call *call) {
  lua_State *L = call->L;
  lua_pushboolean(L, program_handle_at(call, 1) && !lua_istable(L, push_field(L, 1, PROGRAM_KEPT)) &&
                         program_is_current(call, 1));
  return 1;
}

// A finalizer could close the program's handle during an allocation, so this pushes another.
static const tycho_program *hold_program(const Call *call, int index) {
  Handle *own = program_handle_push(call);
  own->object.any = tycho_program_retain(read_program(call, index));
  return own->object.any;
}

// program_info(program): its steps, its kernels and their listing.
static int info(Call *call) {
  tycho_fusion_info fusion = tycho_program_get_info(hold_program(call, 1));
  lua_pushnumber(call->L, (double)fusion.steps);
  lua_pushnumber(call->L, (double)fusion.kernels);
  lua_pushstring(call->L, fusion.listing);
  handle_close(lua_touserdata(call->L, -4));
  return 3;
}

// free_program(program)
static int free_program(Call *call) {
  Handle *handle = program_handle_at(call, 1);
  if (handle) handle_close(handle);
  return 0;
}

const Function program_functions[] = {
    {"run_program", run, VARIADIC},          {"program_accepts", accepts, VARIADIC},
    {"program_is_reusable", is_reusable, 1}, {"program_info", info, 1},
    {"free_program", free_program, 1},       {0},
};
