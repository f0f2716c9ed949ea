// The one seam between the core and a kind of device.
//
// A backend trusts its arguments and keeps no order of its own between queues. It reports a failure with
// FAIL, and leaves the calling thread's current device as it found it. Only the calls marked as blocking
// wait, and the core makes those without its lock. It queues kernels under its lock, so one at a time.
//
// `ops` has checked every task: no layout is empty, and an output overlaps an input only where a comment
// allows it.
//
// In a task with `batch_invariant`, the bits of a row of the result may depend on that row's own inputs and
// on the sizes that all rows share. They may not depend on the number of rows, the row's place or its
// address.
#ifndef TYCHO_BACKEND_BACKEND_H
#define TYCHO_BACKEND_BACKEND_H

#include "backend/chain.h"
#include "backend/compare.h"
#include "backend/copy.h"
#include "backend/elementwise.h"
#include "backend/expression.h"
#include "backend/fill.h"
#include "backend/fused_product.h"
#include "backend/gemm.h"
#include "backend/indexed.h"
#include "backend/kernel.h"
#include "backend/linear_indexed.h"
#include "backend/order.h"
#include "backend/pad.h"
#include "backend/penalize.h"
#include "backend/quantized_fields.h"
#include "backend/ravel.h"
#include "backend/reduce.h"
#include "backend/sample.h"
#include "backend/task_kind.h"
#include "backend/transformer.h"
#include "tycho/info.h"
#include "tycho/memory.h"

// A native stream: work on it runs in order, after the call that queued it has returned.
typedef struct Queue {
  int device;
  void *native;
} Queue;

// CUDA's legacy default stream, which code that is given no stream uses.
#define LEGACY_STREAM ((void *)1)

// A native event: a point in a queue. Recording it again does not disturb the waits already made.
typedef struct Fence {
  int device;
  void *native;
} Fence;

// Work that is being kept instead of run, and the native graph that it becomes.
typedef struct Recorder Recorder;
typedef struct Replay Replay;

// Something that a backend computes with.
typedef struct Library {
  const char *name;
  tycho_status (*version)(char *version, size_t size);  // blocking
} Library;

typedef struct Backend {
  const char *kind;
  const char *gemm_library;
  bool memory_is_hosts;  // its devices can reach any host memory, and the host theirs

  // Fails, with the reason, if there is none. Neither call creates a context.
  tycho_status (*device_count)(int *count);
  tycho_status (*device_name)(int device, char *name, size_t size);
  // Why this process can never use the device again, or NULL. Once it is lost, no call waits or runs work,
  // and its memory may no longer be mapped.
  const char *(*device_loss)(int device);
  // Blocking. Optional: waits for work that was queued on the device behind Tycho's back, unless a
  // recorder is open.
  tycho_status (*device_synchronize)(int device);
  // Optional: calls the function with the device current.
  void (*device_call)(int device, void (*function)(void *), void *context);

  // Blocking, as is making or destroying a queue, a recorder or a replay. Aligned to 256 bytes at least.
  // Fails with TYCHO_ERROR_MEMORY when the device is full.
  tycho_status (*memory_allocate)(int device, tycho_space space, void **data, size_t size);
  tycho_status (*memory_free)(int device, tycho_space space, void *data, size_t size);

  tycho_status (*queue_create)(Queue *queue, int device, int priority);
  tycho_status (*queue_destroy)(Queue queue);      // queued work still runs
  tycho_status (*queue_synchronize)(Queue queue);  // blocking
  tycho_status (*queue_query)(Queue queue, bool *idle);
  // Blocking. Optional: waits while the queue holds too much work, unless the driver sees to that.
  void (*queue_throttle)(Queue queue);
  tycho_status (*queue_wait)(Queue queue, Fence fence);
  tycho_status (*queue_call)(Queue queue, void (*function)(void *), void *context);

  tycho_status (*fence_create)(Fence *fence, int device, bool timed);
  tycho_status (*fence_destroy)(Fence fence);  // waits already made still hold
  tycho_status (*fence_record)(Fence fence, Queue queue);
  tycho_status (*fence_synchronize)(Fence fence);  // blocking
  tycho_status (*fence_query)(Fence fence, bool *done);
  tycho_status (*fence_elapsed_ms)(Fence start, Fence stop, double *ms);

  // Work on a recorder's queue is kept. The queue takes no fence, and goes with the recorder.
  tycho_status (*recorder_create)(Recorder **recorder, Queue *queue, int device);
  // Starts the next step, which may stay empty. Steps count from 1, and run after two earlier ones; 0 is
  // none.
  tycho_status (*recorder_step)(Recorder *recorder, uint64_t first, uint64_t second);
  tycho_status (*recorder_include)(Recorder *recorder, const Replay *replay);  // copies it into the step
  tycho_status (*recorder_finish)(Recorder *recorder, Replay **replay);  // always frees it; NULL discards
  tycho_status (*replay_launch)(Queue queue, const Replay *replay);
  tycho_status (*replay_destroy)(Replay *replay);  // queued launches are not affected
  // Queues fault_move for `count` slots.
  tycho_status (*move_faults)(Queue queue, IndexFault *dst, IndexFault *src, size_t count);

  tycho_status (*copy_bytes)(Queue queue, void *dst, const void *src, size_t size);

  // Two slots for each kernel in the table of operations. The second is optional, and gives the bytes of
  // uninitialised workspace that the first needs. `fault` is NULL unless the work may fault.
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a declarator
#define KERNEL(constant, name, Task)                                                       \
  tycho_status (*name)(Queue queue, const Task *task, void *workspace, IndexFault *fault); \
  size_t (*name##_workspace)(const Task *task);
// NOLINTEND(bugprone-macro-parentheses)
#include "ops/table/expand.h"
  // Optional: whether `ravel` takes this RAVEL_PUT. Without it, it takes any of up to MOST_RAVEL_PUTS values.
  bool (*ravel_puts)(const RavelTask *task);

  // An algorithm's code holds only for one version of the library.
  tycho_status (*gemm_version)(char *version, size_t size);
  // These two fail with TYCHO_ERROR_UNSUPPORTED where the library has no kernel for the problem.
  tycho_status (*gemm_create)(Gemm **gemm, int device, const GemmProblem *problem);
  tycho_status (*gemm_algorithms)(Gemm *gemm, GemmAlgorithm *algorithms, int capacity, int *count);
  // Whether an algorithm found for aligned operands can run this problem too. Updates its workspace.
  bool (*gemm_accepts)(Gemm *gemm, GemmAlgorithm *algorithm);
  tycho_status (*gemm_run)(Queue queue, const GemmTask *task, void *workspace);
  void (*gemm_destroy)(Gemm *gemm);  // queued runs are not affected

  // Whether a kernel takes this product with quantised weights, which has no further step, and the workspace
  // that it needs. Of any other the core dequantises panels, and runs plain products. The rows of `a` and `b`
  // are aligned to 16 bytes, and the answer may depend on no address.
  bool (*quantized_serves)(int device, const FusedProduct *product, size_t *workspace);
  tycho_status (*quantized_run)(Queue queue, const FusedProduct *product, void *workspace);

  // What the passes of a graph ask, and the launches of their answers. All are optional.
  bool (*expression_is_available)(void);  // without it, expressions always are
  bool has_cheap_launches;                // so a kernel of its own soon beats computing values again
  // Describes a run whose algorithm can take further steps, and returns false for any other.
  bool (*product_describe)(FusedProduct *product, const GemmTask *task);
  bool (*product_accepts)(int device, const FusedProduct *product);  // after each step that joins
  tycho_status (*product_run)(Queue queue, const FusedProduct *product, void *workspace);
  // Whether a product with quantised weights starts by rounding its activations, after its norm if it has
  // one. It can then be the consumer of an expression, and needs no more workspace for that.
  bool (*product_rounds)(int device, const FusedProduct *product);
  // Whether the task's kernel can be a link of a chain. It adds to `constants`, which start empty.
  bool (*link_accepts)(int device, TaskKind kind, const void *task, Constants *constants);
  tycho_status (*link_launch)(Queue queue, TaskKind kind, const void *task, void *workspace,
                              IndexFault *fault, Chaining chaining);

  // Optional, all or none. The first two need no device, which `kernel_arch` takes as -1.
  void (*kernel_arch)(int device, char *arch, size_t size);
  // Blocking. Finds the image in the cache on disk, or compiles it and stores it there.
  tycho_status (*kernel_compile)(KernelImage **image, bool *was_cached, const KernelSource *source);
  tycho_status (*kernel_load)(Module **module, KernelLimits *limits, int device,
                              const KernelImage *image);  // blocking
  tycho_status (*kernel_launch)(Queue queue, const KernelTask *task);
  void (*kernel_unload)(Module *module);  // once its launches have ended

  // Only of a GPU backend: regions for other profilers. They need no device.
  uint64_t (*range_begin)(const char *name);
  void (*range_end)(uint64_t range);

  // For reports. They create no context.
  tycho_status (*device_properties)(int device, tycho_device_properties *properties);
  const Library *libraries;  // ends with an empty entry
} Backend;

// A kernel that a backend forgets is a link error. A workspace function that it leaves out is NULL.
#define DECLARE_KERNEL(function, Task)                                                      \
  tycho_status function(Queue queue, const Task *task, void *workspace, IndexFault *fault); \
  __attribute__((weak)) size_t function##_workspace(const Task *task);

extern const Backend cpu_backend;
extern const Backend cuda_backend;  // only in a build with TYCHO_WITH_CUDA

#endif
