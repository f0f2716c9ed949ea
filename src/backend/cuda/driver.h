// The few functions of the driver that are called without the runtime in between.
#ifndef TYCHO_BACKEND_CUDA_DRIVER_H
#define TYCHO_BACKEND_CUDA_DRIVER_H

#include <cuda.h>

#include "backend/cuda/cuda.h"

typedef struct Driver {
  __typeof__(cuDeviceGet) *get_device;
  __typeof__(cuDevicePrimaryCtxRetain) *retain_primary;
  __typeof__(cuCtxGetCurrent) *get_current;
  __typeof__(cuCtxSetCurrent) *set_current;
  __typeof__(cuLaunchKernel) *launch_kernel;
} Driver;

// Valid once cuda_device_count has succeeded.
extern Driver driver;

#endif
