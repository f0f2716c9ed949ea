// The parts of the CPU backend. backend.h says what each slot promises.
#ifndef TYCHO_BACKEND_CPU_CPU_H
#define TYCHO_BACKEND_CPU_CPU_H

#include <pthread.h>

#include "backend/backend.h"
#include "base/status.h"

// Queues `run`, which gets its own copy of the `size` bytes at `arguments`.
tycho_status cpu_enqueue(Queue queue, void (*run)(const void *), const void *arguments, size_t size);

// The same for a kernel that only moves or counts elements, and needs little stack. A step handles one
// element, or BYTES_PER_STEP contiguous bytes. If the steps are few and the queue is idle, the caller runs
// the kernel at once, which is quicker than waking the queue's thread.
enum { BYTES_PER_STEP = 16 };
tycho_status cpu_enqueue_light(Queue queue, int64_t steps, void (*run)(const void *), const void *arguments,
                               size_t size);

tycho_status cpu_device_count(int *count);
tycho_status cpu_device_name(int device, char *name, size_t size);
const char *cpu_device_loss(int device);
tycho_status cpu_device_properties(int device, tycho_device_properties *properties);
extern const Library cpu_libraries[];

tycho_status cpu_memory_allocate(int device, tycho_space space, void **data, size_t size);
tycho_status cpu_memory_free(int device, tycho_space space, void *data, size_t size);

tycho_status cpu_queue_create(Queue *queue, int device, int priority);
tycho_status cpu_queue_destroy(Queue queue);
tycho_status cpu_queue_synchronize(Queue queue);
tycho_status cpu_queue_query(Queue queue, bool *idle);
void cpu_queue_throttle(Queue queue);
tycho_status cpu_queue_call(Queue queue, void (*function)(void *), void *context);

tycho_status cpu_fence_create(Fence *fence, int device, bool timed);
tycho_status cpu_fence_destroy(Fence fence);
tycho_status cpu_fence_record(Fence fence, Queue queue);
tycho_status cpu_fence_synchronize(Fence fence);
tycho_status cpu_fence_query(Fence fence, bool *done);
tycho_status cpu_fence_elapsed_ms(Fence start, Fence stop, double *ms);
tycho_status cpu_queue_wait(Queue queue, Fence fence);

tycho_status cpu_recorder_create(Recorder **recorder, Queue *queue, int device);
tycho_status cpu_recorder_step(Recorder *recorder, uint64_t first, uint64_t second);
tycho_status cpu_recorder_include(Recorder *recorder, const Replay *replay);
tycho_status cpu_recorder_finish(Recorder *recorder, Replay **replay);
tycho_status cpu_replay_launch(Queue queue, const Replay *replay);
tycho_status cpu_replay_destroy(Replay *replay);
tycho_status cpu_move_faults(Queue queue, IndexFault *dst, IndexFault *src, size_t count);

tycho_status cpu_copy_bytes(Queue queue, void *dst, const void *src, size_t size);

#define KERNEL(constant, name, Task) DECLARE_KERNEL(cpu_##name, Task)
#include "ops/table/expand.h"

tycho_status cpu_gemm_version(char *version, size_t size);
tycho_status cpu_gemm_create(Gemm **gemm, int device, const GemmProblem *problem);
tycho_status cpu_gemm_algorithms(Gemm *gemm, GemmAlgorithm *algorithms, int capacity, int *count);
bool cpu_gemm_accepts(Gemm *gemm, GemmAlgorithm *algorithm);
tycho_status cpu_gemm_run(Queue queue, const GemmTask *task, void *workspace);
void cpu_gemm_destroy(Gemm *gemm);

bool cpu_quantized_serves(int device, const FusedProduct *product, size_t *workspace);
tycho_status cpu_quantized_run(Queue queue, const FusedProduct *product, void *workspace);

#endif
