// Letting Ctrl-C in `luajit` end a blocking call.
#ifndef TYCHO_BIND_INTERRUPTS_H
#define TYCHO_BIND_INTERRUPTS_H

#include <lua.h>

// For a new state. It does nothing unless this is the main thread, SIGINT has a handler, and the host has set
// no interrupt check of its own.
void interrupts_watch(lua_State *L);

static inline int interrupts_do_nothing(lua_State *L) {
  return 0;
}

// For a call that was interrupted: runs the pending hook, which raises. Left pending, it would raise a second
// error after the script had caught the first.
static inline void interrupts_deliver(lua_State *L) {
  lua_pushcfunction(L, interrupts_do_nothing);
  lua_call(L, 0, 0);
}

#endif
