// The pieces of the fills.
#ifndef TYCHO_BACKEND_CPU_FILL_H
#define TYCHO_BACKEND_CPU_FILL_H

#include "backend/cpu/ops/runs.h"
#include "backend/cpu/simd/dispatch.h"

// `pattern` is the element, repeated to 64 bits.
void run_repeat(Run run, uint64_t pattern);

// Fills the row-major positions [begin, end) of a FillTask of any kind but FILL_CONSTANT.
SIMD_DECLARE(void, fill_computed, (const void *context, int64_t begin, int64_t end));

#endif
