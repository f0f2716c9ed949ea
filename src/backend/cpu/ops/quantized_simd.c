// Quantising, dequantising and widening rows.
#include "backend/cpu/ops/blocks.h"
#include "backend/cpu/ops/quantized.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/simd/levels.h"
#include "backend/quantize.h"

static char *floats_at(const FloatRows *floats, int64_t row, int block) {
  return floats->data + (row * floats->pitch + (int64_t)block * QUANTIZED_BLOCK) * dtype_size(floats->dtype);
}

// Zeros follow the end of the row.
static void load_weights(float weights[QUANTIZED_BLOCK], const QuantizeTask *task, int64_t row, int block) {
  tycho_dtype dtype = task->floats.dtype;
  int64_t size = dtype_size(dtype), count = task->rows.k - block * QUANTIZED_BLOCK;
  const char *data = floats_at(&task->floats, row, block);
  for (int i = 0; i < QUANTIZED_BLOCK; i += FLOATS_LANES) {
    floats_store(weights + i, i + FLOATS_LANES <= count ? floats_load_as(data + i * size, dtype)
                              : i < count ? floats_load_some_as(data + i * size, dtype, count - i)
                                          : (Floats){0});
  }
}

PORTABLE void nearest_codes(uint8_t codes[QUANTIZED_BLOCK], QuantizedLayout q, const float *weights,
                            float scale) {
  uint32_t wide[QUANTIZED_BLOCK];
  CPU_VECTORISED for (int i = 0; i < QUANTIZED_BLOCK; i++) wide[i] = nearest_code(q, weights[i], scale);
  CPU_VECTORISED for (int i = 0; i < QUANTIZED_BLOCK; i++) codes[i] = (uint8_t)wide[i];
}

static void quantize_group(const QuantizeTask *task, const QuantizedRow *out, int64_t row, int group) {
  const QuantizedLayout q = out->layout;
  int k = task->rows.k, first = group * blocks_of_group(q, k);
  int end = (int)least_of(first + blocks_of_group(q, k), quantized_blocks(k));
  float weights[QUANTIZED_BLOCK], scale = 0;
  uint32_t rank = 0;
  uint64_t codes[QUANTIZED_BLOCK / 8];
  Trials trials = {{0}, {0}};
  for (int block = first; block < end; block++) {
    load_weights(weights, task, row, block);
    rank = greatest_rank(rank, weights);
  }
  float extreme = weight_of_rank(rank);
  for (int block = first; q.bits == 4 && block < end; block++) {
    load_weights(weights, task, row, block);
    trials_add(&trials, weights, extreme);
  }
  float ideal = ideal_scale(q, task->floats.dtype, &trials, extreme);
  quantized_store_group(out, group, encode_scale(q.scale_dtype, ideal, &scale), 0, 0);
  for (int block = first; block < end; block++) {
    load_weights(weights, task, row, block);
    if (q.float8) nearest_codes((uint8_t *)codes, (QuantizedLayout){.float8 = true}, weights, scale);
    if (!q.float8) nearest_codes((uint8_t *)codes, (QuantizedLayout){.zero = q.zero}, weights, scale);
    QuantizedBlock packed = block_of_codes(q.bits, codes);
    quantized_store_block(out, block, &packed);
  }
}

void SIMD(quantize_rows)(const void *context, int64_t begin, int64_t end) {
  const QuantizeTask *task = context;
  int groups = quantized_groups(task->rows.layout, task->rows.k);
  for (int64_t row = begin; row < end; row++) {
    QuantizedRow out = quantized_row(task->rows.layout, &task->rows, row);
    quantized_clear_padding(&out, task->rows.k);
    for (int group = 0; group < groups; group++) quantize_group(task, &out, row, group);
  }
}

PORTABLE void dequantize_block(int kind, Floats weights[BLOCK_VECTORS], const QuantizedRow *row, int block,
                               const QuantizedGroup groups[2]) {
  const char *codes = (const char *)quantized_codes_at(row, block),
             *high = (const char *)quantized_high_at(row, block);
  UNROLLED for (int v = 0; v < BLOCK_VECTORS; v++) {
    QuantizedGroup group = groups[v >= BLOCK_VECTORS / 2];
    Floats levels = block_levels(kind, codes, high, v) - (float)group.zero;
    weights[v] = floats_multiply_add(levels, floats_splat(group.scale), floats_splat(group.offset));
  }
}

PORTABLE void store_weights(tycho_dtype dtype, char *out, const Floats weights[BLOCK_VECTORS]) {
  UNROLLED for (int v = 0; v < BLOCK_VECTORS; v++)
      floats_store_as(out + (int64_t)v * FLOATS_LANES * dtype_size(dtype), dtype, weights[v]);
}

void SIMD(dequantize_rows)(const void *context, int64_t begin, int64_t end) {
  const QuantizeTask task = *(const QuantizeTask *)context;
  const QuantizedLayout q = task.rows.layout;
  for (int64_t row = begin; row < end; row++) {
    QuantizedRow source = quantized_row(q, &task.rows, row);
    for (int block = 0; block < quantized_blocks(task.rows.k); block++) {
      int first = block * QUANTIZED_BLOCK, count = task.rows.k - first;
      QuantizedGroup groups[2] = {quantized_load_group(&source, first)};
      groups[1] = q.group == QUANTIZED_BLOCK / 2 ? quantized_load_group(&source, first + q.group) : groups[0];
      Floats weights[BLOCK_VECTORS];
      char *out = floats_at(&task.floats, row, block), few[sizeof weights];
      WITH_CODE_KIND(code_kind(q), dequantize_block, weights, &source, block, groups);
      WITH_FLOAT_DTYPE(task.floats.dtype, store_weights, count >= QUANTIZED_BLOCK ? out : few, weights);
      if (count < QUANTIZED_BLOCK) memcpy(out, few, (size_t)(count * dtype_size(task.floats.dtype)));
    }
  }
}

PORTABLE void load_codes(int kind, uint32_t wide[QUANTIZED_BLOCK], const QuantizedRow *row, int block) {
  const char *codes = (const char *)quantized_codes_at(row, block),
             *high = (const char *)quantized_high_at(row, block);
  UNROLLED for (int v = 0; v < BLOCK_VECTORS; v++) floats_store(
      wide + (int64_t)v * FLOATS_LANES, (Floats)block_codes(layout_of_kind(kind).bits, codes, high, v));
}

void SIMD(widen_rows)(const void *context, int64_t begin, int64_t end) {
  const WidenTask task = *(const WidenTask *)context;
  const QuantizedLayout q = task.rows.layout, from = task.source.layout;
  uint32_t shift = code_shift(q, from), wide[QUANTIZED_BLOCK];
  for (int64_t row = begin; row < end; row++) {
    QuantizedRow out = quantized_row(q, &task.rows, row), source = quantized_row(from, &task.source, row);
    for (int block = 0; block < quantized_blocks(task.rows.k); block++) {
      uint64_t codes[QUANTIZED_BLOCK / 8];
      WITH_CODE_KIND(from.bits, load_codes, wide, &source, block);
      CPU_VECTORISED for (int i = 0; i < QUANTIZED_BLOCK; i++)((uint8_t *)codes)[i] =
          (uint8_t)(wide[i] + shift);
      QuantizedBlock packed = block_of_codes(q.bits, codes);
      quantized_store_block(&out, block, &packed);
    }
    for (int group = 0, groups = quantized_groups(q, task.rows.k); group < groups; group++)
      widen_group(&out, &source, group);
    for (int span = 0; quantized_is_nested(q) && span < quantized_spans(task.rows.k); span++)
      widen_span(&out, &source, span);
    quantized_clear_padding(&out, task.rows.k);
  }
}
