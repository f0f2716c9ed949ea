// The one way to queue work.
#ifndef TYCHO_CORE_SUBMIT_H
#define TYCHO_CORE_SUBMIT_H

#include "core/array.h"
#include "core/stream.h"

typedef struct Access {
  Storage *storage;  // NULL if it touches no byte
  Extent extent;
  bool writes, pinned;
} Access;

Access access_to(const View *view, bool writes);

// Where a piece of work goes.
typedef struct Launch {
  const Backend *backend;
  Queue queue;
  void *workspace;
  IndexFault *fault;  // for work that may fault
} Launch;

typedef struct Work {
  const Access *accesses;
  size_t access_count;
  size_t workspace;  // bytes
  // Called under the core's lock. NULL when the caller queues the work itself, after submit has returned.
  tycho_status (*launch)(const Launch *launch, const void *task);
  const void *task;
  bool may_fault;  // it reads indices that the host has not seen
} Work;

// Orders the stream after the work that the accesses conflict with, launches, and remembers the accesses.
tycho_status submit(tycho_stream *stream, const Work *work);

#endif
