// Work that a capture describes to the backend instead of launching it, so that the backend can join it with
// its neighbours.
#ifndef TYCHO_BACKEND_OFFER_H
#define TYCHO_BACKEND_OFFER_H

#include "backend/fault.h"

// The type of a task.
typedef enum TaskKind {
  TASK_OTHER,  // never offered
  TASK_GEMM,
#define KERNEL(constant, name, Task) TASK_##constant,
#include "ops/table/expand.h"
} TaskKind;

// The most steps that become one kernel. One that writes where an earlier one reads or writes stays apart.
#define MAX_JOINED_STEPS 5

typedef struct Offer {
  TaskKind kind;
  const void *task;  // valid only during the call
  void *workspace;
  IndexFault *fault;
} Offer;

#endif
