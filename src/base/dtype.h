// The list of dtypes, for tables and for switches that specialise a loop.
#ifndef TYCHO_BASE_DTYPE_H
#define TYCHO_BASE_DTYPE_H

#include "base/portable.h"
#include "tycho/dtype.h"

// X(constant, name, bytes)
#define FOR_EACH_DTYPE(X)                \
  X(TYCHO_FLOAT64, "float64", 8)         \
  X(TYCHO_FLOAT32, "float32", 4)         \
  X(TYCHO_FLOAT16, "float16", 2)         \
  X(TYCHO_BFLOAT16, "bfloat16", 2)       \
  X(TYCHO_FLOAT8_E4M3, "float8_e4m3", 1) \
  X(TYCHO_FLOAT8_E5M2, "float8_e5m2", 1) \
  X(TYCHO_INT8, "int8", 1)               \
  X(TYCHO_INT16, "int16", 2)             \
  X(TYCHO_INT32, "int32", 4)             \
  X(TYCHO_INT64, "int64", 8)             \
  X(TYCHO_UINT8, "uint8", 1)             \
  X(TYCHO_UINT16, "uint16", 2)           \
  X(TYCHO_UINT32, "uint32", 4)           \
  X(TYCHO_UINT64, "uint64", 8)           \
  X(TYCHO_BOOL, "bool", 1)

// Signed, because it scales strides.
PORTABLE int64_t dtype_size(tycho_dtype dtype) {
#define SIZE_IF_EQUAL(constant, name, bytes) \
  if (dtype == (constant)) return bytes;
  FOR_EACH_DTYPE(SIZE_IF_EQUAL)
#undef SIZE_IF_EQUAL
  return 0;
}

PORTABLE bool is_wide_float(tycho_dtype dtype) {
  return dtype >= TYCHO_FLOAT64 && dtype <= TYCHO_BFLOAT16;
}

PORTABLE bool is_half(tycho_dtype dtype) {
  return dtype == TYCHO_FLOAT16 || dtype == TYCHO_BFLOAT16;
}

PORTABLE bool is_float8(tycho_dtype dtype) {
  return dtype == TYCHO_FLOAT8_E4M3 || dtype == TYCHO_FLOAT8_E5M2;
}

PORTABLE bool is_signed_integer(tycho_dtype dtype) {
  return dtype >= TYCHO_INT8 && dtype <= TYCHO_INT64;
}

tycho_status dtype_check(tycho_dtype dtype);

typedef struct ScalarText {
  char text[32];
} ScalarText;

ScalarText scalar_text(tycho_scalar value);

#endif
