// The parts of the CUDA backend. backend.h says what each slot promises.
#ifndef TYCHO_BACKEND_CUDA_CUDA_H
#define TYCHO_BACKEND_CUDA_CUDA_H

#include <cuda_runtime_api.h>
#include <math.h>

#include "base/status.h"
#include "tycho/tycho.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "backend/backend.h"

#define MAX_GPUS 64

// The value of a macro as a string.
#define TEXT_OF(macro) TEXT_OF_TOKEN(macro)
#define TEXT_OF_TOKEN(token) #token

// What cuda_enter did to the thread's context, for cuda_leave to undo.
typedef struct ContextSwitch {
  bool needs_undoing;
  struct CUctx_st *previous;
} ContextSwitch;

tycho_status cuda_enter(ContextSwitch *change, int device);
void cuda_leave(ContextSwitch change);

// `action` says what was being done, for the message.
tycho_status cuda_check(cudaError_t error, const char *action);

// Evaluates a call with the device's context current, and has `check` turn its result into a status.
#define IN_CONTEXT(device, check, action, call)           \
  __extension__({                                         \
    ContextSwitch change_;                                \
    tycho_status outcome_ = cuda_enter(&change_, device); \
    if (!outcome_) {                                      \
      outcome_ = check(call, action);                     \
      cuda_leave(change_);                                \
    }                                                     \
    outcome_;                                             \
  })

// For a call of the runtime.
#define ON_DEVICE(device, action, call) IN_CONTEXT(device, cuda_check, action, call)

// `kernel` is the host's address of a __global__ function.
tycho_status cuda_launch(Queue queue, const void *kernel, dim3 grid, dim3 block, void **arguments);

// What every supported GPU gives a block, static and dynamic together.
#define MAX_SHARED_BYTES (99 << 10)

typedef struct LaunchShape {
  unsigned blocks, threads;
  unsigned shared;  // dynamic bytes
  Link link;
  bool even;         // it gets idle blocks and unused shared memory, to take half of every multiprocessor
  unsigned cluster;  // if more than 1, the neighbouring blocks that form a thread block cluster
} LaunchShape;

tycho_status cuda_launch_shaped(Queue queue, const void *kernel, const LaunchShape *shape, void **arguments);

// A kernel that a device has loaded.
typedef struct DeviceFunction {
  int device;
  bool configured, may_start_early;
  int static_bytes;  // of shared memory
  struct CUfunc_st *handle;
} DeviceFunction;

tycho_status cuda_launch_function(Queue queue, DeviceFunction *function, const LaunchShape *shape,
                                  void **arguments);

// Splits the result of a query into its answer and its failure.
PORTABLE cudaError_t cuda_readiness(cudaError_t result, bool *ready) {
  *ready = result == cudaSuccess;
  return result == cudaErrorNotReady ? cudaSuccess : result;
}

// Runs something that waits for the whole device, unless that would spoil a capture.
tycho_status cuda_unless_recording(int device, tycho_status (*action)(int device));

// Unloads the kernels that were given up. It waits for the whole device.
tycho_status cuda_sweep_kernels(int device);

// Loads a library of the toolkit, which `title` names in messages, and finds a function in it.
tycho_status cuda_open_library(void **library, const char *file, const char *title);
tycho_status cuda_find_function(void *pointer, void *library, const char *name);

// The major compute capability.
int cuda_generation(int device);
int cuda_capability(int device);  // 89 for 8.9
int cuda_multiprocessors(int device);
int cuda_shared_bytes(int device);       // the most for a block
int cuda_half_shared_bytes(int device);  // the most with which two fit a multiprocessor

tycho_status cuda_cublaslt_version(char *version, size_t size);
tycho_status cuda_nvrtc_version(char *version, size_t size);
extern const Library cuda_libraries[];

tycho_status cuda_device_properties(int device, tycho_device_properties *properties);
tycho_status cuda_device_count(int *count);
tycho_status cuda_device_name(int device, char *name, size_t size);
const char *cuda_device_loss(int device);
tycho_status cuda_device_synchronize(int device);
void cuda_device_call(int device, void (*function)(void *), void *context);

tycho_status cuda_memory_allocate(int device, tycho_space space, void **data, size_t size);
tycho_status cuda_memory_free(int device, tycho_space space, void *data, size_t size);

tycho_status cuda_queue_create(Queue *queue, int device, int priority);
tycho_status cuda_queue_destroy(Queue queue);
tycho_status cuda_queue_synchronize(Queue queue);
tycho_status cuda_queue_query(Queue queue, bool *idle);
tycho_status cuda_queue_call(Queue queue, void (*function)(void *), void *context);

tycho_status cuda_fence_create(Fence *fence, int device, bool timed);
tycho_status cuda_fence_destroy(Fence fence);
tycho_status cuda_fence_record(Fence fence, Queue queue);
tycho_status cuda_fence_synchronize(Fence fence);
tycho_status cuda_fence_query(Fence fence, bool *done);
tycho_status cuda_fence_elapsed_ms(Fence start, Fence stop, double *ms);
tycho_status cuda_queue_wait(Queue queue, Fence fence);

tycho_status cuda_recorder_create(Recorder **recorder, Queue *queue, int device);
tycho_status cuda_recorder_step(Recorder *recorder, uint64_t first, uint64_t second);
tycho_status cuda_recorder_include(Recorder *recorder, const Replay *replay);
tycho_status cuda_recorder_finish(Recorder *recorder, Replay **replay);
tycho_status cuda_replay_launch(Queue queue, const Replay *replay);
tycho_status cuda_replay_destroy(Replay *replay);
tycho_status cuda_move_faults(Queue queue, IndexFault *dst, IndexFault *src, size_t count);

tycho_status cuda_copy_bytes(Queue queue, void *dst, const void *src, size_t size);

#define KERNEL(constant, name, Task) DECLARE_KERNEL(cuda_##name, Task)
#include "ops/table/expand.h"
bool cuda_ravel_puts(const RavelTask *task);

// Attention as a link of a chain, for the tasks that allow it.
bool cuda_attention_chains(const AttentionTask *task);
tycho_status cuda_chained_attention(Queue queue, const AttentionTask *task, void *workspace,
                                    IndexFault *fault, Chaining chaining);

// The same for topk.
bool cuda_topk_chains(const SortTask *task);
tycho_status cuda_chained_topk(Queue queue, const SortTask *task, void *workspace, Chaining chaining);

tycho_status cuda_gemm_create(Gemm **gemm, int device, const GemmProblem *problem);
tycho_status cuda_gemm_algorithms(Gemm *gemm, GemmAlgorithm *algorithms, int capacity, int *count);
bool cuda_gemm_accepts(Gemm *gemm, GemmAlgorithm *algorithm);
tycho_status cuda_gemm_run(Queue queue, const GemmTask *task, void *workspace);
void cuda_gemm_destroy(Gemm *gemm);

bool cuda_quantized_serves(int device, const FusedProduct *product, size_t *workspace);
tycho_status cuda_quantized_run(Queue queue, const FusedProduct *product, void *workspace);
bool cuda_product_describe(FusedProduct *product, const GemmTask *task);
bool cuda_product_accepts(int device, const FusedProduct *product);
bool cuda_product_rounds(int device, const FusedProduct *product);
tycho_status cuda_product_run(Queue queue, const FusedProduct *product, void *workspace);
bool cuda_has_clusters(int device);
bool cuda_has_chains(int device);
bool cuda_link_accepts(int device, TaskKind kind, const void *task, Constants *constants);
tycho_status cuda_link_launch(Queue queue, TaskKind kind, const void *task, void *workspace,
                              IndexFault *fault, Chaining chaining);

void cuda_kernel_arch(int device, char *arch, size_t size);
tycho_status cuda_kernel_compile(KernelImage **image, bool *was_cached, const KernelSource *source);
tycho_status cuda_kernel_load(Module **module, KernelLimits *limits, int device, const KernelImage *image);
tycho_status cuda_kernel_launch(Queue queue, const KernelTask *task);
void cuda_kernel_unload(Module *module);

uint64_t cuda_range_begin(const char *name);
void cuda_range_end(uint64_t range);

#ifdef __cplusplus
}
#endif

#endif
