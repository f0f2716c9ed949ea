// CUDA streams.
#include "backend/cuda/runtime/waiting.h"
#include "base/interrupt.h"

tycho_status cuda_queue_create(Queue *queue, int device, int priority) {
  cudaStream_t stream = NULL;
  TRY(ON_DEVICE(device, "creating a stream",
                cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority)));
  *queue = (Queue){device, stream};
  return TYCHO_OK;
}

tycho_status cuda_queue_destroy(Queue queue) {
  return ON_DEVICE(queue.device, "destroying a stream", cudaStreamDestroy(queue.native));
}

static cudaError_t query_stream(void *stream) {
  return cudaStreamQuery(stream);
}

// Even for an idle stream it ends with CUDA's own wait, which flushes what kernels have printed.
tycho_status cuda_queue_synchronize(Queue queue) {
  const char *action = "waiting for a stream";
  if (interrupts_are_checked()) TRY(cuda_poll_until_ready(queue.device, action, query_stream, queue.native));
  return ON_DEVICE(queue.device, action, cudaStreamSynchronize(queue.native));
}

tycho_status cuda_queue_query(Queue queue, bool *idle) {
  return ON_DEVICE(queue.device, "querying a stream", cuda_readiness(cudaStreamQuery(queue.native), idle));
}

tycho_status cuda_queue_wait(Queue queue, Fence fence) {
  return ON_DEVICE(queue.device, "ordering a stream", cudaStreamWaitEvent(queue.native, fence.native, 0));
}

tycho_status cuda_queue_call(Queue queue, void (*function)(void *), void *context) {
  return ON_DEVICE(queue.device, "queuing a host function",
                   cudaLaunchHostFunc(queue.native, function, context));
}
