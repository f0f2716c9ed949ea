// Three allocators can be made to fail: Lua's, the C library's where Tycho calls it, and the backends'.
#include "faults.h"

#include <errno.h>
#include <lauxlib.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/device.h"
#include "imports.h"
#include "tycho/tycho.h"

typedef enum Allocator { NONE, LUA, HOST, DRIVER } Allocator;

// Tycho's threads allocate too.
static _Atomic Allocator failing;
static atomic_long asked, first_failure, last_failure;

static bool fails(Allocator allocator) {
  if (failing != allocator) return false;
  long number = ++asked;
  if (number < first_failure || number > last_failure) return false;
  errno = ENOMEM;
  return true;
}

void *faults_allocate_for_lua(void *context, void *block, size_t old_size, size_t size) {
  if (size > old_size && fails(LUA)) return NULL;
  if (size) return realloc(block, size);
  free(block);
  return NULL;
}

#define HOST_FAILS() (imports_called_by_tycho(__builtin_return_address(0)) && fails(HOST))

static void *failing_malloc(size_t size) {
  return HOST_FAILS() ? NULL : malloc(size);
}

static void *failing_calloc(size_t count, size_t size) {
  return HOST_FAILS() ? NULL : calloc(count, size);
}

static void *failing_realloc(void *block, size_t size) {
  return HOST_FAILS() ? NULL : realloc(block, size);
}

static int failing_posix_memalign(void **block, size_t alignment, size_t size) {
  return HOST_FAILS() ? ENOMEM : posix_memalign(block, alignment, size);
}

static char *failing_strdup(const char *text) {
  return HOST_FAILS() ? NULL : strdup(text);
}

static char *failing_strndup(const char *text, size_t most) {
  return HOST_FAILS() ? NULL : strndup(text, most);
}

static int failing_vasprintf(char **text, const char *format, va_list arguments) {
  return HOST_FAILS() ? -1 : vasprintf(text, format, arguments);
}

static int failing_asprintf(char **text, const char *format, ...) {
  if (HOST_FAILS()) return -1;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(text, format, arguments);
  va_end(arguments);
  return length;
}

static int failing_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                                  void *argument) {
  return HOST_FAILS() ? EAGAIN : pthread_create(thread, attributes, run, argument);
}

#define REDIRECT(name) imports_redirect(#name, (AnyFunction)failing_##name)

static bool redirect_host(void) {
  REDIRECT(posix_memalign);
  REDIRECT(strdup);
  REDIRECT(strndup);
  REDIRECT(asprintf);
  REDIRECT(vasprintf);
  REDIRECT(pthread_create);
  return REDIRECT(malloc) && REDIRECT(calloc) && REDIRECT(realloc);
}

// The pools' copies of the backends, by whether it is the CPU's.
static const Backend *real_backends[2];
static Backend failing_backends[2];

static tycho_status allocate_with(const Backend *real, int device, tycho_space space, void **data,
                                  size_t size) {
  if (fails(DRIVER)) return tycho_error_set(TYCHO_ERROR_MEMORY, "the driver is out of memory");
  return real->memory_allocate(device, space, data, size);
}

static tycho_status allocate_on_gpu(int device, tycho_space space, void **data, size_t size) {
  return allocate_with(real_backends[false], device, space, data, size);
}

static tycho_status allocate_on_cpu(int device, tycho_space space, void **data, size_t size) {
  return allocate_with(real_backends[true], device, space, data, size);
}

static void redirect_pools(tycho_device *device) {
  bool is_cpu = device->backend->memory_is_hosts;
  real_backends[is_cpu] = device->backend;
  failing_backends[is_cpu] = *device->backend;
  failing_backends[is_cpu].memory_allocate = is_cpu ? allocate_on_cpu : allocate_on_gpu;
  device->pools[0].backend = device->pools[1].backend = &failing_backends[is_cpu];
}

// pcall(allocator, first, last, fn, ...): calls `fn` while those of that allocator's allocations fail,
// counted from 1. Returns how many were asked for, and then what Lua's pcall would.
static int call_failing(lua_State *L) {
  static const char *const NAMES[] = {"lua", "host", "driver", NULL};
  Allocator allocator = (Allocator)(LUA + luaL_checkoption(L, 1, NULL, NAMES));
  first_failure = luaL_checklong(L, 2);
  last_failure = luaL_checklong(L, 3);
  asked = 0;
  failing = allocator;
  int error = lua_pcall(L, lua_gettop(L) - 4, LUA_MULTRET, 0);
  failing = NONE;
  lua_pushinteger(L, asked);
  lua_replace(L, 2);
  lua_pushboolean(L, !error);
  lua_replace(L, 3);
  return lua_gettop(L) - 1;
}

int faults_open(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"pcall", call_failing}, {0}};
  if (!redirect_host()) return luaL_error(L, "Tycho's libraries were not found to import malloc");
  for (int position = 0; tycho_device_at(position); position++) redirect_pools(tycho_device_at(position));
  lua_newtable(L);
  luaL_register(L, NULL, FUNCTIONS);
  return 1;
}
