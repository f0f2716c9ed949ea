// Finding the elements of strided layouts, and visiting each position of them.
#ifndef TYCHO_BACKEND_CUDA_INDEXER_CUH
#define TYCHO_BACKEND_CUDA_INDEXER_CUH

#include "backend/cuda/ops/divisor.h"
#include "backend/cuda/runtime/launch.cuh"

// Turns a row-major position into an address in each of N layouts of one shape. With `lanes`, a position
// stands for that many neighbours along the last axis.
template <int N>
struct Indexer {
  int64_t count;
  int rank;
  char *origins[N];
  struct Axis : Divisor {
    int64_t steps[N];      // in bytes
  } axes[TYCHO_MAX_RANK];  // the last axis first

  Indexer() = default;

  explicit Indexer(const Layout *layouts, int64_t lanes = 1) : count(1), rank(layouts->shape.rank), axes() {
    for (int i = 0; i < N; i++) origins[i] = layouts[i].data;
    for (int back = 0; back < rank; back++) {
      Axis &axis = axes[back];
      int64_t group = back ? 1 : lanes;
      static_cast<Divisor &>(axis) = divisor_of(layouts->shape.dims[rank - 1 - back] / group);
      for (int i = 0; i < N; i++)
        axis.steps[i] = layouts[i].strides[rank - 1 - back] * dtype_size(layouts[i].dtype) * group;
      count *= axis.dim;
    }
  }

  __device__ void locate(char *(&addresses)[N], int64_t position) const {
    for (int i = 0; i < N; i++) addresses[i] = origins[i];
    for (int back = 0; back < rank; back++) {
      const Axis &axis = axes[back];
      uint32_t low = static_cast<uint32_t>(position);
      int64_t rest = back == rank - 1 ? 0 : count <= INT32_MAX ? axis.divide(low) : position / axis.dim;
      for (int i = 0; i < N; i++) addresses[i] += (position - rest * axis.dim) * axis.steps[i];
      position = rest;
    }
  }

  // The same where there are under 2^31 positions.
  __device__ void locate_near(char *(&addresses)[N], uint32_t position) const {
    for (int i = 0; i < N; i++) addresses[i] = origins[i];
#pragma unroll 1
    for (int back = 0; back < rank; back++) {
      uint32_t coordinate = axes[back].peel(position);
      for (int i = 0; i < N; i++) addresses[i] += coordinate * axes[back].steps[i];
    }
  }
};

template <int N, class Visitor>
__global__ void __launch_bounds__(THREADS)
    visit_kernel(const __grid_constant__ Indexer<N> indexer, const __grid_constant__ Visitor visitor) {
  int64_t stride = int64_t{gridDim.x} * THREADS;
  for (int64_t position = int64_t{blockIdx.x} * THREADS + threadIdx.x; position < indexer.count;
       position += stride) {
    char *addresses[N];
    indexer.locate(addresses, position);
    visitor(addresses, position);
  }
}

// Calls `visitor(addresses, position)` on the device, with one thread for each position.
template <int N, class Visitor>
tycho_status visit(Queue queue, const Layout (&layouts)[N], int64_t lanes, Visitor visitor) {
  Indexer<N> indexer(layouts, lanes);
  return launch(queue, grid_size(divide_up(indexer.count, THREADS)), THREADS, visit_kernel<N, Visitor>,
                indexer, visitor);
}

#endif
