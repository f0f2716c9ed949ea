// The one frame that runs every operation of the table.
//
// Before the body runs, the frame has checked that each array is present, reachable, of an allowed dtype and
// rank, and writable if it is a target. The body checks shapes and values, takes its outputs in the table's
// order, and launches kernels.
#ifndef TYCHO_OPS_FRAME_H
#define TYCHO_OPS_FRAME_H

#include "ops/cast.h"
#include "ops/launch.h"
#include "ops/table/operation.h"

_Static_assert(MAX_OUTPUTS <= OP_MAX_OUTPUTS, "an Op holds every output of a row");

typedef struct Frame {
  Op op;
  const Operation *operation;
  const void *arguments;
  tycho_array **const *outputs;
  View staged[MAX_OUTPUTS];  // scratch memory that is copied to an output at the end; without storage if none
} Frame;

// Holds nothing until it has succeeded.
tycho_status frame_open(Frame *frame, OperationId id, tycho_stream *stream, tycho_array **const *outputs,
                        const void *arguments);
tycho_status frame_close(Frame *frame, tycho_status status);

// Checks or creates the next output, with the dtype of its rule. The view overlaps the inputs only as the
// table allows.
tycho_status op_result(Op *op, View *out, const tycho_shape *shape);

// The same for an output whose dtype the body chooses.
tycho_status op_result_as(Op *op, View *out, const tycho_shape *shape, tycho_dtype dtype);

// Whether the caller gave an array for the next output.
bool op_result_is_given(const Op *op);

// Makes the next output, which the caller has not given, an array over that view.
tycho_status op_result_view(Op *op, const View *view);

// Gives the latest output another shape, whose last axis has stride 1, through scratch memory if need be.
tycho_status op_fit_result(Op *op, View *out, const tycho_shape *shape);

// The same for an input, through a copy if need be.
tycho_status op_fit_input(Op *op, View *view, const tycho_shape *shape);

// A kernel may add in another order where rows are not *regular*: contiguous, as well aligned as packed ones,
// and at rising addresses. So on a batch-invariant stream these two replace other rows by scratch memory.
tycho_status op_regularize_input(Op *op, View *view);
tycho_status op_regularize_result(Op *op, View *out);

// The view of an optional array. If that is absent, the view has no element and no data.
View view_or_nothing(const tycho_array *array);

// For each operation its body, such as `run_softmax`, and `call_softmax`, which runs that in a frame.
#define OPERATION(name, ...)                                                                 \
  tycho_status run_##name(Op *op, const name##_arguments *arguments);                        \
  static inline tycho_status call_##name(tycho_stream *stream, tycho_array **const *outputs, \
                                         const name##_arguments *arguments) {                \
    Frame frame;                                                                             \
    TRY(frame_open(&frame, OPERATION_##name, stream, outputs, arguments));                   \
    return frame_close(&frame, run_##name(&frame.op, arguments));                            \
  }
#include "ops/table/expand.h"

#endif
