// tycho_memory_explain_error adds to a pool's refusal, and to no other message.
#include <string.h>

#include "check.h"

static void be_refused(void) {
  tycho_array *array = NULL;
  CHECK(tycho_array_create(NULL, &array, &(tycho_shape){0}, TYCHO_BOOL, NULL) == TYCHO_ERROR_MEMORY);
}

static bool is_explained(void) {
  tycho_memory_explain_error();
  return strstr(tycho_error_message(), "the largest arrays hold");
}

int main(void) {
  tycho_stream *stream = new_stream();
  tycho_array *held = new_matrix(stream, 16, 16, 0);
  OK(tycho_memory_set_limit(default_device(), TYCHO_SPACE_DEVICE, 1024));
  be_refused();
  CHECK(is_explained());

  be_refused();
  tycho_scratch *scratch = NULL;
  CHECK(tycho_scratch_create(stream, &scratch, SIZE_MAX) == TYCHO_ERROR_MEMORY);
  CHECK(!is_explained());

  tycho_array_release(held);
  tycho_stream_release(stream);
  check_nothing_leaked();
}
