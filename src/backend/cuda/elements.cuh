// Every dtype as a type, and conversions between them by the rules of base/element.h.
#ifndef TYCHO_BACKEND_CUDA_ELEMENTS_CUH
#define TYCHO_BACKEND_CUDA_ELEMENTS_CUH

#include "backend/cuda/floats.cuh"
#include "base/element.h"

// What an element is in memory. A bool is a byte, and a float8 is its code.
template <tycho_dtype DTYPE>
__host__ __device__ auto stored_value() {
  constexpr int64_t SIZE = dtype_size(DTYPE);
  using Bits = std::conditional_t<
      SIZE == 1, uint8_t,
      std::conditional_t<SIZE == 2, uint16_t, std::conditional_t<SIZE == 4, uint32_t, uint64_t>>>;
  using Signed = std::conditional_t<
      SIZE == 1, int8_t,
      std::conditional_t<SIZE == 2, int16_t, std::conditional_t<SIZE == 4, int32_t, int64_t>>>;
  if constexpr (is_half(DTYPE)) {
    return std::conditional_t<DTYPE == TYCHO_FLOAT16, __half, __nv_bfloat16>{};
  } else if constexpr (is_wide_float(DTYPE)) {
    return std::conditional_t<SIZE == 4, float, double>{};
  } else {
    return std::conditional_t<is_signed_integer(DTYPE), Signed, Bits>{};
  }
}

template <tycho_dtype DTYPE>
using Stored = decltype(stored_value<DTYPE>());

// What arithmetic on an element runs in.
template <tycho_dtype DTYPE>
using Working = Stored<dtype_working(DTYPE)>;

// Calls `body` with a std::integral_constant of the dtype, which must be one that `Set::has`.
template <class Set, class Body>
__device__ __forceinline__ void with_dtype_of(tycho_dtype dtype, Body body) {
#define CALL_BODY(constant, ...)                                    \
  case constant:                                                    \
    if constexpr (Set::has(constant)) {                             \
      return body(std::integral_constant<tycho_dtype, constant>{}); \
    }                                                               \
    break;
  switch (dtype) {
    FOR_EACH_DTYPE(CALL_BODY)
    default: break;
  }
#undef CALL_BODY
  __builtin_unreachable();
}

// Exact.
template <tycho_dtype DTYPE>
__device__ Working<DTYPE> widened(Stored<DTYPE> element) {
  if constexpr (DTYPE == TYCHO_BOOL) {
    return element != 0;
  } else if constexpr (is_float8(DTYPE)) {
    constexpr int MANTISSA_BITS = dtype_traits(DTYPE).precision - 1;
    return minifloat_widen(element, 7 - MANTISSA_BITS, MANTISSA_BITS);
  } else {
    return static_cast<Working<DTYPE>>(element);
  }
}

// A float that rounds to a narrower one as the value itself would.
inline __device__ float for_narrowing(float value) {
  return value;
}

inline __device__ float for_narrowing(double value) {
  return float_for_narrowing(value);
}

inline __device__ float for_narrowing(int32_t value) {
  return int32_for_narrowing(value);
}

inline __device__ float for_narrowing(int64_t value) {
  return float_for_narrowing(scalar_for_narrowing(scalar_signed(value)));
}

inline __device__ float for_narrowing(uint64_t value) {
  return float_for_narrowing(scalar_for_narrowing(scalar_unsigned(value)));
}

// From a working type. A NaN loses its payload.
template <tycho_dtype DTYPE, class Value>
__device__ Stored<DTYPE> narrowed(Value value) {
  using T = Stored<DTYPE>;
  if constexpr (DTYPE == TYCHO_BOOL) {
    return value != 0;
  } else if constexpr (is_float8(DTYPE)) {
    constexpr int MANTISSA_BITS = dtype_traits(DTYPE).precision - 1;
    return static_cast<T>(minifloat_narrow(for_narrowing(value), 7 - MANTISSA_BITS, MANTISSA_BITS));
  } else if constexpr (is_half(DTYPE)) {
    return from_float<T>(for_narrowing(value));
  } else if constexpr (std::is_integral_v<Value>) {
    return static_cast<T>(value);
  } else if constexpr (dtype_is_float(DTYPE)) {
    return from_wide<T>(static_cast<T>(value));
  } else {
    return SATURATED(T, Value, value, dtype_min(DTYPE), dtype_max(DTYPE));
  }
}

template <class Value>
Value from_scalar(tycho_scalar scalar) {
  if (scalar.kind == TYCHO_SCALAR_FLOAT) return static_cast<Value>(scalar.as.f);
  return scalar.kind == TYCHO_SCALAR_SIGNED ? static_cast<Value>(scalar.as.i)
                                            : static_cast<Value>(scalar.as.u);
}

#endif
