// The four wide floats as types, for kernels that compute with them.
#ifndef TYCHO_BACKEND_CUDA_FLOATS_CUH
#define TYCHO_BACKEND_CUDA_FLOATS_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "backend/cuda/runtime/launch.cuh"

// What arithmetic on a float of type T runs in.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

// Rounds a result for storing. A NaN loses its payload, which the hardware drops when it narrows.
template <class To>
__device__ To from_float(float value) {
  return static_cast<To>(sizeof(To) < sizeof value || value == value ? value : NAN);
}

// The same, and for float64.
template <class T>
__device__ T from_wide(Wide<T> value) {
  if constexpr (std::is_same_v<T, double>) return without_payload(value);
  return from_float<T>(value);
}

// Calls `body` with a value of the type of float16 or bfloat16.
template <class Body>
tycho_status with_half(tycho_dtype dtype, Body body) {
  return dtype == TYCHO_FLOAT16 ? body(__half{}) : body(__nv_bfloat16{});
}

// The same, and float32.
template <class Body>
tycho_status with_float32_or_half(tycho_dtype dtype, Body body) {
  return dtype == TYCHO_FLOAT32 ? body(float{}) : with_half(dtype, body);
}

// The same, and float64.
template <class Body>
tycho_status with_float(tycho_dtype dtype, Body body) {
  return dtype == TYCHO_FLOAT64 ? body(double{}) : with_float32_or_half(dtype, body);
}

#endif
