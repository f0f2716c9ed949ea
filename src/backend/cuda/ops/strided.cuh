// Kernels over strided layouts that index in 32 bits, and go by vectors where the rows allow it.
#ifndef TYCHO_BACKEND_CUDA_STRIDED_CUH
#define TYCHO_BACKEND_CUDA_STRIDED_CUH

#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/vectors.cuh"

// Any layouts with fewer than 2^31 positions. Leaving out Indexer's 64-bit division halves the registers.
template <int SLOTS>
struct StridedArrays {
  Indexer<SLOTS> indexer;

  // Inlined into every launcher, it would double the time of the build.
  __attribute__((noinline)) StridedArrays(const Layout *layouts, int lanes) : indexer(layouts, lanes) {}

  unsigned blocks(int depth) const {
    return static_cast<unsigned>(divide_up(indexer.count, depth * THREADS));
  }

  // Finds a thread's DEPTH positions, which lie THREADS apart, and returns how many of them exist. The others
  // get the addresses of the last position, which may be read.
  template <int DEPTH>
  __device__ int locate(char *(&at)[SLOTS][DEPTH]) const {
    uint32_t first = blockIdx.x * (DEPTH * THREADS) + threadIdx.x,
             count = static_cast<uint32_t>(indexer.count);
    uint32_t left[DEPTH];
    int present = 0;
    for (int i = 0; i < DEPTH; i++) {
      present += first + i * THREADS < count;
      left[i] = min(first + i * THREADS, count - 1);
      for (int slot = 0; slot < SLOTS; slot++) at[slot][i] = indexer.origins[slot];
    }
#pragma unroll 1
    for (int back = 0; back < indexer.rank; back++) {
      const auto &axis = indexer.axes[back];
      for (int i = 0; i < DEPTH; i++) {
        uint32_t index = axis.peel(left[i]);
        for (int slot = 0; slot < SLOTS; slot++) at[slot][i] += index * axis.steps[slot];
      }
    }
    return present;
  }

  // Whether one element of the slot stands for all the lanes of a position.
  __device__ bool repeats(int slot) const {
    return indexer.axes[0].steps[slot] == 0;
  }
};

// Whether each layout either has aligned vectors along its rows, or repeats along them.
template <int N>
bool allow_vectors(const Layout (&layouts)[N], int lanes) {
  for (const Layout &layout : layouts) {
    if (layout.strides[layout.shape.rank - 1] != 0 && !allows_lanes(layout, lanes)) return false;
  }
  return true;
}

// Calls `body(layouts, by_vectors)` on parts of fewer than 2^31 elements that cover the layouts.
template <int N, class Body>
tycho_status in_strided_parts(const Layout (&layouts)[N], int lanes, const Body &body) {
  const int64_t *dims = layouts->shape.dims;
  int last = layouts->shape.rank - 1, axis = last;
  int64_t count = layout_count(layouts), cut = dims[last] - dims[last] % lanes;
  if (count > INT32_MAX) {
    for (int other = 0; other < last; other++) axis = dims[other] > dims[axis] ? other : axis;
    cut = int64_t{1} << (63 - __builtin_clzll(dims[axis] - 1));  // a power of two keeps the alignment
  } else {
    bool has_vectors = cut > 0 && allow_vectors(layouts, lanes);
    if (has_vectors && cut == dims[last]) return body(layouts, true);
    if (!has_vectors || count < WORTH_TWO_LAUNCHES) return body(layouts, false);
  }
  Layout before[N], after[N];
  for (int i = 0; i < N; i++) {
    before[i] = after[i] = layouts[i];
    layout_narrow(&before[i], axis, 0, cut);
    layout_narrow(&after[i], axis, cut, dims[axis] - cut);
  }
  TRY(in_strided_parts(before, lanes, body));
  return in_strided_parts(after, lanes, body);
}

#endif
