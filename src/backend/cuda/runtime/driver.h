// The few functions of the driver that are called without the runtime in between.
#ifndef TYCHO_BACKEND_CUDA_DRIVER_H
#define TYCHO_BACKEND_CUDA_DRIVER_H

#include <cuda.h>

#include "backend/cuda/cuda.h"

// clang-format off
#define FOR_EACH_DRIVER_FUNCTION(X)                                                                          \
  X(CtxGetCurrent) X(CtxSetCurrent) X(LaunchKernel) X(LaunchKernelEx) X(DeviceGet) X(DevicePrimaryCtxRetain) \
  X(ModuleLoadData) X(ModuleGetFunction) X(ModuleUnload) X(FuncGetAttribute) X(FuncSetAttribute)             \
  X(TensorMapEncodeTiled)
// clang-format on

#define DRIVER_MEMBER(name) __typeof__(cu##name) *name;  // NOLINT(bugprone-macro-parentheses)
typedef struct Driver {
  FOR_EACH_DRIVER_FUNCTION(DRIVER_MEMBER)
} Driver;

// Valid once cuda_device_count has succeeded.
extern Driver driver;

// Each device's primary context, from its first use until CUDA is lost.
extern _Atomic(CUcontext) cuda_contexts[MAX_GPUS];

// Makes every later call open its context anew, so that the usual call need not ask whether CUDA is lost.
void cuda_forget_contexts(void);

// The driver and the runtime number their errors alike.
#define ON_DRIVER(device, action, call) ON_DEVICE(device, action, (cudaError_t)driver.call)

#endif
