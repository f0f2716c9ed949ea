// Measuring and freeing what a header describes.
#include "io/stored.h"

#include <stdlib.h>
#include <string.h>

#include "base/shape.h"
#include "base/status.h"

tycho_status stored_measure(Stored *stored) {
  size_t nbytes = 0;
  if (shape_measure(&nbytes, &stored->shape, stored->dtype)) return TYCHO_ERROR_IO;
  stored->nbytes = (int64_t)nbytes;
  return TYCHO_OK;
}

tycho_status stored_set_problem(Stored *stored) {
  *stored = (Stored){.name = stored->name, .problem = strdup(tycho_error_message())};
  return stored->problem ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

void stored_free(Stored *stored) {
  free(stored->name);
  free(stored->problem);
}

void contents_free(Contents *contents) {
  for (size_t i = 0; i < contents->count; i++) stored_free(&contents->tensors[i]);
  free(contents->tensors);
  json_release(contents->header);
}
