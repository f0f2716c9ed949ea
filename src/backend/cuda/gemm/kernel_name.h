// Naming the product kernels that are compiled on demand.
#ifndef TYCHO_BACKEND_CUDA_KERNEL_NAME_H
#define TYCHO_BACKEND_CUDA_KERNEL_NAME_H

#include "backend/cuda/jit/generated.h"

#ifdef __cplusplus
extern "C" {
#endif

// Of float32, float16 or bfloat16.
const char *element_type_name(tycho_dtype dtype);

// The kernel of this folder's `header`.cuh whose name the format gives.
__attribute__((format(printf, 4, 5))) tycho_status find_product_kernel(DeviceFunction **kernel, int device,
                                                                       const char *header, const char *format,
                                                                       ...);

#ifdef __cplusplus
}
#endif

#endif
