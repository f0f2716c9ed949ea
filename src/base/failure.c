// Formatting the message of a failure. It is kept by status.c, which may be in another library.
#include "base/printing.h"
#include "base/status.h"

void set_error_message(const char *format, ...) {
  char text[TYCHO_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vformat_text(text, sizeof text, format, arguments);
  va_end(arguments);
  (void)tycho_error_set(TYCHO_OK, text);
}
