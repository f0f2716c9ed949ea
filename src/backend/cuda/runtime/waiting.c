// The host's waits.
//
// CUDA's own waits cannot be interrupted. By default they spin, so polling notices the end of the work as
// soon.
#include "backend/cuda/runtime/waiting.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/thread.h"

// After this long, short sleeps between the queries free the core, and add little to the wait.
enum { SPIN_MS = 200, NAP_NANOSECONDS = 50000 };

static tycho_status poll(const char *action, cudaError_t (*query)(void *), void *native) {
  cudaError_t result = query(native);
  if (result != cudaErrorNotReady) return cuda_check(result, action);
  double start = clock_ms(), checked = start;
  while ((result = query(native)) == cudaErrorNotReady) {
    double now = clock_ms();
    if (now - start >= SPIN_MS) sleep_for((void *)NAP_NANOSECONDS);
    if (now - checked < INTERRUPT_POLL_MS) continue;
    TRY(interrupt_poll());
    checked = now;
  }
  return cuda_check(result, action);
}

tycho_status cuda_poll_until_ready(int device, const char *action, cudaError_t (*query)(void *),
                                   void *native) {
  ContextSwitch change;
  TRY(cuda_enter(&change, device));
  tycho_status status = poll(action, query, native);
  cuda_leave(change);
  return status;
}

static tycho_status synchronize(int device) {
  TRY(ON_DEVICE(device, "waiting for the device", cudaDeviceSynchronize()));
  return cuda_sweep_kernels(device);
}

tycho_status cuda_device_synchronize(int device) {
  return cuda_unless_recording(device, synchronize);
}
