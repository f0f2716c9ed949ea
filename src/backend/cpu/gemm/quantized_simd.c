// Dot products of float32 activations with a panel of quantised weights. One row of activations takes the
// weights straight from their codes. More rows share a panel whose codes are converted into the first-level
// cache.
//
// Both add in one order, so a row's bits do not depend on the other rows: each lane of a vector sums the
// chains of a stretch of k, the lanes are added, and then the stretches, whose length depends only on k.
//
// As in dots_simd.c, a range of the weights is divided into as many parts as a panel has rows, and each panel
// takes the next row of every part, because a few long streams come from memory faster than one.
#include "backend/cpu/gemm/quantized_scales.h"
#include "backend/cpu/ops/runs.h"

// How many rows of activations the registers can hold against a panel.
#if defined(TYCHO_SIMD_AVX512)
enum { DOTS_ROWS = 6 };
#elif defined(__aarch64__)
enum { DOTS_ROWS = 5 };
#else
enum { DOTS_ROWS = 3 };
#endif

enum { PLACES = FLOATS_LANES, BYTES_AHEAD = 512 };

typedef float PanelSums __attribute__((vector_size(PANEL * sizeof(float))));
typedef Floats PanelVectors[PANEL];

// The activations of a stretch.
typedef struct Stretch {
  const float *chains, *group_sums;
} Stretch;

// Without this, GCC loads a vector again for each use, or puts off the additions of a chain and spills its
// terms.
PORTABLE Floats in_register(Floats x) {
#ifdef X86
  __asm__("" : "+v"(x));
#endif
  return x;
}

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
PORTABLE void prefetch_weights(int kind, int steps, const Panel *panel, int64_t block) {
  const int64_t bytes = 4 * layout_of_kind(kind).bits + 2,
                lines = (unit_blocks(steps) * bytes + CACHE_LINE * 7 / 8) / CACHE_LINE;
  UNROLLED for (int j = 0; j < PANEL; j++) {
    UNROLLED for (int64_t i = 0; i < lines; i++)
        __builtin_prefetch(panel->rows[j] + panel->ahead + block * bytes + i * CACHE_LINE, 0, 2);
  }
}

PORTABLE Floats levels_of(int kind, int steps, Step step, const Panel *panel, int row, int64_t block) {
  QuantizedLayout layout = layout_of_kind(kind);
  Blocks blocks = {
      panel->rows[row] + (panel->first + block) * quantized_code_bytes(layout),
      panel->rows[row] + panel->planes.high + (panel->first + block) * quantized_high_bytes(layout),
      panel->blocks - block};
  return step_levels(kind, step_source(kind, steps, blocks, step), step.byte);
}

PORTABLE Floats scales_of(int steps, int chain, const Panel *panel, int row, int64_t block) {
  int chains = unit_chains(steps);
  FloatsBits picks = block_of_lanes(steps) * (uint32_t)chains + (uint32_t)chain;
  return (Floats)pick_words(panel->scales[row] + block * chains, unit_blocks(steps) * chains, picks);
}

// The sums of a row of activations start with these.
PORTABLE void multiply_biases(PanelVectors sums, const Panel *panel, const float *group_sums) {
  int64_t count = panel->has_biases ? panel->blocks * groups_per_block(panel->layout) : 0;
  UNROLLED for (int j = 0; j < PANEL; j++) sums[j] = (Floats){0};
  for (int64_t at = 0; at < count; at += FLOATS_LANES) {
    FloatsMask is_real = (FloatsMask)columns_of(0) < (int32_t)(count - at);
    UNROLLED for (int j = 0; j < PANEL; j++) {
      Floats biases = (Floats)((FloatsMask)floats_load(panel->biases[j] + at) & is_real);
      sums[j] = floats_multiply_add(floats_load(group_sums + at), biases, sums[j]);
    }
  }
}

PORTABLE void multiply_units(int kind, int steps, PanelVectors sums, const Panel *panel, const float *x,
                             int64_t begin, int64_t end) {
  PanelVectors own;
  int word_steps =
      steps / chain_words(steps);  // GCC cannot unroll a loop whose bound has UBSan's checks in it
  for (int64_t block = begin; block < end; block += unit_blocks(steps)) {
    prefetch_weights(kind, steps, panel, block);
    UNROLLED for (int chain = 0; chain < unit_chains(steps); chain++) {
      UNROLLED for (int j = 0; j < PANEL; j++) own[j] = floats_load(x);
      x += FLOATS_LANES;
      ROLLED for (int parity = 0; parity < chain_words(steps); parity++) {
        UNROLLED for (int i = 0; i < word_steps; i++, x += FLOATS_LANES) {
          Step step = step_of(kind, steps, parity, chain * steps + i);
          UNROLLED for (int j = 0; j < PANEL; j++) {
            Floats levels = levels_of(kind, steps, step, panel, j, block);
            own[j] = in_register(floats_multiply_add(floats_load(x), levels, own[j]));
          }
        }
      }
      UNROLLED for (int j = 0; j < PANEL; j++) sums[j] =
          floats_multiply_add(own[j], scales_of(steps, chain, panel, j, block), sums[j]);
    }
  }
}

PORTABLE PanelSums multiply_codes(int kind, int steps, const Panel *panel, Stretch x) {
  PanelVectors sums;
  Chains chains = panel->chains;
  multiply_biases(sums, panel, x.group_sums);
  if (steps == WORD_CHAIN) multiply_units(kind, LONG_CHAIN, sums, panel, x.chains, 0, chains.long_blocks);
  multiply_units(kind, steps, sums, panel, x.chains + chains.long_vectors * FLOATS_LANES, chains.long_blocks,
                 panel->blocks);
  return add_lanes(sums);
}

// Each chain gets a vector for each step, and then its scales.
PORTABLE void convert_units(int kind, int steps, PanelVectors *restrict out, const Panel *restrict panel,
                            int64_t begin, int64_t end) {
  for (int64_t block = begin; block < end;
       block += unit_blocks(steps), out += (int64_t)unit_chains(steps) * (steps + 1)) {
    prefetch_weights(kind, steps, panel, block);
    ROLLED for (int j = 0; j < PANEL; j++) {
      ROLLED for (int parity = 0; parity < chain_words(steps); parity++) {
        UNROLLED for (int i = 0; i < WORD_CHAIN; i++) {
          Step step = step_of(kind, steps, parity, i);
          out[parity * WORD_CHAIN + i + i / steps][j] = levels_of(kind, steps, step, panel, j, block);
        }
      }
      UNROLLED for (int chain = 0; chain < unit_chains(steps); chain++) out[chain * (steps + 1) + steps][j] =
          scales_of(steps, chain, panel, j, block);
    }
  }
}

PORTABLE void convert_panel(int kind, PanelVectors *out, const Panel *panel) {
  Chains chains = panel->chains;
  if (chains.other_steps == HALF_CHAIN) {
    convert_units(kind, HALF_CHAIN, out, panel, 0, panel->blocks);
  } else {
    convert_units(kind, LONG_CHAIN, out, panel, 0, chains.long_blocks);
    convert_units(kind, WORD_CHAIN, out + chains.long_vectors, panel, chains.long_blocks, panel->blocks);
  }
}

// The sums of a row of activations with PLACES panels.
typedef PanelSums RowSums[PLACES];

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

PORTABLE void multiply_chains(int rows, PanelVectors *sums, const float *x, int64_t pitch,
                              const Floats *weights, Chains chains) {
  const Floats *others = weights + chains.long_vectors * PANEL;
  multiply_tile(rows, LONG_CHAIN, sums, x, pitch, weights, others);
  multiply_tile(rows, chains.other_steps, sums, x + chains.long_vectors * FLOATS_LANES, pitch, others,
                weights + chains.vectors * PANEL);
}

// Inlined, these two would lose registers to their caller.

__attribute__((noinline)) static PanelSums multiply_one_row(const Panel *panel, Stretch x) {
  if (panel->chains.other_steps == HALF_CHAIN) return multiply_codes(6, HALF_CHAIN, panel, x);
  return WITH_CODE_KIND(code_kind(panel->layout), multiply_codes, WORD_CHAIN, panel, x);
}

__attribute__((noinline)) static void multiply_many_rows(RowSums *out, int place, const Panel *panel,
                                                         Stretch x, const ActivationRows *rows) {
  PanelVectors weights[STRETCH / QUANTIZED_BLOCK / VECTOR_BLOCKS * 2 * (HALF_CHAIN + 1)], sums[DOTS_ROWS];
  WITH_CODE_KIND(code_kind(panel->layout), convert_panel, weights, panel);
  for (int64_t row = 0, count = 0, pitch = rows->pitch; row < rows->count; row += count) {
    count = rows->count - row >= DOTS_ROWS ? DOTS_ROWS : 1;
    const float *own = x.chains + row * pitch;
    for (int64_t i = 0; i < count; i++) multiply_biases(sums[i], panel, x.group_sums + (row + i) * pitch);
    if (count == 1) {
      multiply_chains(1, sums, own, pitch, (const Floats *)weights, panel->chains);
    } else {
      multiply_chains(DOTS_ROWS, sums, own, pitch, (const Floats *)weights, panel->chains);
    }
    for (int64_t i = 0; i < count; i++) out[row + i][place] += add_lanes(sums[i]);
  }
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
  int groups = groups_per_block(p->quantized);
  const float *group_sums = rows->data + chains_in(p->quantized, blocks).vectors * FLOATS_LANES;
  // Other layouts with two groups in a block are too rare to have a kernel for one row.
  bool is_direct = rows->count == 1 && (groups == 1 || p->quantized.bits == 6);
  RowSums sums[QUANTIZED_MOST_ROWS];
  memset(sums, 0, (size_t)rows->count * sizeof *sums);
  // Few rows are bound by memory, and read each panel whole. Many keep a stretch of activations in the cache.
  int64_t together = rows->count < DOTS_ROWS ? 1 : parts.count;
  for (int first = 0; first < parts.count; first += (int)together) {
    for (int64_t block = 0; block < blocks; block += length) {
      Stretch x = {rows->data + chains_in(p->quantized, block).vectors * FLOATS_LANES,
                   group_sums + block * groups};
      panel->first = block;
      panel->blocks = least_of(length, blocks - block);
      panel->chains = chains_in(p->quantized, panel->blocks);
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
