// Event.
#include "bind/arguments.h"
#include "bind/context.h"
#include "bind/handle.h"
#include "bind/module.h"

static int create(Call *call) {
  read_options(call, 1, ALLOW_PLACE);
  Handle *handle = handle_push(call, KIND_EVENT);
  handle->device = chosen_device(call);
  return call_result(call, tycho_event_create(&handle->object.event, handle->device), 1);
}

const Function event_constructors[] = {{"Event", create, 1}, {0}};

static tycho_event *self(const Call *call) {
  return read_open_handle(call, 1, "the event", KIND_EVENT)->object.event;
}

static int record(Call *call) {
  read_positional_stream(call, 2);
  tycho_event *event = self(call);
  lua_pushvalue(call->L, 1);
  return call_result(call, tycho_event_record(chosen_stream(call, tycho_event_device(event)), event), 1);
}

static int synchronize(Call *call) {
  return call_result(call, tycho_event_synchronize(self(call)), 0);
}

static int query(Call *call) {
  bool done = false;
  CHECK(call, tycho_event_query(self(call), &done));
  lua_pushboolean(call->L, done);
  return 1;
}

static int elapsed_ms(Call *call) {
  double ms = 0;
  tycho_event *start = self(call),
              *stop = read_open_handle(call, 2, "the stop event", KIND_EVENT)->object.event;
  CHECK(call, tycho_event_elapsed_ms(&ms, start, stop));
  lua_pushnumber(call->L, ms);
  return 1;
}

static int get_fd(Call *call) {
  int fd = -1;
  tycho_event *event = read_handle(call, 1, "self", KIND_EVENT)->object.event;
  if (event) CHECK(call, tycho_event_fd(event, &fd));
  lua_pushinteger(call->L, fd);
  return 1;
}

static void close_event(Handle *handle) {
  tycho_event_release(handle->object.event);
}

static const Function METHODS[] = {
    {"record", record, 2},
    {"synchronize", synchronize, 1},
    {"query", query, 1},
    {"elapsed_ms", elapsed_ms, 2},
    {0},
};
static const Function *const METHOD_LISTS[] = {handle_methods, METHODS, NULL};
static const Function PROPERTIES[] = {{"fd", get_fd, 1}, {"device", handle_get_device, 1}, {0}};
static const Function METAMETHODS[] = {{"__tostring", handle_tostring, 1}, {0}};

const Type event_type = {"Event", close_event, METHOD_LISTS, PROPERTIES, METAMETHODS};
