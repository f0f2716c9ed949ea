// The C side of lua/tycho/bench.lua.
#include "base/clock.h"
#include "bind/arguments.h"
#include "bind/handle.h"
#include "bind/module.h"

static int read_clock(Call *call) {
  lua_pushnumber(call->L, clock_ms());
  return 1;
}

static void release_timer(void *timer) {
  tycho_timer_release(timer);
}

// start_timer(stream, head_start_ms)
static int start_timer(Call *call) {
  call_rename(call, "bench");
  Handle *handle = handle_push_private(call, release_timer);
  tycho_stream *stream = read_open_handle(call, 1, "the stream", KIND_STREAM)->object.stream;
  tycho_timer *timer = NULL;
  CHECK(call, tycho_timer_start(stream, &timer, read_number(call, 2, "the head start")));
  handle->object.any = timer;
  return 1;
}

// stop_timer(timer): the fields of a tycho_device_time, with the device as its id.
static int stop_timer(Call *call) {
  call_rename(call, "bench");
  Handle *handle = read_open_handle(call, 1, "the timer", KIND_PRIVATE);
  if (handle->release != release_timer) call_expected(call, 1, "the timer", "a timer");
  tycho_device_time time = {0};
  CHECK(call, tycho_timer_stop(&time, handle->object.any));
  handle_close(handle);
  lua_pushnumber(call->L, time.ms);
  lua_pushboolean(call->L, time.device_only);
  lua_pushstring(call->L, time.elsewhere ? tycho_device_id(time.elsewhere) : NULL);
  return 3;
}

const Function timer_functions[] = {
    {"clock_ms", read_clock, 0}, {"start_timer", start_timer, 2}, {"stop_timer", stop_timer, 1}, {0}};
