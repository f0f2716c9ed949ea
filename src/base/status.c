// The message of each thread's last failure.
#include "base/status.h"

#include <string.h>

static _Thread_local char last_message[TYCHO_MESSAGE_SIZE];

const char *tycho_error_message(void) {
  return last_message;
}

tycho_status tycho_error_set(tycho_status status, const char *message) {
  size_t length = message ? strnlen(message, sizeof last_message - 1) : 0;
  if (length) memmove(last_message, message, length);  // it may be a part of the last one
  last_message[length] = '\0';
  return status;
}

const char *tycho_status_name(tycho_status status) {
  switch (status) {
    case TYCHO_OK: return "ok";
    case TYCHO_ERROR_ARGUMENT: return "argument";
    case TYCHO_ERROR_MEMORY: return "memory";
    case TYCHO_ERROR_UNSUPPORTED: return "unsupported";
    case TYCHO_ERROR_IO: return "io";
    case TYCHO_ERROR_DEVICE: return "device";
    case TYCHO_ERROR_INTERRUPTED: return "interrupted";
  }
  return "unknown";
}
