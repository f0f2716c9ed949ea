// The one way to queue work.
#ifndef TYCHO_CORE_SUBMIT_H
#define TYCHO_CORE_SUBMIT_H

#include "core/array.h"
#include "core/stream.h"

typedef struct Access {
  Storage *storage;  // NULL if it touches no byte
  Extent extent;
  bool writes, pinned;
  const Layout *layout;  // for a profile; NULL for what is no array
} Access;

// The view must outlive the access.
Access access_to(const View *view, bool writes);

// Where a piece of work goes.
typedef struct Launch {
  const Backend *backend;
  Queue queue;
  void *workspace;
  IndexFault *fault;   // for work that may fault
  Recorder *recorder;  // during a capture; the queue is then its own
} Launch;

typedef struct Work {
  const Access *accesses;
  size_t access_count;
  size_t workspace;  // bytes
  // Called under the core's lock. NULL when the caller queues the work itself, after submit has returned.
  tycho_status (*launch)(const Launch *launch, const void *task);
  const void *task;
  TaskKind kind;            // of the task, if a capture may offer it to the backend instead
  bool may_fault;           // it reads indices that the host has not seen
  size_t most_per_storage;  // for a long list of accesses: how many can name one storage
  const char *name;         // in a profile, which leaves out work that has none
} Work;

// How many uses the work can add to one storage.
PORTABLE size_t work_room(const Work *work) {
  return work->most_per_storage ? work->most_per_storage : work->access_count;
}

// Orders the stream after the work that the accesses conflict with, launches, and remembers the accesses.
// During a capture, records it instead.
tycho_status submit(tycho_stream *stream, const Work *work);

// The same in two halves, for code that runs in between without the core's lock, and so may call Tycho. It
// queues its work on `native`, which is never NULL, and during a capture is not the stream's. The work cannot
// be taken back by then, so the second half parks a failure.
tycho_status submit_begin(tycho_stream *stream, void **native, const Work *work);
void submit_end(tycho_stream *stream, const Work *work);

// Notes that the work which the stream has so far may make these accesses. It parks a failure.
void submit_declare(tycho_stream *stream, const Access *accesses, size_t count);

#endif
