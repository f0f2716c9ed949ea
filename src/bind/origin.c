// Reading the Lua stack. Nothing here allocates.
#include "bind/origin.h"

#include <stdio.h>

#include "bind/context.h"
#include "bind/messages.h"

tycho_origin origin_of(const Call *call) {
  tycho_origin origin = {.tracking = call->state->origin_readers & FOR_TRACKING, .tag = current_range(call)};
  (void)snprintf(origin.call, sizeof origin.call, "%s", call->name);
  find_source(call->L, call->state, origin.source);
  return origin;
}
