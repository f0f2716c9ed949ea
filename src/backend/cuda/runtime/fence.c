// CUDA events.
#include "backend/cuda/runtime/waiting.h"
#include "base/interrupt.h"

tycho_status cuda_fence_create(Fence *fence, int device, bool timed) {
  cudaEvent_t event = NULL;
  unsigned flags = timed ? cudaEventDefault : cudaEventDisableTiming;
  TRY(ON_DEVICE(device, "creating an event", cudaEventCreateWithFlags(&event, flags)));
  *fence = (Fence){device, event};
  return TYCHO_OK;
}

tycho_status cuda_fence_destroy(Fence fence) {
  return ON_DEVICE(fence.device, "destroying an event", cudaEventDestroy(fence.native));
}

tycho_status cuda_fence_record(Fence fence, Queue queue) {
  return ON_DEVICE(fence.device, "recording an event", cudaEventRecord(fence.native, queue.native));
}

static cudaError_t query_event(void *event) {
  return cudaEventQuery(event);
}

tycho_status cuda_fence_synchronize(Fence fence) {
  const char *action = "waiting for an event";
  if (interrupts_are_checked()) return cuda_poll_until_ready(fence.device, action, query_event, fence.native);
  return ON_DEVICE(fence.device, action, cudaEventSynchronize(fence.native));
}

tycho_status cuda_fence_query(Fence fence, bool *done) {
  return ON_DEVICE(fence.device, "querying an event", cuda_readiness(cudaEventQuery(fence.native), done));
}

tycho_status cuda_fence_elapsed_ms(Fence start, Fence stop, double *ms) {
  float elapsed = 0;
  TRY(ON_DEVICE(start.device, "timing two events",
                cudaEventElapsedTime(&elapsed, start.native, stop.native)));
  *ms = elapsed;
  return TYCHO_OK;
}
