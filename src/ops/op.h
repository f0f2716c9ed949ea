// What every operation shares: its stream, the checks of its arrays, its scratch memory and its outputs.
//
// An Op is opened, handed to a body that may return at any point, and closed. frame.h does that for the
// operations of the table. The body makes its checks and takes its scratch memory before it writes an output,
// so a refusal leaves that as it was. Only a host without memory for a wait or a launch can stop an output of
// several pieces midway.
#ifndef TYCHO_OPS_OP_H
#define TYCHO_OPS_OP_H

#include "base/status.h"
#include "core/submit.h"

#define OP_MAX_OUTPUTS 4
#define OP_MAX_SCRATCH 16

typedef struct Op {
  tycho_stream *stream;
  const char *name;     // of its kernels in a profile
  struct Frame *frame;  // NULL for a call that is bound by hand
  int output_count, scratch_count;
  tycho_array *created[OP_MAX_OUTPUTS];  // NULL for an output that the caller gave
  Storage *scratch[OP_MAX_SCRATCH];
} Op;

// Holds nothing until it has succeeded.
tycho_status op_open(Op *op, tycho_stream *stream, tycho_device *device);

// Frees the scratch memory, and hands over or drops the created outputs. Returns `status`.
tycho_status op_close_all(Op *op, tycho_array **const *outputs, tycho_status status);

// The same with one output, or none if `out` is NULL.
tycho_status op_close(Op *op, tycho_array **out, tycho_status status);

// Checks that the stream can reach the array, which `name` stands for in messages.
tycho_status op_check_input(const Op *op, const View *view, const char *name);
tycho_status op_check_reachable(const tycho_device *device, const View *view, const char *name);
tycho_status op_check_writable(const View *view, const char *name);
tycho_status op_check_integers(const View *view, const char *name);
tycho_status op_check_same_dtype(tycho_dtype first, tycho_dtype other);

// Checks `given`, or creates the output where `like` lives if that is NULL.
tycho_status op_output(Op *op, View *out, const tycho_array *given, const View *like,
                       const tycho_shape *shape, tycho_dtype dtype);

// Row-major memory on the stream's device, until the op is closed.
tycho_status op_scratch(Op *op, View *scratch, const tycho_shape *shape, tycho_dtype dtype);

bool views_overlap(const View *a, const View *b);

#endif
