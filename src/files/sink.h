// A file that is being written. It has a temporary name until it is whole and on disk.
#ifndef TYCHO_FILES_SINK_H
#define TYCHO_FILES_SINK_H

#include "tycho/status.h"

typedef struct Sink {
  int descriptor;
  char *target;     // where the path leads, after links
  char *temporary;  // NULL unless that file exists
} Sink;

// `sink_close` follows, also after a failure.
tycho_status sink_open(Sink *sink, const char *path);

tycho_status sink_write(Sink *sink, const void *bytes, size_t size);

// Moves the file into place if `status` is TYCHO_OK, and otherwise removes it. Returns the first failure.
tycho_status sink_close(Sink *sink, tycho_status status);

#endif
