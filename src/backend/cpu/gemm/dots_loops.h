// The body of a DotsKernel. The file that includes it first defines
//
//   TARGET      the attribute that allows its instructions
//   Vector      a vector of floats
//   TILE_ROWS   how many rows of a the registers can hold against a panel, at most 6
//   load_float16, load_bfloat16, multiply_add and total
//
// Each lane of a vector sums its share of k, and the lanes are added at the end. So the bits of a sum
// depend only on its two rows, and not on the tile or the thread that they fall to.
#ifndef TYCHO_BACKEND_CPU_DOTS_LOOPS_H
#define TYCHO_BACKEND_CPU_DOTS_LOOPS_H

#include <string.h>

#include "backend/cpu/gemm/dots.h"

enum { LANES = sizeof(Vector) / sizeof(float) };

// The sums stay in registers only if `rows` and `dtype` are constants, and the loops over a tile are gone.
#define UNROLLED _Pragma("GCC unroll 6")

TARGET PORTABLE Vector load(const void *data, tycho_dtype dtype) {
  if (dtype == TYCHO_FLOAT16) return load_float16(data);
  if (dtype == TYCHO_BFLOAT16) return load_bfloat16(data);
  Vector vector;
  memcpy(&vector, data, sizeof vector);
  return vector;
}

// Fewer elements than lanes, and then zeros.
TARGET __attribute__((noinline)) static Vector load_rest(const void *data, tycho_dtype dtype, int64_t count) {
  char padded[sizeof(Vector)] = {0};
  memcpy(padded, data, (size_t)(count * dtype_size(dtype)));
  return load(padded, dtype);
}

TARGET PORTABLE void multiply_tile(const Dots *dots, int64_t row, int64_t column, int rows,
                                   tycho_dtype dtype) {
  int64_t size = dtype_size(dtype), rest = dots->k % LANES, whole = dots->k - rest;
  int64_t columns = dots->n - column < DOTS_PANEL ? dots->n - column : DOTS_PANEL;
  // Rows are too short for the processor to see a stream in them, so the next panel is fetched by hand.
  int64_t ahead = dots->n - column - columns < DOTS_PANEL ? 0 : DOTS_PANEL * dots->b_pitch * size;
  const float *a = dots->a + row * dots->a_pitch;
  const char *b[DOTS_PANEL];
  Vector sums[TILE_ROWS][DOTS_PANEL], x[TILE_ROWS];
  UNROLLED for (int j = 0; j < DOTS_PANEL; j++) {
    b[j] = dots->b + (column + (j < columns ? j : 0)) * dots->b_pitch * size;
    UNROLLED for (int i = 0; i < rows; i++) sums[i][j] = (Vector){0};
  }
  if (rest) {
    UNROLLED for (int i = 0; i < rows; i++) x[i] =
        load_rest(a + i * dots->a_pitch + whole, TYCHO_FLOAT32, rest);
    UNROLLED for (int j = 0; j < DOTS_PANEL; j++) {
      Vector y = load_rest(b[j] + whole * size, dtype, rest);
      UNROLLED for (int i = 0; i < rows; i++) sums[i][j] = x[i] * y;
    }
  }
  for (int64_t p = 0; p < whole; p += LANES) {
    UNROLLED for (int i = 0; i < rows; i++) x[i] = load(a + i * dots->a_pitch + p, TYCHO_FLOAT32);
    UNROLLED for (int j = 0; j < DOTS_PANEL; j++) {
      __builtin_prefetch(b[j] + p * size + ahead, 0, 2);
      Vector y = load(b[j] + p * size, dtype);
      UNROLLED for (int i = 0; i < rows; i++) sums[i][j] = multiply_add(x[i], y, sums[i][j]);
    }
  }
  float *out = dots->out + row * dots->out_pitch + column, alpha = dots->alpha;
  UNROLLED for (int j = 0; j < DOTS_PANEL; j++) {
    if (j >= columns) continue;
    UNROLLED for (int i = 0; i < rows; i++) out[i * dots->out_pitch + j] = alpha * total(sums[i][j]);
  }
}

TARGET PORTABLE void multiply_panel(const Dots *dots, int64_t column, tycho_dtype dtype) {
  int64_t row = 0;
  for (; dots->m - row >= TILE_ROWS; row += TILE_ROWS) multiply_tile(dots, row, column, TILE_ROWS, dtype);
  UNROLLED for (int rows = 1; rows < TILE_ROWS; rows++) {
    if (dots->m - row == rows) multiply_tile(dots, row, column, rows, dtype);
  }
}

TARGET static void run_panels(const void *context, int64_t begin, int64_t end) {
  const Dots dots = *(const Dots *)context;
  for (int64_t column = begin * DOTS_PANEL; column < end * DOTS_PANEL; column += DOTS_PANEL) {
    switch (dots.b_dtype) {
      case TYCHO_FLOAT16: multiply_panel(&dots, column, TYCHO_FLOAT16); break;
      case TYCHO_BFLOAT16: multiply_panel(&dots, column, TYCHO_BFLOAT16); break;
      default: multiply_panel(&dots, column, TYCHO_FLOAT32); break;
    }
  }
}

#endif
