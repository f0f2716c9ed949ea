// Recorded work: a list of steps, and the buffers that they read and write. It knows no backend and no
// storage.
//
// A step keeps a copy of its task. The passes leave that as it is, and say which *kernel* does the step's
// work: the step itself, a fused step that stands for several, or none.
#ifndef TYCHO_GRAPH_STEP_H
#define TYCHO_GRAPH_STEP_H

#include <string.h>

#include "base/list.h"
#include "graph/task.h"

typedef enum BufferRole {
  BUFFER_OUTER,      // it has contents before the first step
  BUFFER_RESULT,     // the steps fill it, and something may read it after them
  BUFFER_TEMPORARY,  // the steps fill it, and only they read it
} BufferRole;

// The memory of one array and its views. Buffers overlap only if one has taken over the memory of another,
// or if the memory is lent.
typedef struct Buffer {
  size_t index;  // in the list of buffers
  BufferRole role;
  Extent extent;
  size_t size;     // of the start of the extent, which is all that the steps use
  bool is_pinned;  // host memory
  bool is_fixed;   // its address is in a place that is not known, so it cannot move
  void *owner;     // for the core

  size_t last_read;     // the number of the last step that reads it, or 0
  size_t first;         // for the memory plan: the number of the first kernel that uses it
  size_t last_use;      // the number of the last step that uses it, fused or not
  struct Buffer *home;  // the buffer whose memory it uses, which may be itself; NULL if it needs none
} Buffer;

// Whether what the buffer holds after the step of that number may still be read.
PORTABLE bool is_needed_after(const Buffer *buffer, size_t number) {
  return buffer->role != BUFFER_TEMPORARY || buffer->last_read > number;
}

typedef struct BufferAccess {
  Buffer *buffer;
  Extent extent;
  bool writes, updates;  // as in the core's Access
  bool has_layout;
  Layout layout;
} BufferAccess;

// A field of a task that holds an address within a buffer.
typedef struct Relocation {
  size_t offset;
  const Buffer *buffer;
} Relocation;

// Adds `distance`, which may wrap around, to that field of `task`.
PORTABLE void relocation_apply(const Relocation *relocation, void *task, uintptr_t distance) {
  uintptr_t address = 0;
  memcpy(&address, (char *)task + relocation->offset, sizeof address);
  address += distance;
  memcpy((char *)task + relocation->offset, &address, sizeof address);
}

typedef struct Step {
  size_t number;  // from 1. A fused step has that of its last member, in whose place it runs
  int lane;       // the steps of one lane run in order
  size_t after;   // for a wait, which has no task: the number of the step of another lane that it waits for

  TaskKind kind;
  const TaskType *type;
  void *task;
  Launcher launch;
  const char *name;  // NULL for what is no kernel
  size_t workspace;
  IndexFault *fault;  // NULL unless it may fault
  size_t access_count, most_per_storage, relocation_count;
  BufferAccess *accesses;
  Relocation *relocations;

  struct Step *kernel;  // NULL if nothing needs what it writes
  Chaining chaining;    // LINK_NEVER unless the kernel is a link of a chain

  // For the core:
  const struct Flow *flow;  // of a graph that the step launches
  uint64_t node;
} Step;

// All zero is an empty one.
typedef struct StepList {
  List steps, fused, buffers;
} StepList;

// Consecutive steps of a list.
typedef struct Steps {
  Step **items;
  size_t count;
} Steps;

// Those from position `first` on.
Steps steps_from(const StepList *list, size_t first);

// The kernel that runs in the place of this step, or NULL.
PORTABLE Step *kernel_at(const Step *step) {
  return step->kernel && step->kernel->number == step->number ? step->kernel : NULL;
}

// Code that is not Tycho's may read whatever it is given.
PORTABLE bool access_reads(const Step *step, const BufferAccess *access) {
  return !access->writes || access->updates || step->kind == TASK_OTHER;
}

// Appends a copy of `model`, with copies of its task and accesses.
tycho_status step_list_add(StepList *list, const Step *model);

// Makes a copy of `model` the kernel of `members`, which are in order. It names the kernel after them.
tycho_status step_list_fuse(StepList *list, const Step *model, Step *const *members, size_t count);

// NULL if the host is out of memory.
Buffer *step_list_add_buffer(StepList *list, BufferRole role, Extent extent, size_t size);

// Moves each buffer so that it starts at `addresses[index]`, unless that is 0.
void step_list_move(StepList *list, const uintptr_t *addresses);

void step_list_free(StepList *list);

// Launches `task`, which is the kernel's own or a relocated copy.
tycho_status kernel_launch(const Launch *launch, const Step *kernel, const void *task);

#endif
