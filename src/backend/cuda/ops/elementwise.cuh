// The two families of elementwise kernels. Several operations share a kernel and branch once for each vector,
// which costs little beside the memory traffic and keeps the build short.
//
// The common cases have kernels for their dtype: elementwise_typed.cuh. Every other task takes a kernel for
// its working dtype, which converts as it loads and stores: elementwise_any.cuh.
#ifndef TYCHO_BACKEND_CUDA_ELEMENTWISE_CUH
#define TYCHO_BACKEND_CUDA_ELEMENTWISE_CUH

#include "backend/cuda/cuda.h"

// These take any task, of a COSTLY operation and of a CHEAP one.
tycho_status compute_any_costly(Queue queue, const ElementwiseTask &task);
tycho_status compute_any_cheap(Queue queue, const ElementwiseTask &task);

// Takes the COSTLY operations, for which it chooses the family.
tycho_status compute_costly(Queue queue, const ElementwiseTask &task);

#endif
