// The program of an expression: CUDA source that is generated from its nodes, and compiled into a kernel at
// its first use. Addresses, sizes, strides and numbers are arguments, so one kernel serves them all.
#ifndef TYCHO_BACKEND_CUDA_PROGRAM_H
#define TYCHO_BACKEND_CUDA_PROGRAM_H

#include "backend/cuda/cuda.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { WIDEST_LOAD_BYTES = 16 };

// Where an array has the elements of some neighbouring positions, the first of which is a multiple of their
// number.
typedef enum ArrayAccess {
  ACCESS_FLAT,       // in an aligned vector, and the array is row-major
  ACCESS_ROWS,       // in an aligned vector
  ACCESS_REPEATED,   // they are one element
  ACCESS_SCATTERED,  // anywhere
} ArrayAccess;

// An expression that supplies a kernel's input, and that kernel's place in a chain.
typedef struct Producer {
  const ExpressionTask *task;
  Chaining chaining;
} Producer;

// The kernel `name<type, option, Computed<Program>>`. The texts are constants. `type` may use Index, which
// holds a position; Element, the type of the consumed node; and Bits, an unsigned integer of its size.
typedef struct ProgramKernel {
  const char *header, *name, *type;
  int option;
  int lanes;  // the most positions that it evaluates together
} ProgramKernel;

// The kernel's first parameter is the program, so this sets `arguments[0]`.
tycho_status cuda_launch_program(Queue queue, const Producer *producer, const ProgramKernel *kernel,
                                 LaunchShape shape, void **arguments);

// The `type` of a kernel whose first template argument is its pack.
#define CONSUMED_PACK "Vector<Element, Program::LANES>"

// The same for such a kernel, which without a producer is generated for an input of that dtype in memory.
tycho_status cuda_launch_consumer(Queue queue, const Producer *producer, const ProgramKernel *kernel,
                                  tycho_dtype dtype, LaunchShape shape, void **arguments);

// The consumers. Without a producer they read `x` from memory.
tycho_status cuda_reduce_from(Queue queue, const ReduceTask *task, void *workspace, const Producer *producer);
tycho_status cuda_softmax_from(Queue queue, const SoftmaxTask *task, void *workspace,
                               const Producer *producer);
tycho_status cuda_norm_from(Queue queue, const NormTask *task, const Producer *producer);

// Any expression can be a link of a chain. It reads nothing before its wait.
tycho_status cuda_chained_expression(Queue queue, const ExpressionTask *task, void *workspace,
                                     Chaining chaining);

#ifdef __cplusplus
}
#endif

#endif
