// The frame around every function of the binding: arity, errors, and collect-and-retry.
#include "bind/call.h"

#include <stdarg.h>
#include <stdio.h>

#include "bind/collector.h"
#include "bind/handle.h"
#include "bind/loans.h"
#include "bind/messages.h"
#include "bind/origin.h"
#include "bind/restricted.h"

void call_raise(const Call *call, tycho_status kind, const char *format, ...) {
  char message[TYCHO_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  bool lacks_object = call->is_method && !handle_at(call, 1);
  if (call->state->origin_readers) tycho_origin_exchange(NULL);
  raise_message(call->L, call->state, kind, call->name, message,
                lacks_object ? "; call a method with a colon" : "");
}

void call_expected(const Call *call, int index, const char *name, const char *expected) {
  lua_State *L = call->L;
  const Handle *handle = handle_at(call, index);
  ValueText actual = value_text(L, index, handle ? handle_type_name(handle) : luaL_typename(L, index));
  call_raise(call, TYCHO_ERROR_ARGUMENT, "%s must be %s, got %s", name, expected, actual.text);
}

void call_must(const Call *call, tycho_status status) {
  if (status == TYCHO_ERROR_MEMORY) tycho_memory_explain_error();
  if (status) call_raise(call, status, "%s", tycho_error_message());
}

int call_result(Call *call, tycho_status status, int results) {
  call->status = status;
  return results;
}

void rename_origin(const char *name) {
  tycho_origin origin = tycho_origin_exchange(NULL);
  (void)snprintf(origin.call, sizeof origin.call, "%s", name);
  tycho_origin_exchange(&origin);
}

// The one upvalue of each function.
typedef struct Bound {
  Call call;  // as each call starts
  int (*body)(Call *call);
} Bound;

// What a finalized object held takes a second cycle.
__attribute__((cold, noinline)) static int retry_or_raise(Call *call, const Bound *bound) {
  lua_State *L = call->L;
  for (int cycle = 0; cycle < 2 && call->status == TYCHO_ERROR_MEMORY && call->state->auto_collect; cycle++) {
    int arity = call->arity;
    lua_settop(L, arity);
    collect_garbage(L);
    *call = bound->call;
    call->L = L;
    call->given = call->arity = arity;
    int results = bound->body(call);
    if (!call->status) return results;
  }
  call_must(call, call->status);
  return 0;
}

// Pads or cuts the arguments to the arity.
static void fit_arguments(Call *call, int count) {
  if (call->arity == VARIADIC) call->arity = count;
  for (; count > call->arity; count--, lua_pop(call->L, 1)) {
    if (lua_isnil(call->L, count)) continue;
    call_raise(call, TYCHO_ERROR_ARGUMENT,
               "expected at most %d arguments, got %d; a shape, axes or options go in one table",
               call->arity - call->is_method, count - call->is_method);
  }
  call->given = count;
  for (; count < call->arity; count++) lua_pushnil(call->L);
}

// Runs a body and raises its failure. After a lack of memory it first collects and runs the body again.
static int run(Call *call, const Bound *bound) {
  int results = bound->body(call);
  return call->status ? retry_or_raise(call, bound) : results;
}

// A finalizer can make a call in the middle of another.
__attribute__((cold, noinline)) static int run_with_origin(Call *call, const Bound *bound) {
  tycho_origin own = origin_of(call), outer = tycho_origin_exchange(&own);
  int results = run(call, bound);
  tycho_origin_exchange(&outer);
  return results;
}

__attribute__((hot)) static int dispatch(lua_State *L) {
  const Bound *bound = lua_touserdata(L, lua_upvalueindex(1));
  Call call = bound->call;
  call.L = L;
  int count = lua_gettop(L);
  if (count != call.arity) fit_arguments(&call, count);
  int results = call.state->origin_readers ? run_with_origin(&call, bound) : run(&call, bound);
  loans_settle(L, call.state);
  return results;
}

void set_function(lua_State *L, State *state, const Function *function, bool is_method, int operation) {
  Call call = {.state = state,
               .name = function->name,
               .given = function->arity,
               .arity = function->arity,
               .is_method = is_method,
               .operation = (uint16_t)operation};
  *(Bound *)lua_newuserdata(L, sizeof(Bound)) = (Bound){call, function->body};
  lua_pushcclosure(L, dispatch, 1);
  lua_setfield(L, -2, function->name);
}

static void set_all(lua_State *L, State *state, const Function *functions, bool are_methods) {
  for (const Function *function = functions; function->name; function++) {
    if (state->restricted && is_restricted_function(functions, function)) continue;
    set_function(L, state, function, are_methods, 0);
  }
}

void set_functions(lua_State *L, State *state, const Function *functions) {
  set_all(L, state, functions, false);
}

void set_methods(lua_State *L, State *state, const Function *functions) {
  set_all(L, state, functions, true);
}
