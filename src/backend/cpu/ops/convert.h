// Converting contiguous elements from one dtype to another, by the rules of `cast`.
#ifndef TYCHO_BACKEND_CPU_CONVERT_H
#define TYCHO_BACKEND_CPU_CONVERT_H

#include "backend/cpu/simd/dispatch.h"
#include "base/dtype.h"

// The dtypes differ, and the two ranges do not overlap.
SIMD_DECLARE(void, convert_contiguous,
             (void *dst, tycho_dtype to, const void *src, tycho_dtype from, int64_t count));

// Broadcasts one element. `pattern` is that element, repeated to 64 bits.
SIMD_DECLARE(void, repeat_pattern, (char *data, size_t nbytes, uint64_t pattern));

#endif
