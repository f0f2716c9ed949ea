// Queueing one of the table's kernels.
#ifndef TYCHO_OPS_LAUNCH_H
#define TYCHO_OPS_LAUNCH_H

#include "ops/op.h"

enum { MAX_READS = 8, MAX_ACCESSES = MAX_READS + OP_MAX_OUTPUTS };

typedef struct KernelCall {
  TaskKind kind;
  const void *task;  // of the type that the table gives for that kind
  // Each up to the first NULL. A view without elements stands for an absent array.
  const View *reads[MAX_READS], *writes[OP_MAX_OUTPUTS];
  bool may_fault;    // it reads indices that the host has not seen
  const char *name;  // in a profile; by default the operation's
} KernelCall;

// Returns their number.
size_t list_accesses(Access accesses[MAX_ACCESSES], const KernelCall *call);

tycho_status op_launch(const Op *op, const KernelCall *call);

// For a kernel with a longer list of accesses. Fills in the launch, the workspace and a missing name.
tycho_status op_submit(const Op *op, Work *work);

#endif
