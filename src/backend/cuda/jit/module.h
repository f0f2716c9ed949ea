// Compiled code that a device has loaded.
#ifndef TYCHO_BACKEND_CUDA_MODULE_H
#define TYCHO_BACKEND_CUDA_MODULE_H

#include "backend/cuda/runtime/driver.h"

struct Module {
  CUfunction function;
  CUmodule code;
  int device;
  Module *next;  // among those given up
};

// Fills a module that has only its device. Unlike cuda_kernel_load, it unloads no other, so it does not wait.
tycho_status cuda_module_load(Module *module, KernelLimits *limits, const KernelImage *image);

#endif
