// What it takes to keep a task, and to launch it later on other memory.
#ifndef TYCHO_GRAPH_TASK_H
#define TYCHO_GRAPH_TASK_H

#include "backend/backend.h"

// Where a piece of work goes.
typedef struct Launch {
  const Backend *backend;
  Queue queue;
  void *workspace;
  IndexFault *fault;   // for work that may fault
  Recorder *recorder;  // during a capture; the queue is then its own
} Launch;

typedef tycho_status (*Launcher)(const Launch *launch, const void *task);

enum { MAX_TASK_ADDRESSES = 2 * CONCAT_PIECES };

// The fields of a task that may hold the address of an array.
typedef struct AddressFields {
  size_t count;
  const void *fields[MAX_TASK_ADDRESSES];
} AddressFields;

void address_fields_add(AddressFields *list, const void *const *fields, size_t count);

#define ADD_ADDRESS_FIELDS(list, ...)                          \
  address_fields_add(list, (const void *const[]){__VA_ARGS__}, \
                     sizeof((const void *const[]){__VA_ARGS__}) / sizeof(void *))

// The functions are optional.
typedef struct TaskType {
  size_t size;  // of a copy; with 0 the pointer itself is kept
  void (*list_addresses)(AddressFields *list, const void *task);
  // For what the task refers to, other than arrays. The second is called without the core's lock.
  void (*retain)(const void *task);
  void (*release)(const void *task);
} TaskType;

// NULL for TASK_OTHER and TASK_GEMM, whose submitters give the type.
const TaskType *task_type_of(TaskKind kind);

#endif
