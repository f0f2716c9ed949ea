// A GPU's properties, and the versions of CUDA's parts.
#include <stdio.h>

#include "backend/cuda/cuda.h"

tycho_status cuda_device_properties(int device, tycho_device_properties *properties) {
  struct cudaDeviceProp all;
  TRY(cuda_check(cudaGetDeviceProperties(&all, device), "reading the GPU's properties"));
  *properties = (tycho_device_properties){all.totalGlobalMem, cuda_capability(device) / 10.0};
  return TYCHO_OK;
}

static tycho_status print_version(char *version, size_t size, int number) {
  (void)snprintf(version, size, "%d.%d", number / 1000, number / 10 % 100);
  return TYCHO_OK;
}

// The newest CUDA that the driver can run.
static tycho_status driver_version(char *version, size_t size) {
  int number = 0;
  TRY(cuda_check(cudaDriverGetVersion(&number), "asking for the driver's version"));
  if (!number) return FAIL(DEVICE, "no NVIDIA driver is installed");
  return print_version(version, size, number);
}

// The runtime is linked statically.
static tycho_status runtime_version(char *version, size_t size) {
  return print_version(version, size, CUDART_VERSION);
}

const Library cuda_libraries[] = {
    {"cuda_driver", driver_version},
    {"cuda_runtime", runtime_version},
    {"cublaslt", cuda_cublaslt_version},
    {"nvrtc", cuda_nvrtc_version},
    {0},
};
