// Setting the calling thread's error message.
#ifndef TYCHO_BASE_STATUS_H
#define TYCHO_BASE_STATUS_H

#include "tycho/status.h"

#ifdef __cplusplus
extern "C" {
#endif

// The arguments may include tycho_error_message(), to add context to a failure.
void set_error_message(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

#ifdef __cplusplus
}
#endif

// A macro, so that compilers and analysers see that the result is never TYCHO_OK.
#define FAIL(kind, ...) (set_error_message(__VA_ARGS__), TYCHO_ERROR_##kind)

#define NO_HOST_MEMORY "the host is out of memory"
#define OUT_OF_HOST_MEMORY() FAIL(MEMORY, NO_HOST_MEMORY)

// Passes a failure on. For functions that hold nothing at that point.
#define TRY(call)                                                 \
  do {                                                            \
    tycho_status failure = (call);                                \
    if (__builtin_expect(failure != TYCHO_OK, 0)) return failure; \
  } while (0)

// Refuses a NULL handle or pointer at the public boundary.
#define REQUIRE(pointer)                                                    \
  do {                                                                      \
    if (!(pointer)) return FAIL(ARGUMENT, "%s must not be NULL", #pointer); \
  } while (0)

#endif
