// Each thread's innermost capture.
#include "core/current_capture.h"

#include <stdatomic.h>

#include "base/status.h"
#include "tycho/graph.h"

static _Thread_local struct Capture *innermost;
static atomic_int capturing_threads;  // cheaper to read than a library's thread-local variable

struct Capture *current_capture(void) {
  return __builtin_expect(atomic_load_explicit(&capturing_threads, memory_order_relaxed), 0) ? innermost
                                                                                             : NULL;
}

void set_current_capture(struct Capture *capture) {
  capturing_threads += (capture != NULL) - (innermost != NULL);
  innermost = capture;
}

tycho_status tycho_capture_refuse(const char *action) {
  if (!current_capture()) return TYCHO_OK;
  return FAIL(UNSUPPORTED, "%s cannot be captured", action ? action : "this call");
}
