// The inner loops of gemm_dots.c, one for each set of vector instructions.
#ifndef TYCHO_BACKEND_CPU_DOTS_H
#define TYCHO_BACKEND_CPU_DOTS_H

#include "base/dtype.h"

// out[i, j] = alpha * dot(a[i], b[j]), for m rows of a and n rows of b. The pitches count elements.
typedef struct Dots {
  float *out;
  const float *a;
  const char *b;
  tycho_dtype b_dtype;  // float32, float16 or bfloat16
  int64_t m, n, k, out_pitch, a_pitch, b_pitch;
  float alpha;
} Dots;

// A panel is so many rows of b. The last one may be shorter.
enum { DOTS_PANEL = 4 };

typedef struct DotsKernel {
  const char *name;
  int64_t few_rows;            // up to here it beats a library that first rearranges b
  bool (*is_supported)(void);  // NULL if it always is
  void (*run_panels)(const void *dots, int64_t begin, int64_t end);
} DotsKernel;

// All but the last exist only on their architecture.
extern const DotsKernel dots_avx512, dots_avx2, dots_neon, dots_portable;

#endif
