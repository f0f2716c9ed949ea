// `require("tycho_probe")`: what specs need and no script can do. It holds streams back, so that a race
// repeats, and makes the backend fail. It reaches into the core's structs for that, and checks nothing.
#include <errno.h>
#include <lauxlib.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>

#include "bind/handle.h"
#include "core/stream.h"

typedef struct Gate {
  References references;  // the Lua function that opens it, and the queued wait
  sem_t opened;
  long timeout_ms;
} Gate;

static void gate_release(Gate *gate) {
  if (!references_drop(&gate->references)) return;
  sem_destroy(&gate->opened);
  free(gate);
}

static void gate_wait(void *context) {
  Gate *gate = context;
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  long nanoseconds = deadline.tv_nsec + gate->timeout_ms % 1000 * 1000000;
  deadline.tv_sec += gate->timeout_ms / 1000 + nanoseconds / 1000000000;
  deadline.tv_nsec = nanoseconds % 1000000000;
  while (sem_timedwait(&gate->opened, &deadline) != 0 && errno == EINTR) continue;
  gate_release(gate);
}

static int gate_open(lua_State *L) {
  sem_post(&(*(Gate **)lua_touserdata(L, lua_upvalueindex(1)))->opened);
  return 0;
}

static int gate_finalize(lua_State *L) {
  gate_release(*(Gate **)lua_touserdata(L, 1));
  return 0;
}

// hold(stream, ms): the stream stands still for that long, or until the returned function is called.
static int hold(lua_State *L) {
  const Handle *stream = lua_touserdata(L, 1);
  long timeout_ms = luaL_checklong(L, 2);
  Gate **box = lua_newuserdata(L, sizeof(void *));
  Gate *gate = *box = malloc(sizeof *gate);
  if (!gate) return luaL_error(L, "out of memory");
  *gate = (Gate){.references = 2, .timeout_ms = timeout_ms};
  sem_init(&gate->opened, 0, 0);
  lua_newtable(L);
  lua_pushcfunction(L, gate_finalize);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_pushcclosure(L, gate_open, 1);
  if (tycho_stream_enqueue(stream->object.stream, gate_wait, gate))
    return luaL_error(L, "%s", tycho_error_message());
  return 1;
}

static const Backend *real_backend;
static Backend faulty_backend;
static tycho_device *faulty_device;

static tycho_status destroy_fence_and_fail(Fence fence) {
  faulty_device->backend = real_backend;
  (void)real_backend->fence_destroy(fence);
  return tycho_error_set(TYCHO_ERROR_DEVICE, "injected failure");
}

static tycho_status fail_if_timed(Fence *fence, int device, bool timed) {
  if (!timed) return real_backend->fence_create(fence, device, timed);
  faulty_device->backend = real_backend;
  return tycho_error_set(TYCHO_ERROR_DEVICE, "injected failure");
}

static Backend *replace_backend(lua_State *L) {
  faulty_device = ((const Handle *)lua_touserdata(L, 1))->device;
  real_backend = faulty_device->backend;
  faulty_backend = *real_backend;
  faulty_device->backend = &faulty_backend;
  return &faulty_backend;
}

// These take a device. The failure's message contains "injected failure".
static int fail_next_event_release(lua_State *L) {
  replace_backend(L)->fence_destroy = destroy_fence_and_fail;
  return 0;
}

static int fail_next_timed_fence(lua_State *L) {
  replace_backend(L)->fence_create = fail_if_timed;
  return 0;
}

static tycho_status skip_wait(Queue queue, Fence fence) {
  return TYCHO_OK;
}

// drop_waits(device), before its first use: from now on none of its streams waits for another.
static int drop_waits(lua_State *L) {
  replace_backend(L)->queue_wait = skip_wait;
  return 0;
}

// Each of these takes the core's lock, and so never returns to a caller that holds it.
#define WITH_LOCK_FREE(slot, parameters, arguments)                               \
  static tycho_status unlocked_##slot parameters {                                \
    (void)tycho_memory_get_stats(faulty_device, TYCHO_SPACE_DEVICE);              \
    return real_backend->slot arguments; /* NOLINT(bugprone-macro-parentheses) */ \
  }
// clang-format off
WITH_LOCK_FREE(memory_allocate, (int device, tycho_space space, void **data, size_t size), (device, space, data, size))
WITH_LOCK_FREE(memory_free, (int device, tycho_space space, void *data, size_t size), (device, space, data, size))
WITH_LOCK_FREE(queue_create, (Queue *queue, int device, int priority), (queue, device, priority))
WITH_LOCK_FREE(queue_destroy, (Queue queue), (queue))
WITH_LOCK_FREE(recorder_create, (Recorder **recorder, Queue *queue, int device), (recorder, queue, device))
WITH_LOCK_FREE(recorder_finish, (Recorder *recorder, Replay **replay), (recorder, replay))
WITH_LOCK_FREE(replay_destroy, (Replay *replay), (replay))
// clang-format on

// hang_if_locked(device), before its first use: for the driver's calls that can wait.
static int hang_if_locked(lua_State *L) {
  Backend *backend = replace_backend(L);
  faulty_device->pools[0].backend = faulty_device->pools[1].backend = backend;
  backend->memory_allocate = unlocked_memory_allocate;
  backend->memory_free = unlocked_memory_free;
  backend->queue_create = unlocked_queue_create;
  backend->queue_destroy = unlocked_queue_destroy;
  backend->recorder_create = unlocked_recorder_create;
  backend->recorder_finish = unlocked_recorder_finish;
  backend->replay_destroy = unlocked_replay_destroy;
  return 0;
}

TYCHO_API int luaopen_tycho_probe(lua_State *L);

int luaopen_tycho_probe(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"hold", hold},
                                       {"drop_waits", drop_waits},
                                       {"hang_if_locked", hang_if_locked},
                                       {"fail_next_event_release", fail_next_event_release},
                                       {"fail_next_timed_fence", fail_next_timed_fence},
                                       {0}};
  lua_newtable(L);
  luaL_register(L, NULL, FUNCTIONS);
  return 1;
}
