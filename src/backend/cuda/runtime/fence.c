// CUDA events.
#include "backend/cuda/cuda.h"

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

tycho_status cuda_fence_synchronize(Fence fence) {
  return ON_DEVICE(fence.device, "waiting for an event", cudaEventSynchronize(fence.native));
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
