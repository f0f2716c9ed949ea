// The vectorised part of gemm_dots.c.
#ifndef TYCHO_BACKEND_CPU_DOTS_H
#define TYCHO_BACKEND_CPU_DOTS_H

#include "backend/cpu/simd/dispatch.h"
#include "base/dtype.h"

// out[i, j] = alpha * dot(a[i], b[j]), for m rows of a and n rows of b. The pitch of out and the step between
// its columns count elements, and the other pitches bytes.
typedef struct Dots {
  float *out;
  const char *a, *b;    // a is float32
  tycho_dtype b_dtype;  // float32, float16 or bfloat16
  int64_t m, n, k, out_pitch, out_step, a_pitch, b_pitch;
  float alpha;
  bool uses_bf16;  // the instruction of AVX-512 BF16. An element is then a pair, which passes for a float32
} Dots;

// A panel is so many rows of b, or fewer at its end.
enum { DOTS_PANEL = 8 };

// Computes the columns of a Dots from `begin * DOTS_PANEL` to `end * DOTS_PANEL`.
SIMD_DECLARE(void, dots_panels, (const void *context, int64_t begin, int64_t end));

#endif
