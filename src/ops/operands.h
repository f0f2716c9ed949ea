// Checking the arrays of a transformer's operations, and bringing them into the form that its kernels take:
// a given shape, whose last axis has stride 1.
#ifndef TYCHO_OPS_OPERANDS_H
#define TYCHO_OPS_OPERANDS_H

#include "ops/cast.h"

// Checks that the view is float32, float16 or bfloat16, and has `rank` axes at least, which `axes` names.
tycho_status check_floats(const Op *op, const View *view, const char *name, int rank, const char *axes);

// The view of an optional array. If that is absent, the view has no element and no data.
View view_or_nothing(const tycho_array *array);

// Checks an optional array of integers, and broadcasts it to `shape`.
tycho_status read_integers(const Op *op, View *view, const tycho_array *array, const char *name,
                           const tycho_shape *shape);

// All the axes but the last `dropped`.
tycho_shape leading_shape(const tycho_shape *shape, int dropped);

// Joins all the axes but the last `kept` into one.
tycho_shape folded_shape(const tycho_shape *shape, int kept);

// Gives a view the shape, through a copy if need be.
tycho_status fit_input(Op *op, View *view, const tycho_shape *shape);

typedef struct KernelCall {
  tycho_status (*launch)(const Launch *launch, const void *task);
  const void *task;
  Layout *out;  // in the task
  TaskKind kind;
  const char *name;
  size_t workspace;
  bool may_fault;
  bool in_place;          // the output may be the first input itself
  const View *inputs[4];  // up to the first NULL
} KernelCall;

// Submits a kernel that writes `out`, seen in that shape. If its strides do not fit, or it overlaps an input,
// the kernel writes to scratch memory, which is then copied.
tycho_status run_kernel(Op *op, const KernelCall *kernel, const View *out, const tycho_shape *shape);

#endif
