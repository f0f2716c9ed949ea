// How calls fail.
#ifndef TYCHO_STATUS_H
#define TYCHO_STATUS_H

#include "tycho/api.h"

typedef enum tycho_status {
  TYCHO_OK = 0,
  TYCHO_ERROR_ARGUMENT,
  TYCHO_ERROR_MEMORY,
  TYCHO_ERROR_UNSUPPORTED,
  TYCHO_ERROR_IO,
  TYCHO_ERROR_DEVICE,
  TYCHO_ERROR_INTERRUPTED,
} tycho_status;

// The longest message, with its terminator.
#define TYCHO_MESSAGE_SIZE 1024

// "ok", "argument", "memory", "unsupported", "io", "device" or "interrupted".
TYCHO_API const char *tycho_status_name(tycho_status status);

// Why this thread's last failed call failed. Valid until the thread's next call.
TYCHO_API const char *tycho_error_message(void);

// Sets that message and returns `status`, for code on top of Tycho that fails in the same manner.
TYCHO_API tycho_status tycho_error_set(tycho_status status, const char *message);

#endif
