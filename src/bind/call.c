// How a body reports the failures of the C API.
#include "bind/call.h"

#include <stdio.h>

void call_must(const Call *call, tycho_status status) {
  if (status == TYCHO_ERROR_MEMORY) tycho_memory_explain_error();
  if (status) call_raise(call, status, "%s", tycho_error_message());
}

int call_result(Call *call, tycho_status status, int results) {
  call->status = status;
  return results;
}

void rename_origin(const char *name) {
  tycho_origin origin = tycho_origin_exchange(NULL);
  (void)snprintf(origin.call, sizeof origin.call, "%s", name);
  tycho_origin_exchange(&origin);
}
