// Captures.
#include "tycho/graph.h"

tycho_status tycho_capture_refuse(const char *action) {
  return TYCHO_OK;
}
