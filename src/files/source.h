// A regular file that is being read. It is never mapped, so one that shrinks gives an error and no SIGBUS.
#ifndef TYCHO_FILES_SOURCE_H
#define TYCHO_FILES_SOURCE_H

#include <sys/stat.h>

#include "tycho/status.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the readers and writers assume a little-endian host");

typedef struct Source {
  int descriptor;
  bool open;
  int64_t size;
  struct stat identity;
  // For a member of a zip archive: stands in for source_try_read. It only reads forward.
  int (*read)(void *context, void *buffer, int64_t offset, size_t size);
  void *context;
} Source;

tycho_status source_open(Source *source, const char *path);
void source_close(Source *source);  // may be repeated

// Opens a closed source again, unless the file has changed.
tycho_status source_reopen(Source *source, const char *path);

enum { SOURCE_ENDED_EARLY = -1 };

// Returns 0, or for source_failure an errno or SOURCE_ENDED_EARLY. Any thread may read a file.
int source_try_read(const Source *source, void *buffer, int64_t offset, size_t size);
tycho_status source_failure(int code);

tycho_status source_read(const Source *source, void *buffer, int64_t offset, size_t size);

#endif
