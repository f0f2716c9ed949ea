// The C side of lua/tycho/profile/init.lua.
#include <string.h>

#include "bind/arguments.h"
#include "bind/context.h"
#include "bind/handle.h"
#include "bind/module.h"
#include "bind/results.h"

// The spans point at each other and at their streams. Each gets one table, which a map holds by its address.
enum { TABLES = 3 };

// True if the table is new.
static bool push_table_of(lua_State *L, const void *address) {
  lua_pushlightuserdata(L, (void *)address);
  lua_rawget(L, TABLES);
  if (lua_istable(L, -1)) return false;
  lua_pop(L, 1);
  lua_newtable(L);
  lua_pushlightuserdata(L, (void *)address);
  lua_pushvalue(L, -2);
  lua_rawset(L, TABLES);
  return true;
}

static void set_stream(const Call *call, const char *key, const tycho_profiled_stream *stream) {
  lua_State *L = call->L;
  if (!stream) return;
  if (push_table_of(L, stream)) {
    set_text(L, "name", stream->name);
    push_device(call, stream->device);
    lua_setfield(L, -2, "device");
  }
  lua_setfield(L, -2, key);
}

static void set_arrays(lua_State *L, const char *key, const tycho_span *span, bool written) {
  lua_newtable(L);
  for (const tycho_span_array *array = span->arrays; array < span->arrays + span->array_count; array++) {
    if (array->written != written) continue;
    push_array_form(L, array->dtype, &array->shape);
    lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
  }
  lua_setfield(L, -2, key);
}

// Returns the name of the list that it belongs in.
static const char *push_span(const Call *call, const tycho_span *span) {
  lua_State *L = call->L;
  push_table_of(L, span);
  set_text(L, "call", span->origin.call);
  set_text(L, "source", span->origin.source);
  set_number(L, "range", (double)span->origin.tag);
  set_number(L, "start_ms", span->start_ms);
  set_number(L, "duration_ms", span->duration_ms);
  set_stream(call, "stream", span->stream);
  set_stream(call, "awaited_stream", span->awaited_stream);
  if (span->awaited) {
    push_table_of(L, span->awaited);
    lua_setfield(L, -2, "awaited");
  }
  if (span->kind == TYCHO_SPAN_BLOCK) {
    set_string(L, "reason", span->name);
    return "blocks";
  }
  set_number(L, "queued_ms", span->queued_ms);
  if (span->kind != TYCHO_SPAN_OPERATION) {
    set_flag(L, "inserted", span->kind == TYCHO_SPAN_INSERTED_WAIT);
    return "waits";
  }
  set_string(L, "name", span->name);
  set_arrays(L, "inputs", span, false);
  set_arrays(L, "outputs", span, true);
  return "operations";
}

static void push_recording(const Call *call, const tycho_profile *profile) {
  lua_State *L = call->L;
  static const char *const LISTS[] = {"operations", "waits", "blocks"};
  tycho_profile_totals totals = tycho_profile_get_totals(profile);
  lua_newtable(L);
  set_number(L, "clock_ms", totals.clock_ms);
  set_number(L, "wall_ms", totals.wall_ms);
  set_number(L, "dropped", (double)totals.dropped);
  for (size_t i = 0; i < sizeof LISTS / sizeof *LISTS; i++) {
    lua_newtable(L);
    lua_setfield(L, -2, LISTS[i]);
  }
  const tycho_span *span = NULL;
  for (size_t position = 0; (span = tycho_profile_span_at(profile, position)); position++) {
    lua_getfield(L, -2, push_span(call, span));
    lua_insert(L, -2);
    lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
    lua_pop(L, 1);
  }
}

static void release_profile(void *profile) {
  tycho_profile_release(profile);
}

// record(fn): the recording, or nil and what `fn` raised. Lua cannot yield out of a call from C, so the
// profile ends here whatever happens.
static int record(Call *call) {
  lua_State *L = call->L;
  call_rename(call, "profile");
  Handle *holder = handle_push_private(call, release_profile);
  lua_newtable(L);
  lua_pushnil(L);
  lua_pushvalue(L, 1);
  call_must(call, tycho_profile_begin());
  tycho_origin_exchange(NULL);  // work from the host's own C functions is not this call's
  call->state->origin_readers |= FOR_PROFILE;
  bool raised = lua_pcall(L, 0, 0, 0);
  call->state->origin_readers &= ~FOR_PROFILE;
  tycho_profile *profile = NULL;
  call_must(call, tycho_profile_end(raised ? NULL : &profile));
  if (raised) return 2;
  holder->object.any = profile;
  push_recording(call, profile);
  handle_close(holder);
  return 1;
}

// begin_range(name): the mark to end it with. It is a string, since a number might not hold all of its bits.
static int begin_range(Call *call) {
  call_rename(call, "range");
  uint64_t mark = tycho_range_begin(read_string(call, 1, "the name"));
  lua_pushlstring(call->L, (const char *)&mark, sizeof mark);
  return 1;
}

static int end_range(Call *call) {
  uint64_t mark = 0;
  if (lua_type(call->L, 1) != LUA_TSTRING || lua_objlen(call->L, 1) != sizeof mark)
    call_expected(call, 1, "the mark", "one from begin_range");
  memcpy(&mark, lua_tostring(call->L, 1), sizeof mark);
  tycho_range_end(mark);
  return 0;
}

// save_text(path, text)
static int save_text(Call *call) {
  call_rename(call, "save");
  const char *path = read_string(call, 1, "the path"), *text = read_string(call, 2, "the text");
  return call_result(call, tycho_file_save(path, text, strlen(text)), 0);
}

const Function profile_functions[] = {{"record", record, 1},
                                      {"begin_range", begin_range, 1},
                                      {"end_range", end_range, 1},
                                      {"save_text", save_text, 2},
                                      {0}};
