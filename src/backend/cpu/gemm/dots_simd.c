// Dot products, a panel of b at a time.
#include "backend/cpu/gemm/dots_loops.h"
#include "backend/cpu/ops/runs.h"

PORTABLE void multiply_tile(tycho_dtype dtype, const Dots *dots, int64_t row, int64_t column, int rows) {
  int64_t pitch = dots->b_pitch * dtype_size(dtype), columns = least_of(DOTS_PANEL, dots->n - column);
  DotsTile tile = {.a = dots->a + row * dots->a_pitch, .a_pitch = dots->a_pitch, .k = dots->k};
  // Rows are too short for the processor to see a stream in them, so the next panel is fetched by hand.
  tile.ahead = dots->n - column - columns < DOTS_PANEL ? 0 : DOTS_PANEL * pitch;
  UNROLLED for (int j = 0; j < DOTS_PANEL; j++) tile.b[j] =
      dots->b + (column + (j < columns ? j : 0)) * pitch;
  Floats sums[DOTS_ROWS][DOTS_PANEL];
  multiply_rows(dtype, sums, &tile, rows);
  float *out = dots->out + row * dots->out_pitch + column, alpha = dots->alpha;
  UNROLLED for (int j = 0; j < DOTS_PANEL; j++) {
    if (j >= columns) continue;
    UNROLLED for (int i = 0; i < rows; i++) out[i * dots->out_pitch + j] = alpha * floats_total(sums[i][j]);
  }
}

PORTABLE void multiply_panel(tycho_dtype dtype, const Dots *dots, int64_t column) {
  int64_t row = 0;
  for (; dots->m - row >= DOTS_ROWS; row += DOTS_ROWS) multiply_tile(dtype, dots, row, column, DOTS_ROWS);
  UNROLLED for (int rows = 1; rows < DOTS_ROWS; rows++) {
    if (dots->m - row == rows) multiply_tile(dtype, dots, row, column, rows);
  }
}

void SIMD(dots_panels)(const void *context, int64_t begin, int64_t end) {
  const Dots dots = *(const Dots *)context;
  for (int64_t panel = begin; panel < end; panel++)
    WITH_FLOAT_DTYPE(dots.b_dtype, multiply_panel, &dots, panel * DOTS_PANEL);
}
