// The types of task that a backend runs.
#ifndef TYCHO_BACKEND_TASK_KIND_H
#define TYCHO_BACKEND_TASK_KIND_H

typedef enum TaskKind {
  TASK_OTHER,  // known only to the code that submits it
  TASK_GEMM,
  TASK_PRODUCT,            // a FusedProduct
  TASK_QUANTIZED_PRODUCT,  // one with quantised weights, that no step has joined
#define KERNEL(constant, name, Task) TASK_##constant,
#include "ops/table/expand.h"
} TaskKind;

#endif
