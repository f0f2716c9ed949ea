// Turning CUDA's errors into statuses, and knowing when CUDA is lost for good.
#include <stdatomic.h>
#include <stdio.h>

#include "backend/cuda/runtime/driver.h"
#include "base/fork.h"

// The errors after which, by CUDA's headers, the process must be started again.
static bool is_fatal(cudaError_t error) {
  static const int FATAL[] = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
  for (size_t i = 0; i < sizeof FATAL / sizeof *FATAL; i++) {
    if ((int)error == FATAL[i]) return true;
  }
  return false;
}

static _Atomic(const char *) fatal_loss;

_Atomic(CUcontext) cuda_contexts[MAX_GPUS];

void cuda_forget_contexts(void) {
  for (int device = 0; device < MAX_GPUS; device++) cuda_contexts[device] = NULL;
}

// The call that meets the error may be a release, which returns no status, so later calls name the cause too.
__attribute__((cold, noinline)) static tycho_status lose_cuda(cudaError_t error, const char *action) {
  static atomic_flag taken = ATOMIC_FLAG_INIT;
  static char text[TYCHO_MESSAGE_SIZE];
  if (!atomic_flag_test_and_set(&taken)) {
    (void)snprintf(text, sizeof text,
                   "CUDA was lost to an earlier fault on the GPU (%s); restart the process",
                   cudaGetErrorName(error));
    fatal_loss = text;
  }
  cuda_forget_contexts();
  return FAIL(DEVICE,
              "%s failed: earlier work faulted on the GPU: %s (%s). CUDA is lost until the process restarts; "
              "compute-sanitizer finds the kernel",
              action, cudaGetErrorString(error), cudaGetErrorName(error));
}

const char *cuda_device_loss(int device) {
  return fork_loss() ? fork_loss() : fatal_loss;
}

tycho_status cuda_check(cudaError_t error, const char *action) {
  if (error == cudaSuccess) return TYCHO_OK;
  (void)cudaGetLastError();
  if (is_fatal(error)) return lose_cuda(error, action);
  set_error_message("%s failed: %s (%s)", action, cudaGetErrorString(error), cudaGetErrorName(error));
  return error == cudaErrorMemoryAllocation ? TYCHO_ERROR_MEMORY : TYCHO_ERROR_DEVICE;
}
