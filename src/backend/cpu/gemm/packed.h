// Products of float32, float16 or bfloat16 in any layout, on the backend's own threads.
#ifndef TYCHO_BACKEND_CPU_PACKED_H
#define TYCHO_BACKEND_CPU_PACKED_H

#include "backend/cpu/simd/dispatch.h"
#include "backend/gemm.h"

// Computes the whole batch.
SIMD_DECLARE(void, packed_multiply, (const GemmProblem *problem, const GemmTask *task));

#endif
