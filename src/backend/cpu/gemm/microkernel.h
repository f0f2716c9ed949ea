// The GEMM microkernel, which packed products and attention share: a few rows of one matrix, whose elements
// are broadcast, times a panel of the other, whose rows are a few vectors.
#ifndef TYCHO_BACKEND_CPU_MICROKERNEL_H
#define TYCHO_BACKEND_CPU_MICROKERNEL_H

#include "backend/cpu/ops/runs.h"
#include "backend/cpu/simd/pairs.h"

// The sums of a tile take three quarters of the registers.
#if defined(TYCHO_SIMD_AVX512)
enum { TILE_ROWS = 6, TILE_VECTORS = 4 };
#elif defined(__aarch64__)
enum { TILE_ROWS = 5, TILE_VECTORS = 4 };  // the broadcast elements need registers too
#else
enum { TILE_ROWS = 6, TILE_VECTORS = 2 };
#endif
enum { PANEL = TILE_VECTORS * FLOATS_LANES };  // columns

typedef Floats PanelRow[TILE_VECTORS];

// Up to TILE_ROWS rows. The steps count elements.
typedef struct Strip {
  const float *data;
  int64_t rows, row_step, column_step;
} Strip;

// sums = a * panel, added in the order of the panel's rows. `arithmetic` and `vectors` must be constants.
// Rows past the last repeat it.
PORTABLE void multiply_strip(Arithmetic arithmetic, Floats sums[TILE_ROWS][TILE_VECTORS], Strip a,
                             const void *panel, int64_t depth, int64_t vectors) {
  const float *rows[TILE_ROWS];
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    rows[i] = a.data + least_of(i, a.rows - 1) * a.row_step;
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[i][v] = (Floats){0};
  }
  const Floats *b = panel, *end = b + depth * TILE_VECTORS;
  for (int64_t at = 0; b < end; b += TILE_VECTORS, at += a.column_step) {
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      Floats x = words_splat(rows[i] + at);
      UNROLLED for (int64_t v = 0; v < vectors; v++) sums[i][v] =
          words_multiply_add(arithmetic, x, b[v], sums[i][v]);
    }
  }
}

PORTABLE void widen_floats_of(tycho_dtype dtype, float *buffer, const char *data, int64_t count) {
  int64_t i = 0, size = dtype_size(dtype);
  for (; i + FLOATS_LANES <= count; i += FLOATS_LANES)
    floats_store(buffer + i, floats_load_as(data + i * size, dtype));
  if (i < count) floats_store(buffer + i, floats_load_some_as(data + i * size, dtype, count - i));
}

// Makes a row of a Strip from float32, float16 or bfloat16. Zeros follow it up to a whole vector.
PORTABLE void widen_floats(float *buffer, const char *data, tycho_dtype dtype, int64_t count) {
  WITH_FLOAT_DTYPE(dtype, widen_floats_of, buffer, data, count);
}

#endif
