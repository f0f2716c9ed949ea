// The description of a piece of work.
#ifndef TYCHO_CORE_WORK_H
#define TYCHO_CORE_WORK_H

#include "core/array.h"
#include "graph/task.h"

typedef struct Access {
  Storage *storage;  // NULL if it touches no byte
  Extent extent;
  bool writes, pinned;
  bool updates;          // a write that may read the bytes too, or leave some as they are
  const Layout *layout;  // NULL for what is no array
} Access;

// The view must outlive the access.
Access access_to(const View *view, bool writes);

typedef struct Work {
  const Access *accesses;
  size_t access_count;
  size_t workspace;  // bytes
  // Called under the core's lock. NULL when the caller queues the work itself, after submit has returned.
  Launcher launch;
  const void *task;
  TaskKind kind;
  bool may_fault;           // it reads indices that the host has not seen
  size_t most_per_storage;  // for a long list of accesses: how many can name one storage
  const char *name;         // for a profile, which leaves out work that has none; static if it may fault
  const TaskType *type;     // how a capture keeps a task whose kind does not say; else it refuses the work
} Work;

// How many uses the work can add to one storage.
PORTABLE size_t work_room(const Work *work) {
  return work->most_per_storage ? work->most_per_storage : work->access_count;
}

#endif
