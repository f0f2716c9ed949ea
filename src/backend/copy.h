// Copies and casts.
#ifndef TYCHO_BACKEND_COPY_H
#define TYCHO_BACKEND_COPY_H

#include "base/element.h"
#include "base/layout.h"

// Copies elements, converting them if the dtypes differ. The layouts have one shape and are coalesced.
typedef struct CopyTask {
  Layout dst, src;
  bool dst_on_host, src_on_host;
} CopyTask;

#endif
