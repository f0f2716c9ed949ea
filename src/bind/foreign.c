// Foreign and ForeignState.
#include "bind/arguments.h"
#include "bind/closing.h"
#include "bind/context.h"
#include "bind/module.h"
#include "bind/results.h"
#include "bind/values.h"

static const char *read_optional_string(const Call *call, int index, const char *name) {
  return index ? read_string(call, index, name) : NULL;
}

static int create(Call *call) {
  if (!lua_istable(call->L, 1))
    call_expected(call, 1, "the argument", "a table with library, name and signature");
  read_options(call, 1, ALLOW(library) | ALLOW(name) | ALLOW(signature) | ALLOW(destructor));
  tycho_foreign_config config = {
      .library = read_optional_string(call, OPTION(call, library), "library"),
      .name = read_string(call, REQUIRED(call, name), "name"),
      .signature = read_string(call, REQUIRED(call, signature), "signature"),
      .destructor = read_optional_string(call, OPTION(call, destructor), "destructor"),
  };
  Handle *handle = handle_push(call, KIND_FOREIGN);
  // The handle keeps the string, so that errors can name the function even when it is freed.
  lua_createtable(call->L, 1, 0);
  lua_pushvalue(call->L, OPTION(call, name));
  lua_rawseti(call->L, -2, 1);
  lua_setfenv(call->L, -2);
  handle->name = config.name;
  return call_result(call, tycho_foreign_create(&handle->object.foreign, &config), 1);
}

const Function foreign_constructors[] = {{"foreign", create, 1}, {0}};

// All that a call takes from the stack.
typedef struct Request {
  tycho_foreign *foreign;
  tycho_device *device;
  tycho_stream *stream;
  Values values;
} Request;

static void read_request(Call *call, Request *request, const Handle *self) {
  bool has_options = call->arity > 1 && lua_istable(call->L, call->arity);
  read_values(call, &request->values, 2, call->arity - has_options);
  if (has_options) read_options(call, call->arity, ALLOW(stream));
  if (OPTION(call, stream) && request->values.has_stream)
    call_raise(call, TYCHO_ERROR_ARGUMENT, "the stream is given twice, as an argument and as an option");
  handle_check_open(call, self, "the function");
  request->foreign = self->object.foreign;
  request->device = request->values.device ? request->values.device : chosen_device(call);
  request->stream = chosen_stream(call, request->device);
}

static const Handle *read_self(Call *call) {
  const Handle *self = read_handle(call, 1, "the function", KIND_FOREIGN);
  call_rename(call, self->name);
  handle_check_open(call, self, "the function");
  return self;
}

static tycho_status invoke(Call *call, tycho_value *result, const Handle *self) {
  Request request;
  read_request(call, &request, self);
  return tycho_foreign_call(request.stream, result, request.foreign, request.values.items,
                            request.values.count, request.device);
}

__attribute__((noinline)) static int create_state(Call *call, const Handle *self) {
  Handle *handle = handle_push(call, KIND_FOREIGN_STATE);
  tycho_value result;
  CHECK(call, invoke(call, &result, self));
  if (result.kind == TYCHO_VALUE_NONE) {
    lua_pushnil(call->L);
    return 1;
  }
  handle->object.foreign_state = result.as.state;
  handle->device = tycho_foreign_state_device(result.as.state);
  wait_at_close(call, handle->device);
  lua_settop(call->L, call->arity + 1);
  return 1;
}

static void push_result(const Call *call, const tycho_value *result) {
  if (result->kind == TYCHO_VALUE_SCALAR) {
    push_scalar(call->L, result->as.scalar);
  } else if (result->kind == TYCHO_VALUE_BOOL) {
    lua_pushboolean(call->L, result->as.flag);
  } else {
    lua_pushstring(call->L, result->kind == TYCHO_VALUE_STRING ? result->as.string : NULL);
  }
}

__attribute__((flatten)) static int call_now(Call *call) {
  const Handle *self = read_self(call);
  tycho_value_kind kind = tycho_foreign_result_kind(self->object.foreign);
  if (kind == TYCHO_VALUE_STATE) return create_state(call, self);
  tycho_value result;
  CHECK(call, invoke(call, &result, self));
  if (kind == TYCHO_VALUE_NONE) return 0;
  push_result(call, &result);
  return 1;
}

static int enqueue(Call *call) {
  Request request;
  read_request(call, &request, read_self(call));
  lua_pushvalue(call->L, 1);
  return call_result(call,
                     tycho_foreign_enqueue(request.stream, request.foreign, request.values.items,
                                           request.values.count, request.device),
                     1);
}

static int get_name(Call *call) {
  lua_pushstring(call->L, read_handle(call, 1, "self", KIND_FOREIGN)->name);
  return 1;
}

static int foreign_tostring(Call *call) {
  const Handle *self = read_handle(call, 1, "self", KIND_FOREIGN);
  lua_pushfstring(call->L, "Foreign(%s): %p", self->object.any ? self->name : "freed", (const void *)self);
  return 1;
}

static void close_foreign(Handle *handle) {
  tycho_foreign_release(handle->object.foreign);
}

static const Function METHODS[] = {{"enqueue", enqueue, VARIADIC}, {0}};
static const Function *const METHOD_LISTS[] = {handle_methods, METHODS, NULL};
static const Function PROPERTIES[] = {{"name", get_name, 1}, {0}};
static const Function METAMETHODS[] = {
    {"__call", call_now, VARIADIC}, {"__tostring", foreign_tostring, 1}, {0}};

const Type foreign_type = {"Foreign", close_foreign, METHOD_LISTS, PROPERTIES, METAMETHODS};

static int get_ptr(Call *call) {
  const tycho_foreign_state *state = read_handle(call, 1, "self", KIND_FOREIGN_STATE)->object.foreign_state;
  lua_pushnumber(call->L, state ? (double)(uintptr_t)tycho_foreign_state_pointer(state) : 0);
  return 1;
}

static void close_state(Handle *handle) {
  tycho_foreign_state_release(handle->object.foreign_state);
}

static const Function *const STATE_METHODS[] = {handle_methods, NULL};
static const Function STATE_PROPERTIES[] = {{"ptr", get_ptr, 1}, {"device", handle_get_device, 1}, {0}};
static const Function STATE_METAMETHODS[] = {{"__tostring", handle_tostring, 1}, {0}};

const Type foreign_state_type = {"ForeignState", close_state, STATE_METHODS, STATE_PROPERTIES,
                                 STATE_METAMETHODS};
