// What this binding adds to the frame of a call: origins, loans, and collect-and-retry.
#include "bind/dispatch.h"

#include "bind/collector.h"
#include "bind/frame.h"
#include "bind/loans.h"
#include "bind/origin.h"
#include "bind/restricted.h"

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
  Call call;
  const Bound *bound = frame_begin(&call, L);
  int results = call.state->origin_readers ? run_with_origin(&call, bound) : run(&call, bound);
  loans_settle(L, call.state);
  return results;
}

void set_function(lua_State *L, State *state, const Function *function, bool is_method, int operation) {
  frame_set_function(L, state, function, is_method, operation, dispatch);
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
