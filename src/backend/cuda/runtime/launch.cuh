// Launching a kernel, and sizing its grid.
#ifndef TYCHO_BACKEND_CUDA_LAUNCH_CUH
#define TYCHO_BACKEND_CUDA_LAUNCH_CUH

#include <cuda_runtime.h>

#include "backend/cuda/cuda.h"

constexpr int THREADS = 256;

__host__ __device__ constexpr int64_t divide_up(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

// Kernels loop over what a grid of this size leaves undone.
inline unsigned grid_size(int64_t blocks) {
  constexpr int64_t MOST = 1 << 22;
  return static_cast<unsigned>(blocks < MOST ? blocks : MOST);
}

template <class... Parameters>
tycho_status launch(Queue queue, dim3 grid, dim3 block, void (*kernel)(Parameters...),
                    Parameters... arguments) {
  void *pointers[] = {&arguments...};
  return cuda_launch(queue, reinterpret_cast<const void *>(kernel), grid, block, pointers);
}

template <class... Parameters>
tycho_status launch(Queue queue, LaunchShape shape, void (*kernel)(Parameters...), Parameters... arguments) {
  void *pointers[] = {&arguments...};
  return cuda_launch_shaped(queue, reinterpret_cast<const void *>(kernel), &shape, pointers);
}

#endif
