// The longer loops of quantized.c. Each function does the rows of its task from `begin` to `end`.
#ifndef TYCHO_BACKEND_CPU_OPS_QUANTIZED_H
#define TYCHO_BACKEND_CPU_OPS_QUANTIZED_H

#include "backend/cpu/simd/dispatch.h"
#include "backend/quantized_fields.h"

SIMD_DECLARE(void, quantize_rows, (const void *context, int64_t begin, int64_t end));
SIMD_DECLARE(void, dequantize_rows, (const void *context, int64_t begin, int64_t end));
SIMD_DECLARE(void, widen_rows, (const void *context, int64_t begin, int64_t end));
void pack_rows(const void *context, int64_t begin, int64_t end);

#endif
