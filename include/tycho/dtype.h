// Element types, and single values of them.
#ifndef TYCHO_DTYPE_H
#define TYCHO_DTYPE_H

#include "tycho/status.h"

typedef enum tycho_dtype {
  TYCHO_DTYPE_NONE = 0,  // in an options struct: the default
  TYCHO_FLOAT64,
  TYCHO_FLOAT32,
  TYCHO_FLOAT16,
  TYCHO_BFLOAT16,
  TYCHO_FLOAT8_E4M3,
  TYCHO_FLOAT8_E5M2,
  TYCHO_INT8,
  TYCHO_INT16,
  TYCHO_INT32,
  TYCHO_INT64,
  TYCHO_UINT8,
  TYCHO_UINT16,
  TYCHO_UINT32,
  TYCHO_UINT64,
  TYCHO_BOOL,
} tycho_dtype;

// NULL and 0 for a value that is no dtype.
TYCHO_API const char *tycho_dtype_name(tycho_dtype dtype);
TYCHO_API size_t tycho_dtype_size(tycho_dtype dtype);

TYCHO_API bool tycho_dtype_is_float(tycho_dtype dtype);
TYCHO_API tycho_status tycho_dtype_parse(tycho_dtype *dtype, const char *name);

// The dtype in which arrays of the two combine. TYCHO_DTYPE_NONE, or a value that is no dtype, gives the
// other. For more than two, begin with the widest floats.
TYCHO_API tycho_dtype tycho_dtype_promote(tycho_dtype a, tycho_dtype b);

typedef enum tycho_scalar_kind {
  TYCHO_SCALAR_FLOAT,
  TYCHO_SCALAR_SIGNED,
  TYCHO_SCALAR_UNSIGNED,
} tycho_scalar_kind;

// Holds any element of any dtype exactly.
typedef struct tycho_scalar {
  tycho_scalar_kind kind;
  union {
    double f;
    int64_t i;
    uint64_t u;
  } as;
} tycho_scalar;

// Reads one aligned element from host memory.
TYCHO_API tycho_scalar tycho_scalar_load(const void *element, tycho_dtype dtype);

// Writes one aligned element to host memory. Floats round; an integer dtype refuses what it cannot hold.
TYCHO_API tycho_status tycho_scalar_store(void *element, tycho_dtype dtype, tycho_scalar value);

#endif
