// Giving out addresses without memory.
#include "core/placeholder.h"

#include "base/status.h"

static int open_recordings;
static uintptr_t used;

void placeholders_count_recording(int change) {
  open_recordings += change;
  if (!open_recordings) used = 0;
}

tycho_status placeholder_create(Storage **storage, size_t size, size_t remainder) {
  if (used > FIRST_PLACEHOLDER) return FAIL(MEMORY, "the function's arrays have over 2^61 bytes in all");
  uintptr_t begin = 2 * FIRST_PLACEHOLDER + used + remainder;
  TRY(storage_wrap(storage, (Extent){begin, begin + size}));
  (*storage)->is_placeholder = true;
  used += placeholder_span(remainder + size);
  return TYCHO_OK;
}

tycho_status placeholder_refuse(const Storage *storage) {
  if (!storage->moved) {
    return FAIL(
        UNSUPPORTED,
        "an array of a function that is being compiled has no memory yet, so a graph or another thread "
        "cannot use it; capture outside the function");
  }
  return FAIL(
      ARGUMENT,
      "the array is left over from recording a compiled function, and has no values; make the function "
      "return it");
}
