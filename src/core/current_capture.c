// Each thread's innermost capture.
#include "core/current_capture.h"

#include <stdatomic.h>

#include "base/status.h"
#include "tycho/graph.h"

static _Thread_local struct Capture *innermost;
static _Thread_local bool innermost_is_program;
static _Thread_local unsigned refusals;
static atomic_int capturing_threads;  // cheaper to read than a library's thread-local variable

struct Capture *current_capture(void) {
  return __builtin_expect(atomic_load_explicit(&capturing_threads, memory_order_relaxed), 0) ? innermost
                                                                                             : NULL;
}

void set_current_capture(struct Capture *capture, bool is_program) {
  capturing_threads += (capture != NULL) - (innermost != NULL);
  innermost = capture;
  innermost_is_program = is_program;
}

bool is_recording_program(void) {
  return current_capture() && innermost_is_program;
}

unsigned refusals_in_programs(void) {
  return refusals;
}

tycho_status tycho_capture_refuse(const char *action) {
  if (!current_capture()) return TYCHO_OK;
  refusals += innermost_is_program;
  const char *remedy = innermost_is_program ? " in a compiled function, whose work runs only later; do that "
                                              "outside the function, and choose between values with `where`"
                                            : "";
  return FAIL(UNSUPPORTED, "%s cannot be captured%s", action ? action : "this call", remedy);
}
