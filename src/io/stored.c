// Measuring and freeing what a header describes.
#include "io/stored.h"

#include <stdlib.h>

#include "base/shape.h"

tycho_status stored_measure(Stored *stored) {
  size_t nbytes = 0;
  if (shape_measure(&nbytes, &stored->shape, stored->dtype)) return TYCHO_ERROR_IO;
  stored->nbytes = (int64_t)nbytes;
  return TYCHO_OK;
}

void contents_free(Contents *contents) {
  free(contents->tensors);
  json_release(contents->header);
}
