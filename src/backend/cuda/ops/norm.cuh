// The arithmetic of the norms, which a product with a fused norm must repeat bit for bit. A pack is N
// neighbours.
#ifndef TYCHO_BACKEND_CUDA_NORM_CUH
#define TYCHO_BACKEND_CUDA_NORM_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/vectors.cuh"

template <class T, int N>
__device__ float add_values(float sum, Vector<T, N> pack) {
  for (T value : pack.lanes) sum += static_cast<float>(value);
  return sum;
}

template <class T, int N>
__device__ float add_squares(float sum, Vector<T, N> pack, float mean) {
  for (T value : pack.lanes)
    sum = fmaf(static_cast<float>(value) - mean, static_cast<float>(value) - mean, sum);
  return sum;
}

inline __device__ float norm_scale(float squares, float width, float eps) {
  return 1 / sqrtf(squares / width + eps);
}

// An absent weight is 1, and an absent bias -0.
template <class T, int N>
__device__ Vector<T, N> normalized(Vector<T, N> pack, float mean, float scale, Vector<T, N> weight,
                                   Vector<T, N> bias, bool plus_one) {
  float weight_offset = plus_one ? 1.0F : -0.0F;
  for (int i = 0; i < N; i++) {
    float value = (static_cast<float>(pack.lanes[i]) - mean) * scale;
    float factor = static_cast<float>(weight.lanes[i]) + weight_offset;
    pack.lanes[i] = from_float<T>(fmaf(value, factor, static_cast<float>(bias.lanes[i])));
  }
  return pack;
}

#endif
