// Reading the Lua stack. Nothing here allocates.
#include "bind/origin.h"

#include <stdio.h>
#include <string.h>

#include "bind/context.h"

static bool starts_with(const char *text, const char *prefix) {
  return prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

void find_source(const Call *call, char source[TYCHO_SOURCE_SIZE]) {
  lua_State *L = call->L;
  lua_Debug frame;
  for (int level = 1; lua_getstack(L, level, &frame) && lua_getinfo(L, "Sl", &frame); level++) {
    bool ours = starts_with(frame.source, call->state->lua_folder) || starts_with(frame.source, OWN_CHUNK);
    if (frame.currentline <= 0 || ours) continue;
    (void)snprintf(source, TYCHO_SOURCE_SIZE, "%s:%d", frame.short_src, frame.currentline);
    return;
  }
  source[0] = '\0';
}

tycho_origin origin_of(const Call *call) {
  tycho_origin origin = {.tracking = call->state->origin_readers & FOR_TRACKING, .tag = current_range(call)};
  (void)snprintf(origin.call, sizeof origin.call, "%s", call->name);
  find_source(call, origin.source);
  return origin;
}
