// A stretch of a panel of quantised rows, with its scales as floats, so that the loops over its codes serve
// every layout.
#ifndef TYCHO_BACKEND_CPU_GEMM_QUANTIZED_SCALES_H
#define TYCHO_BACKEND_CPU_GEMM_QUANTIZED_SCALES_H

#include "backend/cpu/gemm/quantized.h"
#include "backend/cpu/gemm/quantized_chains.h"

// A stretch starts at a span.
enum { PANEL = QUANTIZED_PANEL, STRETCH = 1024, MOST_GROUPS = 2 * STRETCH / QUANTIZED_BLOCK };

typedef struct Panel {
  QuantizedLayout layout;
  QuantizedPlanes planes;
  const char *rows[PANEL];  // those past the last repeat it
  Chains chains;
  int64_t first, blocks;  // of the stretch
  const char *end;        // of the weights' memory
  int64_t ahead;          // so many bytes after each row, its stretch has weights to prefetch
  bool has_biases;
  _Alignas(VECTOR_BYTES) float scales[PANEL][MOST_GROUPS + FLOATS_LANES],
      biases[PANEL][MOST_GROUPS + FLOATS_LANES];
} Panel;

__attribute__((noinline)) static void expand_any_scales(Panel *panel) {
  QuantizedLayout q = panel->layout;
  int step = QUANTIZED_BLOCK / groups_per_block(q), first = (int)panel->first * QUANTIZED_BLOCK;
  for (int column = first, end = first + (int)panel->blocks * QUANTIZED_BLOCK, at = 0; column < end;) {
    int next = q.group > step ? column + q.group - column % q.group : q.group ? column + step : end;
    int count = ((next < end ? next : end) - column) / step;
    for (int j = 0; j < PANEL; j++) {
      QuantizedGroup own =
          quantized_load_group(&(QuantizedRow){q, panel->planes, (char *)panel->rows[j]}, column);
      float bias = own.offset + own.scale * (float)(centre_of(q) - own.zero);
      for (int i = at; i < at + count; i++) panel->scales[j][i] = own.scale, panel->biases[j][i] = bias;
    }
    column = next, at += count;
  }
}

PORTABLE float factor_of(uint16_t code) {
#ifdef X86
  return _mm_cvtph_ps(_mm_cvtsi32_si128(code))[0];
#else
  return float16_widen(code);
#endif
}

// The scales of FLOATS_LANES entries, or their offsets.
PORTABLE Floats stored_numbers(QuantizedLayout q, const char *entries, int which) {
  Halves halves;
  if (q.scale_dtype != TYCHO_INT8) {
    if (!q.has_offsets) return floats_load_as(entries, q.scale_dtype);
    halves = halves_truncate((FloatsBits)floats_load(entries) >> 16 * which & 0xFFFF);
    return floats_load_as(&halves, q.scale_dtype);
  }
  if (q.has_offsets) {
    memcpy(&halves, entries, sizeof halves);
    return __builtin_convertvector((FloatsMask)(halves_extend(halves) << (24 - 8 * which)) >> 24, Floats);
  }
#if defined(TYCHO_SIMD_AVX512)
  return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)entries)));
#elif defined(TYCHO_SIMD_AVX2)
  return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)entries)));
#else
  RETURN_BY_LANES(Floats, (int8_t)entries[i]);
#endif
}

// It has the bits of expand_any_scales, and reads up to a vector of entries past the last.
PORTABLE void expand_scales_as(tycho_dtype dtype, bool has_offsets, Panel *panel) {
  const QuantizedLayout q = {.scale_dtype = dtype, .has_offsets = has_offsets};
  int64_t groups = groups_per_block(panel->layout), count = panel->blocks * groups,
          size = quantized_group_bytes(q);
  int64_t per_span = quantized_is_nested(q) ? QUANTIZED_SPAN / QUANTIZED_BLOCK * groups : count;
  int64_t entries = panel->planes.groups + panel->first * groups * size;
  int64_t factors =
      panel->planes.spans + panel->first * QUANTIZED_BLOCK / QUANTIZED_SPAN * quantized_span_bytes(q);
  float shift = (float)(centre_of(panel->layout) - panel->layout.zero);
  for (int64_t start = 0; start < count; start += per_span, factors += quantized_span_bytes(q)) {
    for (int64_t at = start; at < start + per_span && at < count; at += FLOATS_LANES) {
      UNROLLED for (int j = 0; j < PANEL; j++) {
        const char *own = panel->rows[j] + entries + at * size;
        const uint16_t *factor = (const uint16_t *)(panel->rows[j] + factors);
        Floats scales = stored_numbers(q, own, 0);
        if (quantized_is_nested(q)) scales *= factor_of(factor[0]);
        floats_store(panel->scales[j] + at, scales);
        if (!has_offsets) continue;
        Floats offsets = stored_numbers(q, own, 1);
        if (quantized_is_nested(q)) offsets *= factor_of(factor[1]);
        floats_store(panel->biases[j] + at, offsets + scales * shift);
      }
    }
  }
}

// The blocks that fill the last vector get scales of 0.
PORTABLE void expand_scales(Panel *panel) {
  const QuantizedLayout *q = &panel->layout;
  bool is_usual = q->group && q->group <= QUANTIZED_BLOCK && !q->has_zeros &&
                  (q->has_offsets || !panel->has_biases) &&
                  panel->end - panel->rows[PANEL - 1] >= panel->planes.spans + VECTOR_BYTES;
  tycho_dtype dtype = is_usual ? q->scale_dtype : TYCHO_DTYPE_NONE;
  if (dtype == TYCHO_FLOAT16 && !q->has_offsets) {
    expand_scales_as(TYCHO_FLOAT16, false, panel);
  } else if (dtype == TYCHO_BFLOAT16 && !q->has_offsets) {
    expand_scales_as(TYCHO_BFLOAT16, false, panel);
  } else if (dtype == TYCHO_FLOAT16) {
    expand_scales_as(TYCHO_FLOAT16, true, panel);
  } else if (dtype == TYCHO_INT8 && !q->has_offsets) {
    expand_scales_as(TYCHO_INT8, false, panel);
  } else if (dtype == TYCHO_INT8) {
    expand_scales_as(TYCHO_INT8, true, panel);
  } else {
    expand_any_scales(panel);
  }
  int64_t count = panel->blocks * groups_per_block(*q);
  for (int j = 0; j < PANEL && panel->blocks % VECTOR_BLOCKS; j++)
    floats_store(panel->scales[j] + count, (Floats){0});
}

#endif
