// Normal values for the dtypes narrower than float64. They are estimated in less precision, and computed in
// full where the estimate leaves their rounding in doubt. So they are always the rounded values of
// random_normal.
#ifndef TYCHO_BACKEND_CUDA_NORMALS_CUH
#define TYCHO_BACKEND_CUDA_NORMALS_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/vectors.cuh"

inline __device__ __noinline__ double exact_normal(uint64_t seed, int64_t position) {
  return random_normal(random_bits(seed, position));
}

inline __device__ __noinline__ double checked_normal(uint64_t seed, int64_t position) {
  RandomBits bits = random_bits(seed, position);
  double estimate = normal_estimate(bits);
  return normal_is_in_doubt(bits, estimate) ? exact_normal(seed, position) : estimate;
}

// These two return whether the result is certain.
inline __device__ bool try_normal(float &result, RandomBits bits) {
  double estimate = normal_estimate(bits);
  result = static_cast<float>(estimate);
  return !normal_is_in_doubt(bits, estimate);
}

// For a half type, in float32 from the upper word of each draw. The hardware's logarithm errs by up to 2^-22
// near 1, which counts where the radius is small. The rest is within a few steps of float32.
template <class Half>
__device__ bool try_normal(Half &result, RandomBits bits) {
  constexpr uint32_t ENOUGH_DIGITS = 1 << 18;
  auto first = static_cast<uint32_t>(bits.first >> 32), second = static_cast<uint32_t>(bits.second >> 32);
  float logarithm, inverse;
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(logarithm) : "f"(fmaf(first, 0x1p-32F, 0x1p-33F)));
  float square = logarithm * static_cast<float>(-2 * M_LN2);
  asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(square));
  // As in normal_estimate, the cosine is a sine of up to a quarter turn.
  uint32_t from_half = second >> 31 ? second ^ 1U << 31 : (1U << 31) - second;
  float turns = static_cast<int32_t>(from_half - (1U << 30)) * 0x1p-32F, z = turns * turns;
  float sine = turns * ((((39.759827F * z - 76.58117F) * z + 81.60248F) * z - 41.341682F) * z + 6.2831855F);
  float value = square * inverse * sine;
  float error = fabsf(value) * (4e-7F * inverse * inverse + 1.2e-6F) + 1e-8F;
  Half ends[2];
  if constexpr (std::is_same_v<Half, __half>) {
    __half2 pair = __floats2half2_rn(value - error, value + error);
    memcpy(ends, &pair, sizeof ends);
  } else {
    __nv_bfloat162 pair = __floats2bfloat162_rn(value - error, value + error);
    memcpy(ends, &pair, sizeof ends);
  }
  uint16_t codes[2];
  memcpy(codes, ends, sizeof codes);
  result = ends[0];
  return (codes[0] == codes[1]) & (error < 1) & (first >= ENOUGH_DIGITS);
}

// Estimates the values at N positions from `first` on, which is a multiple of N. Returns a bit for each that
// is in doubt.
template <class T, int N>
__device__ unsigned estimate_normals(Vector<T, N> &values, uint64_t seed, int64_t first) {
  unsigned doubts = 0;
#pragma unroll
  for (int i = 0; i < N; i++) {
    if (!try_normal(values.lanes[i], random_bits(seed, first | i))) doubts |= 1 << i;
  }
  return doubts;
}

template <class T>
__device__ T certain_normal(uint64_t seed, int64_t position) {
  return static_cast<T>(sizeof(T) == 2 ? checked_normal(seed, position) : exact_normal(seed, position));
}

#endif
