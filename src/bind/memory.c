// tycho.memory.
#include "bind/arguments.h"
#include "bind/context.h"
#include "bind/handle.h"
#include "bind/module.h"
#include "bind/results.h"

static tycho_space read_pool_options(Call *call, int index) {
  read_options(call, index, ALLOW(device) | ALLOW(pinned));
  return read_flag(call, OPTION(call, pinned), "pinned") ? TYCHO_SPACE_HOST : TYCHO_SPACE_DEVICE;
}

static void push_stats(lua_State *L, tycho_memory_stats now) {
  lua_newtable(L);
  set_number(L, "in_use", (double)now.in_use);
  set_number(L, "cached", (double)now.cached);
  set_number(L, "peak", (double)now.peak);
  if (now.limit != TYCHO_NO_LIMIT) set_number(L, "limit", (double)now.limit);
  set_number(L, "driver_allocations", (double)now.driver_allocations);
  set_number(L, "live_objects", (double)now.live_objects);
}

static int stats(Call *call) {
  tycho_space space = read_pool_options(call, 1);
  push_stats(call->L, tycho_memory_get_stats(chosen_device(call), space));
  return 1;
}

static void set_amounts(lua_State *L, const tycho_array_group *group) {
  set_number(L, "count", (double)group->count);
  set_number(L, "nbytes", (double)group->nbytes);
  set_text(L, "source", group->source);
}

static void set_sources(lua_State *L, const tycho_array_group *totals, size_t count) {
  lua_newtable(L);
  for (size_t i = 0; i < count; i++) {
    if (!*totals[i].source) continue;
    lua_newtable(L);
    set_amounts(L, &totals[i]);
    lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
  }
  lua_setfield(L, -2, "sources");
}

// census(options): what `report` returns, without its metatable.
static int census(Call *call) {
  lua_State *L = call->L;
  call_rename(call, "report");
  tycho_space space = read_pool_options(call, 1);
  tycho_device *device = chosen_device(call);
  Handle *holder = handle_push_buffer(call);
  tycho_array_group *groups = NULL;
  size_t count = 0;
  CHECK(call, tycho_memory_census(&groups, &count, device, space));
  holder->object.any = groups;
  push_stats(L, tycho_memory_get_stats(device, space));
  set_flag(L, "pinned", space == TYCHO_SPACE_HOST);
  push_device(call, device);
  lua_setfield(L, -2, "device");
  lua_newtable(L);
  for (size_t i = 0; i < count; i++) {
    push_array_form(L, groups[i].dtype, &groups[i].shape);
    set_amounts(L, &groups[i]);
    lua_rawseti(L, -2, (int)i + 1);
  }
  lua_setfield(L, -2, "groups");
  set_sources(L, groups, tycho_memory_total_by_source(groups, count));
  handle_close(holder);
  return 1;
}

const Function census_functions[] = {{"census", census, 1}, {0}};

static int set_limit(Call *call) {
  tycho_space space = read_pool_options(call, 2);
  size_t limit = is_given(call, 1) ? read_size(call, 1, "the limit") : TYCHO_NO_LIMIT;
  return call_result(call, tycho_memory_set_limit(chosen_device(call), space, limit), 0);
}

static int trim(Call *call) {
  tycho_space space = read_pool_options(call, 1);
  return call_result(call, tycho_memory_trim(chosen_device(call), space), 0);
}

static bool read_switch(const Call *call) {
  if (!is_given(call, 1)) call_expected(call, 1, "the argument", "true or false");
  return read_flag(call, 1, "the argument");
}

static int set_auto_collect(Call *call) {
  call->state->auto_collect = read_switch(call);
  return 0;
}

static int set_tracking(Call *call) {
  int others = call->state->origin_readers & ~FOR_TRACKING;
  call->state->origin_readers = others | (read_switch(call) ? FOR_TRACKING : 0);
  return 0;
}

const Function memory_functions[] = {
    {"stats", stats, 1},
    {"set_limit", set_limit, 2},
    {"trim", trim, 1},
    {"set_auto_collect", set_auto_collect, 1},
    {"set_tracking", set_tracking, 1},
    {0},
};
