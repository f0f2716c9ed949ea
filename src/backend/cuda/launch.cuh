// What the kernels share: launching, finding elements in strided layouts, and visiting every position.
#ifndef TYCHO_BACKEND_CUDA_LAUNCH_CUH
#define TYCHO_BACKEND_CUDA_LAUNCH_CUH

#include <cuda_runtime.h>

#include "backend/cuda/cuda.h"

constexpr int THREADS = 256;
constexpr int VECTOR_BYTES = 16;  // the widest load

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

// Calls `body` with a value of an unsigned type of that many bytes, for code that only moves bits.
template <class Body>
tycho_status with_word(int64_t bytes, Body body) {
  switch (bytes) {
    case 1: return body(uint8_t{});
    case 2: return body(uint16_t{});
    case 4: return body(uint32_t{});
    default: return body(uint64_t{});
  }
}

template <class Body>
tycho_status with_word_or_vector(int64_t bytes, Body body) {
  return bytes == VECTOR_BYTES ? body(uint4{}) : with_word(bytes, body);
}

// Neighbours that are loaded or stored together.
template <class T, int LANES>
struct alignas(LANES * sizeof(T) < VECTOR_BYTES ? LANES * sizeof(T) : VECTOR_BYTES) Vector {
  T lanes[LANES];
};

// A NaN loses its payload, as in element.h. LuaJIT takes some payloads for pointers. The hardware drops it
// when it narrows.
template <class To>
__device__ To from_float(float value) {
  return static_cast<To>(sizeof(To) < sizeof value || value == value ? value : NAN);
}

// Turns a row-major position into an address in each of N layouts of one shape. With `lanes`, a position
// stands for that many neighbours along the last axis.
template <int N>
struct Indexer {
  int64_t count;
  int rank;
  char *origins[N];
  struct Axis {
    int64_t dim;
    uint32_t multiplier, shift;  // divide by `dim` below 2^31, after Granlund and Montgomery
    int64_t steps[N];            // in bytes
  } axes[TYCHO_MAX_RANK];        // the last axis first

  explicit Indexer(const Layout *layouts, int64_t lanes = 1) : count(1), rank(layouts->shape.rank), axes() {
    for (int i = 0; i < N; i++) origins[i] = layouts[i].data;
    for (int back = 0; back < rank; back++) {
      Axis &axis = axes[back];
      int64_t group = back ? 1 : lanes;
      axis.dim = layouts->shape.dims[rank - 1 - back] / group;
      for (int i = 0; i < N; i++)
        axis.steps[i] = layouts[i].strides[rank - 1 - back] * dtype_size(layouts[i].dtype) * group;
      count *= axis.dim;
      if (axis.dim <= 1 || axis.dim > INT32_MAX) continue;
      uint64_t dim = static_cast<uint64_t>(axis.dim);
      axis.shift = 64 - __builtin_clzll(dim - 1);
      axis.multiplier = static_cast<uint32_t>((((1ULL << axis.shift) - dim) << 32) / dim + 1);
    }
  }

  __device__ void locate(char *(&addresses)[N], int64_t position) const {
    for (int i = 0; i < N; i++) addresses[i] = origins[i];
    for (int back = 0; back < rank; back++) {
      const Axis &axis = axes[back];
      uint32_t low = static_cast<uint32_t>(position);
      int64_t rest = back == rank - 1     ? 0
                     : count <= INT32_MAX ? (__umulhi(low, axis.multiplier) + low) >> axis.shift
                                          : position / axis.dim;
      for (int i = 0; i < N; i++) addresses[i] += (position - rest * axis.dim) * axis.steps[i];
      position = rest;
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

// Whether the layout's last axis can be accessed `lanes` elements at a time, in aligned vectors.
inline bool allows_lanes(const Layout &layout, int64_t lanes) {
  int last = layout.shape.rank - 1;
  int64_t size = dtype_size(layout.dtype), bits = reinterpret_cast<intptr_t>(layout.data);
  for (int axis = 0; axis < last; axis++) bits |= layout.strides[axis] * size;
  return layout.strides[last] == 1 && bits % (lanes * size < VECTOR_BYTES ? lanes * size : VECTOR_BYTES) == 0;
}

// Calls `body(layouts, lanes)` with the most lanes, a power of two up to `most`, that all the layouts allow.
// What is left of each row takes a second call with one lane, which pays only for a large array.
template <int N, class Body>
tycho_status with_lanes(const Layout (&layouts)[N], int64_t most, Body body) {
  constexpr int64_t LARGE = 1 << 20;
  int last = layouts->shape.rank - 1;
  int64_t row = layouts->shape.dims[last], lanes = most;
  for (; lanes > 1; lanes /= 2) {
    bool allowed = row % lanes == 0 || (row > lanes && layout_count(layouts) >= LARGE);
    for (const Layout &layout : layouts) allowed = allowed && allows_lanes(layout, lanes);
    if (allowed) break;
  }
  TRY(body(layouts, lanes));
  if (row % lanes == 0) return TYCHO_OK;
  Layout tails[N];
  for (int i = 0; i < N; i++) {
    tails[i] = layouts[i];
    layout_narrow(&tails[i], last, row - row % lanes, row % lanes);
  }
  return body(tails, 1);
}

#endif
