// Numbers, shapes and scalars as text.
#include "base/printing.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/dtype.h"
#include "base/shape.h"

// glibc returns a static object for the C locale, so this allocates nothing and cannot fail.
locale_t c_locale_enter(void) {
  return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

void c_locale_leave(locale_t previous) {
  uselocale(previous);
}

int vformat_text(char *text, size_t size, const char *format, va_list arguments) {
  locale_t previous = c_locale_enter();
  int length = vsnprintf(text, size, format, arguments);
  c_locale_leave(previous);
  return length;
}

int format_text(char *text, size_t size, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vformat_text(text, size, format, arguments);
  va_end(arguments);
  return length;
}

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
    default: format_text(result.text, sizeof result.text, "%.16g", value.as.f);
  }
  return result;
}
