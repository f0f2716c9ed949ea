// The scales of a stretch of a quantised row as floats, so that the loops over its codes serve every layout.
#ifndef TYCHO_BACKEND_CPU_GEMM_QUANTIZED_SCALES_H
#define TYCHO_BACKEND_CPU_GEMM_QUANTIZED_SCALES_H

#include "backend/cpu/simd/vectors.h"
#include "backend/quantized.h"

// A stretch starts at a span.
enum { STRETCH = 1024, HALF_BLOCK = QUANTIZED_BLOCK / 2 };

// A weight is scale * code + bias. There is an entry for each block, or for each half of one if that is a
// group.
typedef struct RowScales {
  float scales[STRETCH / HALF_BLOCK + FLOATS_LANES], biases[STRETCH / HALF_BLOCK + FLOATS_LANES];
} RowScales;

PORTABLE int entries_per_block(QuantizedLayout layout) {
  return layout.group == HALF_BLOCK ? 2 : 1;
}

__attribute__((noinline)) static void expand_any_scales(RowScales *out, const QuantizedRow *row, int first,
                                                        int blocks) {
  int step = QUANTIZED_BLOCK / entries_per_block(row->layout), group = row->layout.group;
  for (int column = 0, end = blocks * QUANTIZED_BLOCK, at = 0; column < end;) {
    QuantizedGroup own = quantized_load_group(row, first + column);
    float bias = own.offset - own.scale * (float)own.zero;
    int next = group > step ? column + group - (first + column) % group : group ? column + step : end;
    for (; column < next && column < end; column += step, at++)
      out->scales[at] = own.scale, out->biases[at] = bias;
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
PORTABLE void expand_scales_as(tycho_dtype dtype, bool has_offsets, RowScales *out, const QuantizedRow *row,
                               int first, int blocks) {
  const QuantizedLayout q = {.scale_dtype = dtype, .has_offsets = has_offsets};
  int per_block = entries_per_block(row->layout), count = blocks * per_block, size = quantized_group_bytes(q);
  int per_span = quantized_is_nested(q) ? QUANTIZED_SPAN / QUANTIZED_BLOCK * per_block : count;
  const char *entries =
      row->data + row->planes.groups + (int64_t)(first / QUANTIZED_BLOCK * per_block) * size;
  const uint16_t *factors = (const uint16_t *)(row->data + row->planes.spans) +
                            first / QUANTIZED_SPAN * quantized_span_bytes(q) / 2;
  float zero = (float)row->layout.zero;
  for (int start = 0; start < count; start += per_span, factors += quantized_span_bytes(q) / 2) {
    for (int at = start; at < start + per_span && at < count; at += FLOATS_LANES) {
      Floats scales = stored_numbers(q, entries + (int64_t)at * size, 0);
      Floats offsets = has_offsets ? stored_numbers(q, entries + (int64_t)at * size, 1) : floats_splat(-0.0F);
      if (quantized_is_nested(q)) scales *= factor_of(factors[0]);
      if (quantized_is_nested(q) && has_offsets) offsets *= factor_of(factors[1]);
      floats_store(out->scales + at, scales);
      floats_store(out->biases + at, offsets - scales * zero);
    }
  }
}

// For `blocks` blocks from the column `first` on. The weights' memory goes on up to `end`.
PORTABLE void expand_scales(RowScales *out, const QuantizedRow *row, int first, int blocks, const char *end) {
  const QuantizedLayout *q = &row->layout;
  bool is_dense = q->group && q->group <= QUANTIZED_BLOCK && !q->has_zeros &&
                  end - row->data >= row->planes.spans + VECTOR_BYTES;
  tycho_dtype dtype = is_dense ? q->scale_dtype : TYCHO_DTYPE_NONE;
  if (dtype == TYCHO_FLOAT16 && !q->has_offsets) {
    expand_scales_as(TYCHO_FLOAT16, false, out, row, first, blocks);
  } else if (dtype == TYCHO_BFLOAT16 && !q->has_offsets) {
    expand_scales_as(TYCHO_BFLOAT16, false, out, row, first, blocks);
  } else if (dtype == TYCHO_FLOAT16) {
    expand_scales_as(TYCHO_FLOAT16, true, out, row, first, blocks);
  } else if (dtype == TYCHO_INT8 && !q->has_offsets) {
    expand_scales_as(TYCHO_INT8, false, out, row, first, blocks);
  } else if (dtype == TYCHO_INT8) {
    expand_scales_as(TYCHO_INT8, true, out, row, first, blocks);
  } else {
    expand_any_scales(out, row, first, blocks);
  }
}

#endif
