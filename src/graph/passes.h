// The passes that turn steps into kernels. Each takes time in proportion to the steps, and changes no bit of
// any result.
//
// They take the roles of the buffers as they are. Steps before those that they are given stay apart.
#ifndef TYCHO_GRAPH_PASSES_H
#define TYCHO_GRAPH_PASSES_H

#include "graph/step.h"

// What the kernels are for. Only the backend's questions are called, which launch nothing.
typedef struct Target {
  const Backend *backend;
  int device;
} Target;

// Also lists what the kernel then reads before its wait.
PORTABLE bool can_be_link(Target target, const Step *kernel, Constants *constants) {
  const Backend *backend = target.backend;
  return kernel->kind && backend->link_accepts &&
         backend->link_accepts(target.device, kernel->kind, kernel->task, constants);
}

// The four below, in their order.
tycho_status choose_kernels(StepList *list, Steps steps, Target target);

// Drops the steps whose results nothing reads, and finds each buffer's last read.
void drop_dead_steps(Steps steps);

// Joins a product of few rows with the steps around it.
tycho_status fuse_products(StepList *list, Steps steps, Target target);

// Joins elementwise steps and casts, and a reduction, a softmax or a norm that follows them.
tycho_status fuse_expressions(StepList *list, Steps steps, Target target);

// Makes consecutive kernels overlap where the backend can.
void link_kernels(Steps steps, Target target);

// Gives each buffer that the kernels fill its home, for a whole list with one lane. Temporaries
// share a home if their lifetimes are apart, and may use a result's before that is written. The size of a
// temporary that is a home grows to that of the largest tenant.
tycho_status plan_memory(StepList *list);

#endif
