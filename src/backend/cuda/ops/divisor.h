// Dividing numbers below 2^31 by a multiplication and a shift, after Granlund and Montgomery.
#ifndef TYCHO_BACKEND_CUDA_DIVISOR_H
#define TYCHO_BACKEND_CUDA_DIVISOR_H

#include <stdint.h>

typedef struct Divisor {
  int64_t dim;
  uint32_t multiplier, shift;

#ifdef __CUDACC__
  __device__ uint32_t divide(uint32_t position) const {
    return (__umulhi(position, multiplier) + position) >> shift;
  }

  // Returns the coordinate of a position, and leaves in it what is for the further axes.
  __device__ uint32_t peel(uint32_t &position) const {
    uint32_t rest = divide(position), coordinate = position - rest * static_cast<uint32_t>(dim);
    position = rest;
    return coordinate;
  }
#endif
} Divisor;

static inline Divisor divisor_of(int64_t dim) {
  Divisor divisor = {dim, 0, 0};
  if (dim <= 1 || dim > INT32_MAX) return divisor;
  divisor.shift = 64 - (uint32_t)__builtin_clzll((uint64_t)dim - 1);
  divisor.multiplier = (uint32_t)((((1ULL << divisor.shift) - (uint64_t)dim) << 32) / (uint64_t)dim + 1);
  return divisor;
}

#endif
