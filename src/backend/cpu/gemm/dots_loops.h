// The dot products of a few rows of floats with a panel of rows in any float dtype, which products and
// attention share.
//
// Each lane of a vector sums its share of k, and the lanes are added at the end. So the bits of a sum
// depend only on its two rows, and not on the tile or the thread that they fall to.
#ifndef TYCHO_BACKEND_CPU_DOTS_LOOPS_H
#define TYCHO_BACKEND_CPU_DOTS_LOOPS_H

#include "backend/cpu/gemm/dots.h"
#include "backend/cpu/simd/vectors.h"

// How many rows of a the registers can hold against a panel.
#if defined(TYCHO_SIMD_AVX512)
enum { DOTS_ROWS = 6 };
#elif defined(__aarch64__)
enum { DOTS_ROWS = 5 };
#else
enum { DOTS_ROWS = 3 };
#endif

typedef struct DotsTile {
  const float *a;
  int64_t a_pitch, k;
  const char *b[DOTS_PANEL];
  int64_t ahead;  // so many bytes after each row of b lies one to prefetch
} DotsTile;

// Leaves the lanes of each sum to be added. `dtype` and `rows` must be constants.
PORTABLE void multiply_rows(tycho_dtype dtype, Floats sums[][DOTS_PANEL], const DotsTile *tile, int rows) {
  int64_t size = dtype_size(dtype), rest = tile->k % FLOATS_LANES, whole = tile->k - rest;
  Floats x[DOTS_ROWS];
  UNROLLED for (int j = 0; j < DOTS_PANEL; j++) {
    UNROLLED for (int i = 0; i < rows; i++) sums[i][j] = (Floats){0};
  }
  if (rest) {
    UNROLLED for (int i = 0; i < rows; i++) x[i] =
        floats_load_some(tile->a + i * tile->a_pitch + whole, rest, 0);
    UNROLLED for (int j = 0; j < DOTS_PANEL; j++) {
      Floats y = floats_load_some_as(tile->b[j] + whole * size, dtype, rest);
      UNROLLED for (int i = 0; i < rows; i++) sums[i][j] = x[i] * y;
    }
  }
  for (int64_t p = 0; p < whole; p += FLOATS_LANES) {
    UNROLLED for (int i = 0; i < rows; i++) x[i] = floats_load(tile->a + i * tile->a_pitch + p);
    UNROLLED for (int j = 0; j < DOTS_PANEL; j++) {
      __builtin_prefetch(tile->b[j] + p * size + tile->ahead, 0, 2);
      Floats y = floats_load_as(tile->b[j] + p * size, dtype);
      UNROLLED for (int i = 0; i < rows; i++) sums[i][j] = floats_multiply_add(x[i], y, sums[i][j]);
    }
  }
}

#endif
