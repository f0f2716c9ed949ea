// When to collect. A fixed threshold would collect at every allocation once the live bytes reached it.
#include "bind/collector.h"

// By tycho_space. Pinned memory is the scarcer kind.
static const size_t FLOORS[] = {(size_t)1 << 30, (size_t)256 << 20};

__attribute__((cold, noinline)) void collect_garbage(lua_State *L) {
  bool running = lua_gc(L, LUA_GCISRUNNING, 0);
  lua_gc(L, LUA_GCCOLLECT, 0);
  if (!running) lua_gc(L, LUA_GCSTOP, 0);  // a full collection restarts a stopped collector
}

static Survivors *survivors_of(State *state, tycho_device *device) {
  Survivors *slot = state->survivors;
  while (slot->device && slot->device != device && slot < &state->survivors[MAX_WATCHED_DEVICES - 1]) slot++;
  slot->device = device;
  return slot;
}

void collect_if_due(const Call *call, tycho_device *device, tycho_space space) {
  size_t *survivors = &survivors_of(call->state, device)->bytes[space];
  if (!call->state->auto_collect || call->state->open_recordings) return;
  size_t in_use = tycho_memory_in_use(device, space);
  if (in_use <= FLOORS[space] || in_use <= 2 * *survivors) return;
  *survivors = in_use;  // so that an allocation by a finalizer does not collect again
  collect_garbage(call->L);
  *survivors = tycho_memory_in_use(device, space);
}
