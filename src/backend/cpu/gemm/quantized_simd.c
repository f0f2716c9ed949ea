// Dot products of float32 activations with a panel of quantised weights. One row of activations takes the
// weights straight from their codes. More rows share a panel whose codes are converted into the first-level
// cache.
//
// Both add in one order, so a row's bits do not depend on the other rows: each lane of a vector sums the
// chains of a stretch of k, the lanes are added, and then the stretches, whose length depends only on k.
//
// As in dots_simd.c, a range of the weights is divided into as many parts as a panel has rows, and each panel
// takes the next row of every part, because a few long streams come from memory faster than one.
#include "backend/cpu/gemm/dots_loops.h"
#include "backend/cpu/gemm/quantized_scales.h"
#include "backend/cpu/ops/runs.h"

enum { PLACES = FLOATS_LANES, CACHE_LINE = 64, BYTES_AHEAD = 512 };

// For a loop that would spill registers if it were unrolled.
#define ROLLED _Pragma("GCC unroll 1")

typedef float PanelSums __attribute__((vector_size(PANEL * sizeof(float))));
typedef Floats PanelVectors[PANEL];

// The activations of a stretch.
typedef struct Stretch {
  const float *chains, *group_sums;
} Stretch;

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

// At about the pace of a row's planes together.
PORTABLE void prefetch_weights(int kind, const Panel *panel, int64_t block) {
  const int64_t bytes = 4 * layout_of_kind(kind).bits + 2,
                lines = (VECTOR_BLOCKS * bytes + CACHE_LINE * 7 / 8) / CACHE_LINE;
  UNROLLED for (int j = 0; j < PANEL; j++) {
    UNROLLED for (int64_t i = 0; i < lines; i++)
        __builtin_prefetch(panel->rows[j] + panel->ahead + block * bytes + i * CACHE_LINE, 0, 2);
  }
}

PORTABLE Floats levels_of(int kind, Step step, const Panel *panel, int row, int64_t block) {
  QuantizedLayout layout = layout_of_kind(kind);
  Blocks blocks = {
      panel->rows[row] + (panel->first + block) * quantized_code_bytes(layout),
      panel->rows[row] + panel->planes.high + (panel->first + block) * quantized_high_bytes(layout),
      panel->blocks - block};
  return step_levels(kind, code_word(kind, blocks, step.word), step.byte);
}

PORTABLE Floats scales_of(int chains, int chain, const Panel *panel, int row, int64_t block) {
  FloatsBits picks = columns_of(0) / 4 * (uint32_t)chains + (uint32_t)chain;
  return (Floats)pick_words(panel->scales[row] + block * chains, VECTOR_BLOCKS * chains, picks);
}

// The sums of a row of activations start with these.
PORTABLE void multiply_biases(PanelVectors sums, const Panel *panel, const float *group_sums) {
  int64_t count = panel->has_biases ? panel->blocks * chains_per_block(panel->layout) : 0;
  UNROLLED for (int j = 0; j < PANEL; j++) sums[j] = (Floats){0};
  for (int64_t at = 0; at < count; at += FLOATS_LANES) {
    FloatsMask is_real = (FloatsMask)columns_of(0) < (int32_t)(count - at);
    UNROLLED for (int j = 0; j < PANEL; j++) {
      Floats biases = (Floats)((FloatsMask)floats_load(panel->biases[j] + at) & is_real);
      sums[j] = floats_multiply_add(floats_load(group_sums + at), biases, sums[j]);
    }
  }
}

PORTABLE PanelSums multiply_codes(int kind, int chains, const Panel *panel, Stretch stretch) {
  PanelVectors sums, own;
  const float *x = stretch.chains;
  multiply_biases(sums, panel, stretch.group_sums);
  for (int64_t block = 0; block < panel->blocks; block += VECTOR_BLOCKS) {
    prefetch_weights(kind, panel, block);
    UNROLLED for (int chain = 0, step = 0; chain < chains; chain++) {
      UNROLLED for (int j = 0; j < PANEL; j++) own[j] = floats_load(x);
      x += FLOATS_LANES;
      UNROLLED for (int i = 0; i < BLOCK_STEPS / chains; i++, step++, x += FLOATS_LANES) {
        UNROLLED for (int j = 0; j < PANEL; j++) own[j] = floats_multiply_add(
            floats_load(x), levels_of(kind, step_of(kind, chains, step), panel, j, block), own[j]);
      }
      UNROLLED for (int j = 0; j < PANEL; j++) sums[j] =
          floats_multiply_add(own[j], scales_of(chains, chain, panel, j, block), sums[j]);
    }
  }
  return add_lanes(sums);
}

// Each chain gets a vector for each step, and then its scales.
PORTABLE void convert_panel(int kind, int chains, PanelVectors *restrict out, const Panel *restrict panel) {
  for (int64_t block = 0; block < panel->blocks; block += VECTOR_BLOCKS, out += BLOCK_STEPS + chains) {
    prefetch_weights(kind, panel, block);
    ROLLED for (int j = 0; j < PANEL; j++) {
      UNROLLED for (int step = 0; step < BLOCK_STEPS; step++) out[step + step * chains / BLOCK_STEPS][j] =
          levels_of(kind, step_of(kind, chains, step), panel, j, block);
      UNROLLED for (int chain = 0; chain < chains; chain++)
          out[(chain + 1) * (BLOCK_STEPS / chains + 1) - 1][j] = scales_of(chains, chain, panel, j, block);
    }
  }
}

// The sums of a row of activations with PLACES panels.
typedef PanelSums RowSums[PLACES];

// Without this, GCC loads a vector again for each use.
PORTABLE Floats in_register(Floats x) {
#ifdef X86
  __asm__("" : "+v"(x));
#endif
  return x;
}

// The registers hold the chains, so the sums stay in memory.
PORTABLE void multiply_tile(int rows, int64_t steps, PanelVectors *sums, const float *x, int64_t pitch,
                            const Floats *weights, const Floats *end) {
  Floats own[DOTS_ROWS][PANEL], activations[DOTS_ROWS];
  for (; weights < end; weights += PANEL, x += FLOATS_LANES) {
    UNROLLED for (int i = 0; i < rows; i++) {
      UNROLLED for (int j = 0; j < PANEL; j++) own[i][j] = floats_load(x + i * pitch);
    }
    ROLLED for (const Floats *scales = weights + steps * PANEL; weights != scales; weights += PANEL) {
      x += FLOATS_LANES;
      UNROLLED for (int i = 0; i < rows; i++) activations[i] = in_register(floats_load(x + i * pitch));
      UNROLLED for (int j = 0; j < PANEL; j++) {
        Floats weight = in_register(weights[j]);
        UNROLLED for (int i = 0; i < rows; i++) own[i][j] =
            floats_multiply_add(activations[i], weight, own[i][j]);
      }
    }
    UNROLLED for (int j = 0; j < PANEL; j++) {
      Floats scale = in_register(weights[j]);
      UNROLLED for (int i = 0; i < rows; i++) sums[i][j] = floats_multiply_add(own[i][j], scale, sums[i][j]);
    }
    __asm__("" : : "r"(sums) : "memory");  // or GCC would copy them in and out for each tile
  }
}

// Inlined, these two would lose registers to their caller.

__attribute__((noinline)) static PanelSums multiply_one_row(const Panel *panel, Stretch x) {
  int kind = code_kind(panel->layout);
  if (chains_per_block(panel->layout) == 2) return multiply_codes(6, 2, panel, x);
  return WITH_CODE_KIND(kind, multiply_codes, 1, panel, x);
}

__attribute__((noinline)) static void multiply_many_rows(RowSums *out, int place, const Panel *panel,
                                                         Stretch x, const ActivationRows *rows) {
  PanelVectors weights[STRETCH / QUANTIZED_BLOCK / VECTOR_BLOCKS * (BLOCK_STEPS + 2)], sums[DOTS_ROWS];
  int kind = code_kind(panel->layout), chains = chains_per_block(panel->layout);
  WITH_CHAINS(kind, chains, convert_panel, weights, panel);
  const Floats *start = (const Floats *)weights,
               *end = start + chain_floats(chains, panel->blocks) / FLOATS_LANES * PANEL;
  for (int64_t row = 0, count = 0, pitch = rows->pitch; row < rows->count; row += count) {
    count = rows->count - row >= DOTS_ROWS ? DOTS_ROWS : 1;
    const float *own = x.chains + row * pitch;
    for (int64_t i = 0; i < count; i++) multiply_biases(sums[i], panel, x.group_sums + (row + i) * pitch);
    if (count == 1) {
      multiply_tile(1, BLOCK_STEPS / chains, sums, own, pitch, start, end);
    } else {
      multiply_tile(DOTS_ROWS, BLOCK_STEPS / chains, sums, own, pitch, start, end);
    }
    for (int64_t i = 0; i < count; i++) out[row + i][place] += add_lanes(sums[i]);
  }
}

PORTABLE Floats load_up_to(const char *data, tycho_dtype dtype, int64_t count) {
  return count >= FLOATS_LANES ? floats_load_as(data, dtype) : floats_load_some_as(data, dtype, count);
}

// Up to a vector of columns.
PORTABLE void finish_columns(tycho_dtype dtype, const FusedProduct *p, Floats sums, int64_t row,
                             int64_t column, int64_t count) {
  int64_t size = dtype_size(dtype);
  Floats y = sums * p->alpha;
  if (p->c.data) y += load_up_to(p->c.data + (row * p->c.pitch + column) * size, dtype, count) * p->beta;
  if (p->bias) y += load_up_to(p->bias + column * size, dtype, count);
  if (p->relu) y = floats_select(y < 0, (Floats){0}, y);
  char *out = p->out.data + (row * p->out.pitch + column) * size, few[VECTOR_BYTES];
  floats_store_as(count == FLOATS_LANES ? out : few, dtype, y);
  if (count < FLOATS_LANES) memcpy(out, few, (size_t)(count * size));
}

PORTABLE Floats sums_of_part(const RowSums sums, int part) {
  RETURN_BY_LANES(Floats, sums[i][part]);
}

// The stretches have about equal lengths, since a short one costs as much to add up as a long one.
static int stretch_length(int k) {
  int spans = quantized_spans(k), stretches = k > STRETCH ? (k - 1) / STRETCH + 1 : 1;
  return (spans + stretches - 1) / stretches * QUANTIZED_SPAN;
}

// `count` rows of weights from `first` on, and as many in each further part, but none from `end` on.
typedef struct Parts {
  int64_t first, count, spacing, end;
} Parts;

static void multiply_parts(const ActivationRows *rows, Panel *panel, Parts parts) {
  const FusedProduct *p = rows->product;
  int64_t blocks = quantized_blocks(p->k), length = stretch_length(p->k) / QUANTIZED_BLOCK;
  int chains = chains_per_block(p->quantized);
  bool is_direct =
      rows->count == 1 && (chains == 1 || p->quantized.bits == 6);  // other pairs are too rare to compile
  RowSums sums[QUANTIZED_MOST_ROWS];
  memset(sums, 0, (size_t)rows->count * sizeof *sums);
  // Few rows are bound by memory, and read each panel whole. Many keep a stretch of activations in the cache.
  int64_t together = rows->count < DOTS_ROWS ? 1 : parts.count;
  for (int first = 0; first < parts.count; first += (int)together) {
    for (int64_t block = 0; block < blocks; block += length) {
      Stretch x = {rows->data + chain_floats(chains, block),
                   rows->data + chain_floats(chains, blocks) + block * chains};
      panel->first = block;
      panel->blocks = least_of(length, blocks - block);
      panel->ahead = p->b.pitch + BYTES_AHEAD + block * (4 * p->quantized.bits + 2);
      for (int place = first; place < first + together; place++) {
        UNROLLED for (int j = 0; j < PANEL; j++) panel->rows[j] =
            p->b.data + least_of(parts.first + j * parts.spacing + place, parts.end - 1) * p->b.pitch;
        expand_scales(panel);
        if (is_direct) sums[0][place] += multiply_one_row(panel, x);
        if (!is_direct) multiply_many_rows(sums, place, panel, x, rows);
      }
    }
  }
  for (int64_t i = 0; i < rows->count; i++) {
    for (int j = 0; j < PANEL; j++) {
      int64_t column = parts.first + j * parts.spacing, count = least_of(parts.count, parts.end - column);
      if (count <= 0) break;
      WITH_FLOAT_DTYPE(p->wide ? TYCHO_FLOAT32 : p->dtype, finish_columns, p, sums_of_part(sums[i], j),
                       rows->first + i, column, count);
    }
  }
}

void SIMD(quantized_panels)(const void *context, int64_t begin, int64_t end) {
  const ActivationRows *rows = context;
  const FusedProduct *p = rows->product;
  Panel panel;
  panel.layout = p->quantized;
  panel.planes = quantized_planes(p->quantized, p->k);
  panel.end = p->b.data + (p->n - 1) * p->b.pitch + panel.planes.row_bytes;
  panel.has_biases = has_biases(p->quantized);
  for (int64_t at = 0, spacing = end - begin; at < spacing; at += PLACES)
    multiply_parts(
        rows, &panel,
        (Parts){begin * PANEL + at, least_of(PLACES, spacing - at), spacing, least_of(end * PANEL, p->n)});
}

// The lanes of one block in each vector of its chains, and the sums of its groups.
PORTABLE void arrange_block(int kind, int chains, float *out, float *group_sums, const FourFloats x[8],
                            float centre) {
  UNROLLED for (int chain = 0, step = 0; chain < chains; chain++) {
    FourFloats sum = {0};
    float *start = out;
    out += FLOATS_LANES;
    UNROLLED for (int i = 0; i < BLOCK_STEPS / chains; i++, step++, out += FLOATS_LANES) {
      Step own = step_of(kind, chains, step);
      FourFloats low = x[own.column / 4], high = x[own.column / 4 + 1];
      FourFloats lanes = own.column % 2 ? __builtin_shufflevector(low, high, 1, 3, 5, 7)
                                        : __builtin_shufflevector(low, high, 0, 2, 4, 6);
      sum += lanes;
      *(FourFloats *)out = lanes * step_factor(kind, own);
    }
    *(FourFloats *)start = kind == E4M3_CODES ? (FourFloats){0} : sum * -centre;
    group_sums[chain] = (sum[0] + sum[2]) + (sum[1] + sum[3]);
  }
}

static void arrange_row(float *out, const char *row, const FusedProduct *p) {
  int kind = code_kind(p->quantized), chains = chains_per_block(p->quantized);
  int64_t blocks = quantized_blocks(p->k), size = dtype_size(p->dtype);
  float *group_sums = out + chain_floats(chains, blocks), centre = (float)centre_of(p->quantized);
  for (int64_t block = 0; block < blocks || block % VECTOR_BLOCKS; block++) {
    FourFloats x[QUANTIZED_BLOCK / 4];
    for (int64_t i = 0, column = block * QUANTIZED_BLOCK; i < QUANTIZED_BLOCK;
         i += FLOATS_LANES, column += FLOATS_LANES)
      floats_store(x + i / 4,
                   column < p->k ? load_up_to(row + column * size, p->dtype, p->k - column) : (Floats){0});
    float *own = out + chain_floats(chains, block - block % VECTOR_BLOCKS) + block % VECTOR_BLOCKS * 4;
    WITH_CHAINS(kind, chains, arrange_block, own, group_sums + block * chains, x, centre);
  }
  floats_store(group_sums + blocks * chains, (Floats){0});
}

void SIMD(arrange_activations)(const void *context, int64_t begin, int64_t end) {
  const ActivationRows *rows = context;
  const FusedProduct *p = rows->product;
  for (int64_t i = begin; i < end; i++)
    arrange_row(rows->data + i * rows->pitch,
                p->a.data + (rows->first + i) * p->a.pitch * dtype_size(p->dtype), p);
}

// An odd number of cache lines, so that the rows fall into different sets of the cache.
int64_t SIMD(activation_pitch)(const FusedProduct *product) {
  enum { LINE = CACHE_LINE / sizeof(float) };
  int chains = chains_per_block(product->quantized);
  int64_t blocks = quantized_blocks(product->k);
  return ((chain_floats(chains, blocks) + blocks * chains + FLOATS_LANES + LINE - 1) / LINE | 1) * LINE;
}
