// Dot products of float32 activations with a panel of quantised weights. One row of activations takes the
// weights straight from their codes. More rows share a panel that is dequantised into the first-level cache.
//
// Both add in one order, so a row's bits do not depend on the other rows: each lane of a vector sums its
// share of a stretch of k, the lanes are added, and then the stretches, whose length depends only on k.
#include "backend/cpu/gemm/dots_loops.h"
#include "backend/cpu/gemm/quantized.h"
#include "backend/cpu/gemm/quantized_scales.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/simd/levels.h"

enum { PANEL = QUANTIZED_PANEL, COLUMNS = 32, CACHE_LINE = 64, BYTES_AHEAD = 2048 };

typedef float PanelSums __attribute__((vector_size(PANEL * sizeof(float))));

// One stretch of a panel. Rows past the last repeat it.
typedef struct Panel {
  const char *codes[PANEL];
  int64_t to_high;  // from the codes of its first block
  int64_t blocks, entries_per_block;
  const char *ahead;  // weights to prefetch
  RowScales rows[PANEL];
} Panel;

// The total of each vector's lanes.
PORTABLE PanelSums add_lanes(const Floats sums[PANEL]) {
#ifdef X86
  __m256 eight[PANEL];
  UNROLLED for (int j = 0; j < PANEL; j++) {
#ifdef TYCHO_SIMD_AVX512
    eight[j] = _mm512_castps512_ps256(sums[j]) + _mm512_extractf32x8_ps(sums[j], 1);
#else
    eight[j] = sums[j];
#endif
  }
  __m256 low = _mm256_unpacklo_ps(eight[0], eight[1]) + _mm256_unpackhi_ps(eight[0], eight[1]);
  __m256 high = _mm256_unpacklo_ps(eight[2], eight[3]) + _mm256_unpackhi_ps(eight[2], eight[3]);
  __m256 both = _mm256_shuffle_ps(low, high, 0x44) + _mm256_shuffle_ps(low, high, 0xEE);
  return _mm256_castps256_ps128(both) + _mm256_extractf128_ps(both, 1);
#else
  return (PanelSums){floats_total(sums[0]), floats_total(sums[1]), floats_total(sums[2]),
                     floats_total(sums[3])};
#endif
}

PORTABLE Floats weights_of(int kind, const Panel *panel, int row, int64_t block, int vector) {
  QuantizedLayout layout = layout_of_kind(kind);
  const char *codes = panel->codes[row];
  int64_t step = panel->entries_per_block,
          entry = vector < BLOCK_VECTORS / 2 ? block * step : block * step + step - 1;
  Floats levels = block_levels(kind, codes + block * quantized_code_bytes(layout),
                               codes + panel->to_high + block * quantized_high_bytes(layout), vector);
  return floats_multiply_add(levels, floats_splat(panel->rows[row].scales[entry]),
                             floats_splat(panel->rows[row].biases[entry]));
}

// Memory is read in one sequential stream, at a little more than the pace of the panel's rows together.
PORTABLE void prefetch_weights(int kind, const Panel *panel, int64_t block) {
  const int64_t bytes = PANEL * (4 * layout_of_kind(kind).bits + 4);
  UNROLLED for (int64_t at = 0; at < bytes; at += CACHE_LINE)
      __builtin_prefetch(panel->ahead + block * bytes + at);
}

PORTABLE PanelSums multiply_codes(int kind, const Panel *panel, const float *x) {
  Floats sums[PANEL] = {{0}};
  for (int64_t block = 0; block < panel->blocks; block++, x += QUANTIZED_BLOCK) {
    prefetch_weights(kind, panel, block);
    UNROLLED for (int j = 0; j < PANEL; j++) {
      UNROLLED for (int v = 0; v < BLOCK_VECTORS; v++) sums[j] = floats_multiply_add(
          floats_load(x + v * FLOATS_LANES), weights_of(kind, panel, j, block, v), sums[j]);
    }
  }
  return add_lanes(sums);
}

typedef Floats PanelVectors[PANEL];

PORTABLE void dequantize_panel(int kind, PanelVectors *restrict weights, const Panel *restrict panel) {
  for (int64_t block = 0; block < panel->blocks; block++, weights += BLOCK_VECTORS) {
    prefetch_weights(kind, panel, block);
    for (int j = 0; j < PANEL; j++) {
      Floats own[BLOCK_VECTORS];
      UNROLLED for (int v = 0; v < BLOCK_VECTORS; v++) own[v] = weights_of(kind, panel, j, block, v);
      UNROLLED for (int v = 0; v < BLOCK_VECTORS; v++) weights[v][j] = own[v];
    }
  }
}

// The sums of each row of activations with COLUMNS rows of weights.
typedef PanelSums RowSums[COLUMNS / PANEL];

PORTABLE void multiply_tile(int rows, RowSums *out, int place, const float *x, int64_t pitch,
                            const Floats *weights, int64_t vectors) {
  Floats sums[DOTS_ROWS][PANEL], own[DOTS_ROWS];
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int j = 0; j < PANEL; j++) sums[i][j] = (Floats){0};
  }
  for (const Floats *end = weights + vectors * PANEL; weights < end; weights += PANEL, x += FLOATS_LANES) {
    UNROLLED for (int i = 0; i < rows; i++) own[i] = floats_load(x + i * pitch);
    UNROLLED for (int j = 0; j < PANEL; j++) {
      Floats weight = weights[j];
      UNROLLED for (int i = 0; i < rows; i++) sums[i][j] = floats_multiply_add(own[i], weight, sums[i][j]);
    }
  }
  UNROLLED for (int i = 0; i < rows; i++) out[i][place] += add_lanes(sums[i]);
}

// Inlined, these two would lose registers to their caller.

__attribute__((noinline)) static void multiply_one_row(RowSums *sums, int place, int kind, const Panel *panel,
                                                       const float *x) {
  sums[0][place] += WITH_CODE_KIND(kind, multiply_codes, panel, x);
}

__attribute__((noinline)) static void multiply_many_rows(RowSums *sums, int place, int kind,
                                                         const Panel *panel, const float *x,
                                                         const ActivationRows *rows) {
  PanelVectors weights[STRETCH / FLOATS_LANES];
  WITH_CODE_KIND(kind, dequantize_panel, weights, panel);
  int64_t row = 0, vectors = panel->blocks * BLOCK_VECTORS, pitch = rows->pitch;
  for (; rows->count - row >= DOTS_ROWS; row += DOTS_ROWS)
    multiply_tile(DOTS_ROWS, sums + row, place, x + row * pitch, pitch, *weights, vectors);
  UNROLLED for (int left = 1; left < DOTS_ROWS; left++) {
    if (rows->count - row == left)
      multiply_tile(left, sums + row, place, x + row * pitch, pitch, *weights, vectors);
  }
}

PORTABLE Floats load_up_to(const char *data, tycho_dtype dtype, int64_t count) {
  return count >= FLOATS_LANES ? floats_load_as(data, dtype) : floats_load_some_as(data, dtype, count);
}

PORTABLE void finish_row(tycho_dtype dtype, const FusedProduct *p, const float *sums, int64_t row,
                         int64_t first, int64_t count) {
  int64_t size = dtype_size(dtype);
  for (int64_t column = first; column < first + count; column += FLOATS_LANES, sums += FLOATS_LANES) {
    int64_t left = first + count - column;
    Floats y = floats_load(sums) * p->alpha;
    if (p->c.data) y += load_up_to(p->c.data + (row * p->c.pitch + column) * size, dtype, left) * p->beta;
    if (p->bias) y += load_up_to(p->bias + column * size, dtype, left);
    if (p->relu) y = floats_select(y < 0, (Floats){0}, y);
    char *out = p->out.data + (row * p->out.pitch + column) * size, few[VECTOR_BYTES];
    floats_store_as(left >= FLOATS_LANES ? out : few, dtype, y);
    if (left < FLOATS_LANES) memcpy(out, few, (size_t)(left * size));
  }
}

// The stretches have about equal lengths, since a short one costs as much to add up as a long one.
static int stretch_length(int k) {
  int spans = quantized_spans(k), stretches = (k + STRETCH - 1) / STRETCH;
  return (spans + stretches - 1) / stretches * QUANTIZED_SPAN;
}

static void multiply_columns(const ActivationRows *rows, QuantizedRow *weights, int64_t first,
                             int64_t count) {
  const FusedProduct *p = rows->product;
  const QuantizedLayout q = weights->layout;
  const char *end = p->b.data + (p->n - 1) * p->b.pitch + weights->planes.row_bytes;
  int64_t panel_bytes = PANEL * p->b.pitch, ahead = panel_bytes > BYTES_AHEAD ? panel_bytes : BYTES_AHEAD;
  int length = stretch_length(p->k);
  _Alignas(VECTOR_BYTES) RowSums sums[QUANTIZED_MOST_ROWS];
  memset(sums, 0, (size_t)rows->count * sizeof *sums);
  Panel panel;
  panel.entries_per_block = entries_per_block(q);
  for (int start = 0; start < p->k; start += length) {
    int64_t block = start / QUANTIZED_BLOCK, codes_at = block * quantized_code_bytes(q);
    panel.blocks = quantized_blocks((int)least_of(length, p->k - start));
    panel.to_high = weights->planes.high + block * quantized_high_bytes(q) - codes_at;
    for (int place = 0; (int64_t)place * PANEL < count; place++) {
      int64_t row = first + (int64_t)place * PANEL;
      panel.ahead = p->b.data + row * p->b.pitch + ahead + PANEL * block * (4 * q.bits + 2);
      for (int j = 0; j < PANEL; j++) {
        weights->data = p->b.data + least_of(row + j, p->n - 1) * p->b.pitch;
        panel.codes[j] = weights->data + codes_at;
        expand_scales(&panel.rows[j], weights, start, (int)panel.blocks, end);
      }
      if (rows->count == 1) multiply_one_row(sums, place, code_kind(q), &panel, rows->data + start);
      if (rows->count > 1) multiply_many_rows(sums, place, code_kind(q), &panel, rows->data + start, rows);
    }
  }
  for (int64_t i = 0; i < rows->count; i++)
    WITH_FLOAT_DTYPE(p->wide ? TYCHO_FLOAT32 : p->dtype, finish_row, p, (const float *)sums[i],
                     rows->first + i, first, count);
}

void SIMD(quantized_panels)(const void *context, int64_t begin, int64_t end) {
  const ActivationRows *rows = context;
  const FusedProduct *p = rows->product;
  QuantizedRow weights = {p->quantized, quantized_planes(p->quantized, p->k), NULL};
  int64_t last = least_of(end * PANEL, p->n);
  // One row is bound by memory, so it reads each panel whole before the next.
  int64_t step = rows->count < DOTS_ROWS && p->k > STRETCH ? PANEL : COLUMNS;
  for (int64_t first = begin * PANEL; first < last; first += step)
    multiply_columns(rows, &weights, first, least_of(step, last - first));
}

PORTABLE void widen_row(tycho_dtype dtype, float *out, const char *row, int64_t k) {
  for (int64_t i = 0; i < (int64_t)quantized_blocks((int)k) * QUANTIZED_BLOCK; i += FLOATS_LANES)
    floats_store(out + i, i < k ? load_up_to(row + i * dtype_size(dtype), dtype, k - i) : (Floats){0});
}

void SIMD(widen_activations)(const void *context, int64_t begin, int64_t end) {
  const ActivationRows *rows = context;
  const FusedProduct *p = rows->product;
  for (int64_t i = begin; i < end; i++) {
    const char *row = p->a.data + (rows->first + i) * p->a.pitch * dtype_size(p->dtype);
    WITH_FLOAT_DTYPE(p->dtype, widen_row, rows->data + i * rows->pitch, row, p->k);
  }
}
