// The vectorised part of gemm_dots.c.
#ifndef TYCHO_BACKEND_CPU_DOTS_H
#define TYCHO_BACKEND_CPU_DOTS_H

#include "backend/cpu/simd/dispatch.h"
#include "base/dtype.h"

// out[i, j] = alpha * dot(a[i], b[j]), for m rows of a and n rows of b. The pitches count elements, and
// so does the step between the columns of out.
typedef struct Dots {
  float *out;
  const float *a;
  const char *b;
  tycho_dtype b_dtype;  // float32, float16 or bfloat16
  int64_t m, n, k, out_pitch, out_step, a_pitch, b_pitch;
  float alpha;
} Dots;

// A panel is so many rows of b, or fewer at its end.
enum { DOTS_PANEL = 4 };

// Computes the columns of a Dots from `begin * DOTS_PANEL` to `end * DOTS_PANEL`.
SIMD_DECLARE(void, dots_panels, (const void *context, int64_t begin, int64_t end));

#endif
