// The fused steps, as far as the GEMV's epilogue and the finishing kernels run them alike.
#ifndef TYCHO_BACKEND_CUDA_STEPS_CUH
#define TYCHO_BACKEND_CUDA_STEPS_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/evaluate.cuh"
#include "backend/cuda/vectors.cuh"

struct FusedActivations {
  __host__ __device__ static constexpr bool includes(tycho_elementwise operation) {
    return is_fused_activation(operation);
  }
};

template <int N>
__device__ __forceinline__ void apply_activation(tycho_elementwise operation, float (&values)[N]) {
  float operands[ELEMENTWISE_MAX_ARITY][N] = {};
  for (int i = 0; i < N; i++) operands[0][i] = values[i];
  evaluate<FusedActivations>(operation, values, operands);
}

inline __device__ float fused_activation(tycho_elementwise operation, float x) {
  float values[] = {x};
  apply_activation(operation, values);
  return *values;
}

// The intrinsics keep the compiler from contracting it with the step before.
inline __device__ float combined(bool multiplies, float a, float b) {
  return multiplies ? __fmul_rn(a, b) : __fadd_rn(a, b);
}

template <class T, int N>
__device__ __forceinline__ Vector<T, N> activated(tycho_elementwise operation, Vector<T, N> pack) {
  float values[N];
  for (int i = 0; i < N; i++) values[i] = static_cast<float>(pack.lanes[i]);
  apply_activation(operation, values);
  for (int i = 0; i < N; i++) pack.lanes[i] = from_float<T>(values[i]);
  return pack;
}

template <class T, int N>
__device__ __forceinline__ Vector<T, N> combined(bool multiplies, Vector<T, N> a, Vector<T, N> b) {
  for (int i = 0; i < N; i++)
    a.lanes[i] =
        from_float<T>(combined(multiplies, static_cast<float>(a.lanes[i]), static_cast<float>(b.lanes[i])));
  return a;
}

// Where a step stores that element, or NULL if the column is not in its range.
template <class T>
__device__ char *find_in_range(const ColumnRange &range, int row, int column) {
  if (!range_has(&range, column)) return nullptr;
  return range.out.data + (row * range.out.pitch + column - range.begin) * int64_t{sizeof(T)};
}

template <class T>
__device__ char *find_in_ranges(const ColumnRange (&ranges)[PRODUCT_MAX_RANGES], int row, int column) {
  static_assert(PRODUCT_MAX_RANGES == 2);
  char *first = find_in_range<T>(ranges[0], row, column);
  return first ? first : find_in_range<T>(ranges[1], row, column);
}

// Where a scatter puts that element: NULL if its index is out of range, and `otherwise` if no scatter takes
// it.
template <class T>
__device__ char *find_scatter_target(const FusedProduct &task, int row, int column, char *otherwise) {
#pragma unroll 1
  for (int i = 0; i < PRODUCT_MAX_SCATTERS; i++) {
    const Scatter &scatter = task.scatters[i];
    const Lookup &lookup = task.lookups[i];
    if (column < scatter.begin || column >= scatter.end) continue;
    uint64_t entry = lookup_entry(&lookup, row);
    if (lookup_allows(&lookup, entry))
      return scatter.data + static_cast<int64_t>(entry) * lookup.row_step +
             (column - scatter.begin) * sizeof(T);
    if (scatter.fault && column == scatter.begin) lookup_report(scatter.fault, &lookup, entry);
    return nullptr;
  }
  return otherwise;
}

#endif
