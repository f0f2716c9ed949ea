// A host that caps Lua's memory: each allocation of opening and of pushing fails in turn.
#include <pthread.h>

#include "states.h"

enum { THREADS = 8 };

static _Thread_local long allowed = -1;  // allocations until they fail; negative for no end

static void *allocate_some(void *context, void *block, size_t old_size, size_t size) {
  if (size > old_size && allowed == 0) return NULL;
  if (size > old_size && allowed > 0) allowed--;
  return allocate(context, block, old_size, size);
}

static lua_State *new_capped_state(void) {
  lua_State *L = lua_newstate(allocate_some, NULL);
  CHECK(L != NULL);
  luaL_openlibs(L);
  return L;
}

// A failed attempt must not spoil the next one.
static tycho_status open_with(long allocations) {
  const tycho_lua_options options = {.restricted = true};
  lua_State *L = new_capped_state();
  allowed = allocations;
  tycho_status status = tycho_lua_open(L, &options);
  allowed = -1;
  if (status) {
    CHECK(status == TYCHO_ERROR_MEMORY && lua_gettop(L) == 0);
    OK(tycho_lua_open(L, &options));
  }
  CHECK(lua_gettop(L) == 1);
  run(L, "local tycho = require('tycho') assert(tycho.scope(tycho.device, 'cpu').use and not tycho.load)");
  run(L, "assert(jit.status(), 'the compiler stayed off')");
  lua_close(L);
  return status;
}

static int push_array(lua_State *L) {
  tycho_lua_push_array(L, lua_touserdata(L, 1));
  return 0;
}

static void pushing_gives_its_reference_back(void) {
  tycho_array *array = new_matrix(NULL, 1, 1, 0);
  lua_State *L = new_capped_state();
  OK(tycho_lua_open(L, NULL));
  long allocations = 0;
  for (int error = 1; error; allocations++) {
    allowed = allocations;
    error = lua_cpcall(L, push_array, array);
    allowed = -1;
    lua_settop(L, 0);
  }
  CHECK(allocations > 2);
  lua_close(L);
  tycho_array_release(array);
  check_nothing_leaked();
}

// Opening takes thousands of allocations, so threads share the attempts.
static void *fail_each_allocation(void *first) {
  long allocations = *(long *)first;
  while (open_with(allocations)) allocations += THREADS;
  CHECK(allocations > 100);
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  long firsts[THREADS];
  for (int i = 0; i < THREADS; i++) {
    firsts[i] = i;
    CHECK(pthread_create(&threads[i], NULL, fail_each_allocation, &firsts[i]) == 0);
  }
  for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
  REFUSED(tycho_lua_open(NULL, NULL));
  pushing_gives_its_reference_back();
  return 0;
}
