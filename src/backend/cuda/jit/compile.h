// NVRTC, beneath the kernel cache.
#ifndef TYCHO_BACKEND_CUDA_COMPILE_H
#define TYCHO_BACKEND_CUDA_COMPILE_H

#include "backend/cuda/cuda.h"

// A text that changes when compiled kernels must not be reused.
const char *cuda_compiler_identity(void);

tycho_status cuda_compile(KernelImage **image, const KernelSource *source);

#endif
