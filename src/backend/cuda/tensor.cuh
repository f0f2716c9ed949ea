// Tensor cores, for float16 and bfloat16.
#ifndef TYCHO_BACKEND_CUDA_TENSOR_CUH
#define TYCHO_BACKEND_CUDA_TENSOR_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/vectors.cuh"

constexpr int QUAD = 4;  // the lanes that share a row

// sums[16, 8] += a[16, 16] * b[16, 8], by a whole warp. A word holds two neighbours along the summed axis.
// With g = lane / 4 and t = 2 * (lane % 4), a lane has
//
//   a     [g, t], [g + 8, t], [g, t + 8], [g + 8, t + 8]
//   b     [t, g], [t + 8, g]
//   sums  [g, t], [g, t + 1], [g + 8, t], [g + 8, t + 1]
template <class T>
__device__ void multiply_add(float (&sums)[4], uint4 a, uint2 b) {
#define MULTIPLY_ADD(type)                                                   \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
  if constexpr (std::is_same_v<T, __half>) {
    MULTIPLY_ADD("f16");
  } else {
    MULTIPLY_ADD("bf16");
  }
#undef MULTIPLY_ADD
}

inline __device__ uint32_t shared_address(const void *pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Loads four 8 x 8 matrices, a word of each. Lanes 8m to 8m + 7 give the addresses of the rows of matrix m.
template <bool TRANSPOSED = false>
__device__ uint4 load_matrices(uint32_t row) {
  uint4 words;
#define LOAD_MATRICES(option)                                                               \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)                 \
               : "r"(row)                                                                   \
               : "memory")
  if constexpr (TRANSPOSED) {
    LOAD_MATRICES(".trans");
  } else {
    LOAD_MATRICES("");
  }
#undef LOAD_MATRICES
  return words;
}

template <bool TRANSPOSED>
__device__ uint4 load_matrices(const void *row) {
  return load_matrices<TRANSPOSED>(shared_address(row));
}

// Loads a vector from shared memory.
inline __device__ float4 load_floats(uint32_t address) {
  float4 v;
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
               : "r"(address)
               : "memory");
  return v;
}

inline __device__ float add_dot(float sum, float4 a, float4 b) {
  return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

// Two floats as the sum of two words, so that a product keeps about twice the digits of T.
struct SplitPair {
  uint32_t high, low;
};

template <class T>
__device__ SplitPair split_pair(float first, float second) {
  auto word = [](auto pair) { return *reinterpret_cast<uint32_t *>(&pair); };
  if constexpr (std::is_same_v<T, __half>) {
    __half2 high = __floats2half2_rn(first, second);
    return {word(high), word(__floats2half2_rn(first - __low2float(high), second - __high2float(high)))};
  } else {
    __nv_bfloat162 high = __floats2bfloat162_rn(first, second);
    return {word(high), word(__floats2bfloat162_rn(first - __low2float(high), second - __high2float(high)))};
  }
}

// Starts copying 16 aligned bytes to shared memory, past L1. If they are not `present`, it writes zeros and
// reads nothing.
inline __device__ void copy_async(uint32_t shared, const void *global, bool present = true) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared), "l"(global), "r"(present ? VECTOR_BYTES : 0)
               : "memory");
}

inline __device__ void copy_async(void *shared, const void *global, bool present = true) {
  copy_async(shared_address(shared), global, present);
}

// The same for what is read once. L2 drops it first, and so keeps the small arrays between the products.
//
// `shared` must not be a sum with a variable that the whole warp has in common. CUDA 13.0 folds that into the
// instruction, and with this hint makes an illegal one.
inline __device__ void stream_async(uint32_t shared, const void *global, bool present) {
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;"
               :
               : "r"(shared), "l"(global), "r"(present ? VECTOR_BYTES : 0), "l"(policy)
               : "memory");
}

// Makes a batch of this thread's copies since the last one, even of none.
inline __device__ void close_batch() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for all its batches but the latest one, two or three.
inline __device__ void await_batches(int latest) {
  asm volatile(
      "{ .reg .pred p, q; setp.eq.s32 p, %0, 1; setp.eq.s32 q, %0, 2;"
      "  @p cp.async.wait_group 1; @q cp.async.wait_group 2; cp.async.wait_group 3; }"
      :
      : "r"(latest)
      : "memory");
}

// The same for any number that is known when compiling.
template <int LATEST>
__device__ void await_batches() {
  asm volatile("cp.async.wait_group %0;" : : "n"(LATEST) : "memory");
}

// Waits for all its copies.
inline __device__ void await_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
}

#endif
