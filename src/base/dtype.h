// The table of dtypes and their traits, and how dtypes promote.
#ifndef TYCHO_BASE_DTYPE_H
#define TYCHO_BASE_DTYPE_H

#include "base/portable.h"
#include "tycho/dtype.h"

// In the order in which they promote.
typedef enum DtypeKind {
  DTYPE_KIND_NONE,
  DTYPE_KIND_BOOL,
  DTYPE_KIND_UNSIGNED,
  DTYPE_KIND_SIGNED,
  DTYPE_KIND_FLOAT
} DtypeKind;

// X(constant, name, bytes, kind, precision, working)
// clang-format off
#define FOR_EACH_DTYPE(X)                                                        \
  X(TYCHO_FLOAT64,     "float64",     8, DTYPE_KIND_FLOAT,    53, TYCHO_FLOAT64) \
  X(TYCHO_FLOAT32,     "float32",     4, DTYPE_KIND_FLOAT,    24, TYCHO_FLOAT32) \
  X(TYCHO_FLOAT16,     "float16",     2, DTYPE_KIND_FLOAT,    11, TYCHO_FLOAT32) \
  X(TYCHO_BFLOAT16,    "bfloat16",    2, DTYPE_KIND_FLOAT,     8, TYCHO_FLOAT32) \
  X(TYCHO_FLOAT8_E4M3, "float8_e4m3", 1, DTYPE_KIND_FLOAT,     4, TYCHO_FLOAT32) \
  X(TYCHO_FLOAT8_E5M2, "float8_e5m2", 1, DTYPE_KIND_FLOAT,     3, TYCHO_FLOAT32) \
  X(TYCHO_INT8,        "int8",        1, DTYPE_KIND_SIGNED,    7, TYCHO_INT32)   \
  X(TYCHO_INT16,       "int16",       2, DTYPE_KIND_SIGNED,   15, TYCHO_INT32)   \
  X(TYCHO_INT32,       "int32",       4, DTYPE_KIND_SIGNED,   31, TYCHO_INT32)   \
  X(TYCHO_INT64,       "int64",       8, DTYPE_KIND_SIGNED,   63, TYCHO_INT64)   \
  X(TYCHO_UINT8,       "uint8",       1, DTYPE_KIND_UNSIGNED,  8, TYCHO_INT32)   \
  X(TYCHO_UINT16,      "uint16",      2, DTYPE_KIND_UNSIGNED, 16, TYCHO_INT32)   \
  X(TYCHO_UINT32,      "uint32",      4, DTYPE_KIND_UNSIGNED, 32, TYCHO_INT64)   \
  X(TYCHO_UINT64,      "uint64",      8, DTYPE_KIND_UNSIGNED, 64, TYCHO_UINT64)  \
  X(TYCHO_BOOL,        "bool",        1, DTYPE_KIND_BOOL,      1, TYCHO_INT32)
// clang-format on

typedef struct DtypeTraits {
  int bytes;
  DtypeKind kind;
  int precision;        // significant bits, without the sign
  tycho_dtype working;  // what kernels compute in: one of five dtypes, which holds every value exactly
} DtypeTraits;

// All zero for a value that is no dtype.
PORTABLE_CONSTEXPR DtypeTraits dtype_traits(tycho_dtype dtype) {
#define TRAITS_CASE(constant, name, ...) \
  case constant: {                       \
    DtypeTraits traits = {__VA_ARGS__};  \
    return traits;                       \
  }
  DtypeTraits none = {0, DTYPE_KIND_NONE, 0, TYCHO_DTYPE_NONE};
  switch (dtype) {
    FOR_EACH_DTYPE(TRAITS_CASE)
    default: return none;
  }
#undef TRAITS_CASE
}

// Signed, because it scales strides.
PORTABLE_CONSTEXPR int64_t dtype_size(tycho_dtype dtype) {
  return dtype_traits(dtype).bytes;
}

PORTABLE_CONSTEXPR tycho_dtype dtype_working(tycho_dtype dtype) {
  return dtype_traits(dtype).working;
}

PORTABLE_CONSTEXPR bool dtype_is_float(tycho_dtype dtype) {
  return dtype_traits(dtype).kind == DTYPE_KIND_FLOAT;
}

// Signed or unsigned, but not bool.
PORTABLE_CONSTEXPR bool dtype_is_integer(tycho_dtype dtype) {
  return dtype_traits(dtype).kind == DTYPE_KIND_SIGNED || dtype_traits(dtype).kind == DTYPE_KIND_UNSIGNED;
}

PORTABLE_CONSTEXPR bool is_signed_integer(tycho_dtype dtype) {
  return dtype_traits(dtype).kind == DTYPE_KIND_SIGNED;
}

PORTABLE_CONSTEXPR bool is_unsigned_integer(tycho_dtype dtype) {
  return dtype_traits(dtype).kind == DTYPE_KIND_UNSIGNED;
}

PORTABLE_CONSTEXPR bool is_wide_float(tycho_dtype dtype) {
  return dtype_is_float(dtype) && dtype_size(dtype) > 1;
}

PORTABLE_CONSTEXPR bool is_half(tycho_dtype dtype) {
  return dtype_is_float(dtype) && dtype_size(dtype) == 2;
}

PORTABLE_CONSTEXPR bool is_float8(tycho_dtype dtype) {
  return dtype_is_float(dtype) && dtype_size(dtype) == 1;
}

// The range of an integer dtype, or of bool.
PORTABLE_CONSTEXPR uint64_t dtype_max(tycho_dtype dtype) {
  return UINT64_MAX >> ((64 - dtype_traits(dtype).precision) & 63);
}

PORTABLE_CONSTEXPR int64_t dtype_min(tycho_dtype dtype) {
  return is_signed_integer(dtype) ? -(int64_t)dtype_max(dtype) - 1 : 0;
}

// The dtype in which arrays of the two combine, as in PyTorch: a float wins over an integer, and an integer
// over bool. Within a kind it is the narrowest that holds both, and float64 for uint64 with a signed integer.
// TYCHO_DTYPE_NONE on one side gives the other.
tycho_dtype dtype_promote(tycho_dtype a, tycho_dtype b);

// Promotes any number of dtypes, and starts as zeros. Pair by pair their order would matter: uint64 and int8
// give float64, which would then win over a float16. So each class is promoted apart from the others.
typedef struct CommonDtype {
  tycho_dtype wide_float, float8, other;
} CommonDtype;

static inline void common_dtype_add(CommonDtype *common, tycho_dtype dtype) {
  tycho_dtype *own = is_wide_float(dtype) ? &common->wide_float
                     : is_float8(dtype)   ? &common->float8
                                          : &common->other;
  *own = tycho_dtype_promote(*own, dtype);
}

static inline tycho_dtype common_dtype_result(const CommonDtype *common) {
  return common->wide_float ? common->wide_float : common->float8 ? common->float8 : common->other;
}

// Whether an integer dtype, or bool, holds exactly that value.
bool scalar_fits(tycho_scalar value, tycho_dtype dtype);

tycho_status dtype_check(tycho_dtype dtype);

typedef struct ScalarText {
  char text[32];
} ScalarText;

ScalarText scalar_text(tycho_scalar value);

#endif
