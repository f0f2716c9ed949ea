// Dot products, a panel of b at a time.
//
// A range of b is divided into as many parts as a panel has rows, and each panel takes the next row of every
// part. Memory is then read in a few long sequential streams, which is up to twice as fast as reading
// neighbouring rows side by side.
#include "backend/cpu/gemm/dots_loops.h"
#include "backend/cpu/ops/runs.h"

enum { BYTES_AHEAD = 1024 };  // of a prefetch

// `count` rows of b, which lie `spacing` rows apart.
typedef struct Panel {
  int64_t first, spacing, count;
  int64_t ahead;  // as in DotsTile
} Panel;

PORTABLE void multiply_tile(tycho_dtype dtype, const Dots *dots, int64_t row, Panel panel, int rows) {
  int64_t pitch = dots->b_pitch * dtype_size(dtype);
  DotsTile tile = {
      .a = dots->a + row * dots->a_pitch, .a_pitch = dots->a_pitch, .k = dots->k, .ahead = panel.ahead};
  UNROLLED for (int j = 0; j < DOTS_PANEL; j++) tile.b[j] =
      dots->b + (panel.first + (j < panel.count ? j * panel.spacing : 0)) * pitch;
  Floats sums[DOTS_ROWS][DOTS_PANEL];
  multiply_rows(dtype, sums, &tile, rows);
  float *out = dots->out + row * dots->out_pitch + panel.first * dots->out_step, alpha = dots->alpha;
  UNROLLED for (int j = 0; j < DOTS_PANEL; j++) {
    if (j >= panel.count) continue;
    UNROLLED for (int i = 0; i < rows; i++) out[i * dots->out_pitch + j * panel.spacing * dots->out_step] =
        alpha * floats_total(sums[i][j]);
  }
}

PORTABLE void multiply_panel(tycho_dtype dtype, const Dots *dots, Panel panel) {
  int64_t row = 0;
  for (; dots->m - row >= DOTS_ROWS; row += DOTS_ROWS) multiply_tile(dtype, dots, row, panel, DOTS_ROWS);
  UNROLLED for (int rows = 1; rows < DOTS_ROWS; rows++) {
    if (dots->m - row == rows) multiply_tile(dtype, dots, row, panel, rows);
  }
}

void SIMD(dots_panels)(const void *context, int64_t begin, int64_t end) {
  const Dots dots = *(const Dots *)context;
  int64_t size = dtype_size(dots.b_dtype), row_bytes = dots.k * size;
  int64_t first = begin * DOTS_PANEL, last = least_of(end * DOTS_PANEL, dots.n) - 1;
  Panel panel = {.spacing = end - begin, .count = DOTS_PANEL};
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): k is not 0
  panel.ahead = row_bytes > BYTES_AHEAD ? BYTES_AHEAD : BYTES_AHEAD / row_bytes * dots.b_pitch * size;
  for (panel.first = first; panel.first < first + panel.spacing; panel.first++) {
    while (panel.first + (panel.count - 1) * panel.spacing > last) panel.count--;
    WITH_FLOAT_DTYPE(dots.b_dtype, multiply_panel, &dots, panel);
  }
}
