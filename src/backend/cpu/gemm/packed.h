// Products of float32, float16, bfloat16 or int8 in any layout, on the backend's own threads.
#ifndef TYCHO_BACKEND_CPU_PACKED_H
#define TYCHO_BACKEND_CPU_PACKED_H

#include "backend/cpu/simd/dispatch.h"
#include "backend/gemm.h"

// Whether the problem suits the dot product of AVX-512 BF16, and the processor has it.
static inline bool packed_can_use_bf16(const GemmProblem *p) {
  return p->dtype == TYCHO_BFLOAT16 && !p->a.transposed && p->b.transposed && p->k % 2 == 0 &&
         simd_has(SIMD_BF16);
}

static inline bool packed_prefers_bf16(const GemmProblem *p) {
  return packed_can_use_bf16(p) && simd_has(SIMD_FAST_BF16);
}

// Computes the whole batch.
SIMD_DECLARE(void, packed_multiply, (const GemmProblem *problem, const GemmTask *task, bool uses_bf16));

#endif
