// Shapes and scalars as text.
#include <inttypes.h>
#include <stdio.h>

#include "base/dtype.h"
#include "base/shape.h"

ShapeText shape_text(const tycho_shape *shape) {
  ShapeText result = {"{"};
  size_t used = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64, axis ? ", " : "",
                             shape->dims[axis]);
  }
  result.text[used] = '}';
  return result;
}

ScalarText scalar_text(tycho_scalar value) {
  ScalarText result;
  switch (value.kind) {
    case TYCHO_SCALAR_SIGNED: (void)snprintf(result.text, sizeof result.text, "%" PRId64, value.as.i); break;
    case TYCHO_SCALAR_UNSIGNED:
      (void)snprintf(result.text, sizeof result.text, "%" PRIu64, value.as.u);
      break;
    default: (void)snprintf(result.text, sizeof result.text, "%.16g", value.as.f);
  }
  return result;
}
