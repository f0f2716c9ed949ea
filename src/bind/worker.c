// Calling one of Tycho's Lua modules on a thread and in a Lua state of its own, for
// lua/tycho/models/loading.lua.
//
// The thread owns the state until it is done, and then the script does. Whichever of the two lets go last
// frees it, so a release never waits.
#include <errno.h>
#include <fcntl.h>
#include <lualib.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "bind/arguments.h"
#include "bind/handle.h"
#include "bind/module.h"
#include "bind/transfer.h"
#include "tycho/interrupt.h"
#include "tycho/lua.h"

// The registry's key for the job, and later for its result.
#define JOB_KEY "tycho.job"

enum { INSTRUCTIONS_PER_CHECK = 1000 };

typedef struct Worker {
  lua_State *L;  // once it is done, the result or the error is on top
  int fd;
  pid_t process;
  bool has_thread, has_failed;
  atomic_bool is_done, is_released;
} Worker;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_ended = PTHREAD_COND_INITIALIZER;
static int running;
static atomic_bool is_exiting;
static _Thread_local Worker *own;

static bool is_unwanted(void *worker) {
  return ((Worker *)worker)->is_released || is_exiting;
}

// It raises once, as Ctrl-C does, so that the cleanup can run.
static void stop_if_unwanted(lua_State *L, lua_Debug *frame) {
  if (!is_unwanted(own)) return;
  lua_sethook(L, NULL, 0, 0);
  luaL_error(L, "interrupted!");
}

static int call_module(lua_State *L) {
  luaL_openlibs(L);
  if (tycho_lua_open(L, NULL)) return luaL_error(L, "%s", tycho_error_message());
  lua_sethook(L, stop_if_unwanted, LUA_MASKCOUNT, INSTRUCTIONS_PER_CHECK);
  lua_getfield(L, LUA_REGISTRYINDEX, JOB_KEY);
  lua_getglobal(L, "require");
  lua_rawgeti(L, -2, 1);
  lua_call(L, 1, 1);
  lua_rawgeti(L, -2, 2);
  lua_call(L, 1, 1);
  lua_gc(L, LUA_GCCOLLECT, 0);  // or closing the state would be left with that work
  luaL_checkstack(L, TRANSFER_STACK, "the result");
  lua_setfield(L, LUA_REGISTRYINDEX, JOB_KEY);
  return 0;
}

static void destroy(Worker *worker) {
  if (worker->L) lua_close(worker->L);
  if (worker->fd >= 0) close(worker->fd);
  free(worker);
}

static void *work(void *argument) {
  Worker *worker = own = argument;
  pthread_setname_np(pthread_self(), "tycho-load");
  tycho_interrupt_check_exchange(&(tycho_interrupt_check){is_unwanted, worker});
  worker->has_failed = lua_cpcall(worker->L, call_module, NULL) != 0;
  if (!worker->has_failed) lua_getfield(worker->L, LUA_REGISTRYINDEX, JOB_KEY);
  lua_sethook(worker->L, NULL, 0, 0);
  tycho_interrupt_check_exchange(NULL);

  pthread_mutex_lock(&mutex);
  worker->is_done = true;
  (void)eventfd_write(worker->fd, 1);
  bool is_ours = worker->is_released;
  worker->has_thread = false;
  pthread_mutex_unlock(&mutex);
  if (is_ours) destroy(worker);

  pthread_mutex_lock(&mutex);
  running--;
  pthread_cond_signal(&has_ended);
  pthread_mutex_unlock(&mutex);
  return NULL;
}

// The libraries that a worker calls are torn down at exit, so it must have stopped by then.
static void stop_all(void) {
  pthread_mutex_lock(&mutex);
  is_exiting = true;
  while (running) pthread_cond_wait(&has_ended, &mutex);
  pthread_mutex_unlock(&mutex);
}

// A forked child has none of the threads, one of which may have held the mutex.
static void forget_all(void) {
  pthread_mutex_init(&mutex, NULL);
  running = 0;
}

// A forked child's copy of the state may be in the middle of a change, so it is left alone.
static void release(void *object) {
  Worker *worker = object;
  if (worker->process != getpid()) return;
  pthread_mutex_lock(&mutex);
  bool is_ours = !worker->has_thread;
  worker->is_released = true;
  pthread_mutex_unlock(&mutex);
  if (is_ours) destroy(worker);
}

static int launch(Worker *worker) {
  static bool has_handlers;
  pthread_mutex_lock(&mutex);
  has_handlers = has_handlers || (pthread_atfork(NULL, NULL, forget_all) == 0 && atexit(stop_all) == 0);
  int error = has_handlers ? thread_start(NULL, work, worker) : ENOMEM;
  worker->has_thread = !error;
  running += !error;
  pthread_mutex_unlock(&mutex);
  return error;
}

// Keeps the script's list of the module's name and its argument in the worker's registry.
static int receive_job(lua_State *L) {
  transfer_value(L, lua_touserdata(L, 1));
  lua_setfield(L, LUA_REGISTRYINDEX, JOB_KEY);
  return 0;
}

static void close_descriptor(void *fd) {
  close((int)(intptr_t)fd);
}

// start_worker({ module, argument }): the worker, then the holder and the number of a descriptor that becomes
// readable once it is done. That one outlives the worker, since the host's loop may still be watching it.
static int start(Call *call) {
  lua_State *L = call->L;
  call_rename(call, "load_async");
  if (!lua_istable(L, 1)) call_expected(call, 1, "the job", "a table");
  Handle *handle = handle_push_private(call, release);
  Handle *holder = handle_push_private(call, close_descriptor);
  luaL_checkstack(L, TRANSFER_STACK + 2, "the argument");
  Worker *worker = handle->object.any = malloc(sizeof *worker);
  if (!worker) call_raise(call, TYCHO_ERROR_MEMORY, "out of host memory");
  *worker = (Worker){.L = luaL_newstate(), .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .process = getpid()};
  int fd = worker->fd < 0 ? -1 : fcntl(worker->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (fd < 0) call_raise(call, TYCHO_ERROR_IO, "cannot open a descriptor: %s", strerror(errno));
  holder->object.any = (void *)(intptr_t)fd;  // NOLINT(performance-no-int-to-ptr)
  lua_pushvalue(L, 1);
  if (!worker->L || lua_cpcall(worker->L, receive_job, L))
    call_raise(call, TYCHO_ERROR_MEMORY, "cannot hand the options to another Lua state");
  lua_pop(L, 1);
  int error = launch(worker);
  if (error) call_raise(call, TYCHO_ERROR_MEMORY, "cannot start a thread: %s", strerror(error));
  lua_pushinteger(L, fd);
  return 3;
}

static Handle *read_worker(Call *call) {
  call_rename(call, "load_async");
  Handle *handle = read_open_handle(call, 1, "the worker", KIND_PRIVATE);
  if (handle->release != release) call_expected(call, 1, "the worker", "a worker");
  if (((Worker *)handle->object.any)->process != getpid())
    call_raise(call, TYCHO_ERROR_DEVICE, "the load was started before this process was forked");
  return handle;
}

// worker_is_done(worker, ms): waits for at most that long.
static int is_done(Call *call) {
  Worker *worker = read_worker(call)->object.any;
  int ms = (int)read_integer(call, 2, "ms");
  if (ms > 0) (void)poll(&(struct pollfd){.fd = worker->fd, .events = POLLIN}, 1, ms);
  lua_pushboolean(call->L, worker->is_done);
  return 1;
}

// close_worker(worker or holder): stops a worker that is not done.
static int close_either(Call *call) {
  handle_close(read_handle(call, 1, "the worker", KIND_PRIVATE));
  return 0;
}

static int receive_result(lua_State *L) {
  transfer_value(L, lua_touserdata(L, 1));
  return 1;
}

// worker_result(worker): of one that is done, whether it succeeded, and a copy of its result or error.
static int get_result(Call *call) {
  lua_State *L = call->L;
  lua_pushcfunction(L, receive_result);
  Handle *handle = read_worker(call);
  Worker *worker = handle->object.any;
  if (!worker->is_done) call_raise(call, TYCHO_ERROR_ARGUMENT, "the worker is not done");
  lua_pushlightuserdata(L, worker->L);
  handle->object.any = NULL;  // so that no finalizer reaches the state during the copy
  int top = lua_gettop(worker->L), error = lua_pcall(L, 1, 1, 0);
  lua_settop(worker->L, top);
  handle->object.any = worker;
  if (error) return lua_error(L);
  lua_pushboolean(L, !worker->has_failed);
  lua_insert(L, -2);
  return 2;
}

const Function worker_functions[] = {{"start_worker", start, 1},
                                     {"worker_is_done", is_done, 2},
                                     {"close_worker", close_either, 1},
                                     {"worker_result", get_result, 1},
                                     {0}};
