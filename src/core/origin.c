// Each thread's origin.
#include "core/origin.h"

#include <stdatomic.h>

static _Thread_local tycho_origin current;
static atomic_bool ever_set;  // by any thread; cheaper to read than a library's thread-local variable

const tycho_origin *current_origin(void) {
  return __builtin_expect(atomic_load_explicit(&ever_set, memory_order_relaxed), 0) ? &current : NULL;
}

tycho_origin tycho_origin_exchange(const tycho_origin *origin) {
  tycho_origin before = current;
  current = origin ? *origin : (tycho_origin){0};
  current.call[TYCHO_CALL_SIZE - 1] = current.source[TYCHO_SOURCE_SIZE - 1] = '\0';
  if (origin && !ever_set) ever_set = true;
  return before;
}
