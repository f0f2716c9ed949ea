// On SIGINT, `luajit`'s handler restores the default action and sets a hook, which raises at the next
// instruction. A blocking call runs no instruction, so its waits look for those two signs. Tycho installs no
// handler.
#include "bind/interrupts.h"

#include <lauxlib.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "tycho/interrupt.h"

// A coroutine of the one state that is watched, or NULL. In LuaJIT all coroutines of a state share their
// hook.
static lua_State *watched;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;  // the state may be closed on another thread

static bool sigint_has_handler(void) {
  struct sigaction action;
  return sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
         action.sa_handler != SIG_IGN;
}

static bool is_requested(void *unused) {
  pthread_mutex_lock(&mutex);
  bool has_hook = watched && lua_gethookmask(watched) == (LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT) &&
                  lua_gethookcount(watched) == 1;
  pthread_mutex_unlock(&mutex);
  return has_hook && !sigint_has_handler();
}

static int stop_watching(lua_State *L) {
  pthread_mutex_lock(&mutex);
  if (watched == *(lua_State **)lua_touserdata(L, 1)) watched = NULL;
  pthread_mutex_unlock(&mutex);
  return 0;
}

void interrupts_watch(lua_State *L) {
  if (gettid() != getpid() || !sigint_has_handler()) return;
  lua_State *coroutine = lua_newthread(L);
  luaL_ref(L, LUA_REGISTRYINDEX);
  *(lua_State **)lua_newuserdata(L, sizeof(void *)) = coroutine;
  lua_newtable(L);
  lua_pushcfunction(L, stop_watching);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  luaL_ref(L, LUA_REGISTRYINDEX);
  pthread_mutex_lock(&mutex);
  if (!watched) watched = coroutine;
  pthread_mutex_unlock(&mutex);
  tycho_interrupt_check hosts = tycho_interrupt_check_exchange(&(tycho_interrupt_check){is_requested, NULL});
  if (hosts.requested) tycho_interrupt_check_exchange(&hosts);
}
