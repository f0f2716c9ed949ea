// Measuring and freeing what a header describes.
#include "io/stored.h"

#include <stdlib.h>

#include "base/dtype.h"
#include "base/shape.h"

tycho_status stored_measure(Stored *stored) {
  if (shape_check(&stored->shape, stored->dtype)) return TYCHO_ERROR_IO;
  stored->nbytes = shape_count(&stored->shape) * dtype_size(stored->dtype);
  return TYCHO_OK;
}

void contents_free(Contents *contents) {
  free(contents->tensors);
  json_decref(contents->header);
}
