// CUDA streams.
#include "backend/cuda/cuda.h"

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

tycho_status cuda_queue_synchronize(Queue queue) {
  return ON_DEVICE(queue.device, "waiting for a stream", cudaStreamSynchronize(queue.native));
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
