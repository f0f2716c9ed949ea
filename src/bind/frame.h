// The start of every call from Lua. frame.c and arguments.c call nothing of libtycho, so the tokenizer's
// module links them too. Each binding adds a dispatcher, which runs the body.
#ifndef TYCHO_BIND_FRAME_H
#define TYCHO_BIND_FRAME_H

#include "bind/call.h"

// The one upvalue of each function.
typedef struct Bound {
  Call call;  // as each call starts
  int (*body)(Call *call);
} Bound;

// Adds a function to the table on top of the stack. `state` must outlive it.
void frame_set_function(lua_State *L, State *state, const Function *function, bool is_method, int operation,
                        lua_CFunction dispatch);

// Pads or cuts the arguments to the arity.
void frame_fit_arguments(Call *call, int count);

// What a dispatcher does first.
static inline const Bound *frame_begin(Call *call, lua_State *L) {
  const Bound *bound = lua_touserdata(L, lua_upvalueindex(1));
  *call = bound->call;
  call->L = L;
  int count = lua_gettop(L);
  if (count != call->arity) frame_fit_arguments(call, count);
  return bound;
}

#endif
