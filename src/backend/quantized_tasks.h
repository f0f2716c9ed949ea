// Making quantised rows and taking them apart, block by block. Each function takes the layout by itself, so
// that a kernel can make it a constant.
#ifndef TYCHO_BACKEND_QUANTIZED_TASKS_H
#define TYCHO_BACKEND_QUANTIZED_TASKS_H

#include "backend/quantized.h"

#ifdef __CUDACC__
#define WHOLE_BLOCK _Pragma("unroll")
#else
#define WHOLE_BLOCK _Pragma("GCC unroll 32")
#endif

// `count` rows of `k` columns, `pitch` bytes apart.
typedef struct QuantizedRows {
  char *data;
  int64_t count, pitch;
  int k;
  QuantizedLayout layout;
} QuantizedRows;

// As many rows of float32, float16 or bfloat16, whose pitch counts elements.
typedef struct FloatRows {
  char *data;
  int64_t pitch;
  tycho_dtype dtype;
} FloatRows;

// For quantize, which gets symmetric codes with a scale of a float dtype, and for dequantize.
typedef struct QuantizeTask {
  QuantizedRows rows;
  FloatRows floats;
} QuantizeTask;

// `rows` has a layout that holds every weight of `source`.
typedef struct WidenTask {
  QuantizedRows rows, source;
} WidenTask;

// The arrays are row-major, and the scales and offsets are float32 if they were nested.
typedef struct UnpackTask {
  QuantizedRows rows;
  char *codes, *scales, *zeros, *offsets;
} UnpackTask;

PORTABLE QuantizedRow quantized_row(QuantizedLayout q, const QuantizedRows *rows, int64_t row) {
  QuantizedRow result = {q, quantized_planes(q, rows->k), rows->data + row * rows->pitch};
  return result;
}

// Without the group that only padding may have.
PORTABLE int quantized_real_groups(QuantizedLayout q, int k) {
  return k ? quantized_group_of(q, k - 1) + 1 : 0;
}

PORTABLE void clear_up_to(char *from, const char *end) {
  while (from < end) *from++ = 0;
}

PORTABLE void quantized_store_block(const QuantizedRow *row, int block, const QuantizedBlock *bits) {
  for (int i = 0; i < 8; i++) {
    if (4 * i < quantized_code_bytes(row->layout)) quantized_codes_at(row, block)[i] = bits->codes[i];
  }
  for (int i = 0; i < 2; i++) {
    if (4 * i < quantized_high_bytes(row->layout)) quantized_high_at(row, block)[i] = bits->high[i];
  }
}

// The ends of the planes.
PORTABLE void quantized_clear_padding(const QuantizedRow *row, int k) {
  clear_up_to((char *)quantized_high_at(row, quantized_blocks(k)), row->data + row->planes.groups);
  clear_up_to(quantized_group_at(row, quantized_groups(row->layout, k)), row->data + row->planes.spans);
  clear_up_to((char *)quantized_span_at(row, quantized_spans(k)), row->data + row->planes.row_bytes);
}

PORTABLE uint32_t load_unsigned(const char *at, int bytes) {
  return bytes == 1 ? *(const uint8_t *)at : bytes == 2 ? *(const uint16_t *)at : *(const uint32_t *)at;
}

PORTABLE void store_unsigned(char *at, int bytes, uint32_t value) {
  if (bytes == 1) *(uint8_t *)at = (uint8_t)value;
  if (bytes == 2) *(uint16_t *)at = (uint16_t)value;
  if (bytes == 4) *(uint32_t *)at = value;
}

// The scale and the offset are given as their bits.
PORTABLE void quantized_store_group(const QuantizedRow *row, int group, uint32_t scale, uint32_t offset,
                                    uint32_t zero) {
  QuantizedLayout q = row->layout;
  char *entry = quantized_group_at(row, group);
  int size = quantized_scale_bytes(q);
  store_unsigned(entry, size, scale);
  if (q.has_offsets) store_unsigned(entry + size, size, offset);
  if (q.has_zeros) store_unsigned(entry + quantized_group_bytes(q) - size, size, zero & 255);
}

// How many groups start before a block.
PORTABLE int groups_before(QuantizedLayout q, int block) {
  return block ? quantized_group_of(q, block * QUANTIZED_BLOCK - 1) + 1 : 0;
}

// What widening adds to each code.
PORTABLE uint32_t code_shift(QuantizedLayout q, QuantizedLayout from) {
  return q.has_zeros ? 0 : (uint32_t)(q.zero - from.zero);
}

// Scales keep their bits if their dtype stays, and else become float32.
PORTABLE void widen_group(const QuantizedRow *out, const QuantizedRow *source, int group) {
  QuantizedLayout q = out->layout, from = source->layout;
  int column = group * q.group, size = quantized_scale_bytes(q);
  if (q.scale_dtype != from.scale_dtype) {
    QuantizedGroup values = quantized_load_group(source, column);
    quantized_store_group(out, group, (uint32_t)float_to_bits(values.scale),
                          (uint32_t)float_to_bits(values.offset), (uint32_t)values.zero);
    return;
  }
  const char *entry = quantized_group_at(source, quantized_group_of(from, column));
  uint32_t minus_zero = quantized_is_nested(q) ? 0 : 1U << (8 * size - 1);
  quantized_store_group(
      out, group, load_unsigned(entry, size),
      from.has_offsets ? load_unsigned(entry + size, size) : minus_zero,
      from.has_zeros ? (uint8_t)entry[quantized_group_bytes(from) - size] : (uint32_t)from.zero);
}

PORTABLE void widen_span(const QuantizedRow *out, const QuantizedRow *source, int span) {
  const uint16_t minus_zero = 0x8000, *factors = quantized_span_at(source, span);
  quantized_span_at(out, span)[0] = factors[0];
  if (out->layout.has_offsets)
    quantized_span_at(out, span)[1] = source->layout.has_offsets ? factors[1] : minus_zero;
}

PORTABLE void unpack_block(QuantizedLayout q, const UnpackTask *task, int64_t row, int block) {
  QuantizedRow source = quantized_row(q, &task->rows, row);
  QuantizedBlock given = quantized_load_block(&source, block);
  int k = task->rows.k, first = block * QUANTIZED_BLOCK, groups = quantized_real_groups(q, k);
  WHOLE_BLOCK for (int i = 0; i < QUANTIZED_BLOCK; i++) {
    if (first + i < k) task->codes[row * k + first + i] = (char)quantized_block_code(q.bits, &given, i);
  }
  bool is_nested = quantized_is_nested(q);
  int size = is_nested ? 4 : quantized_scale_bytes(q);
  for (int group = groups_before(q, block); group < groups_before(q, block + 1) && group < groups; group++) {
    QuantizedGroup values = quantized_load_group(&source, group * q.group);
    const char *entry = quantized_group_at(&source, group);
    int64_t at = row * groups + group;
    store_unsigned(task->scales + at * size, size,
                   is_nested ? (uint32_t)float_to_bits(values.scale) : load_unsigned(entry, size));
    if (q.has_zeros) task->zeros[at] = (char)values.zero;
    if (!q.has_offsets) continue;
    store_unsigned(task->offsets + at * size, size,
                   is_nested ? (uint32_t)float_to_bits(values.offset) : load_unsigned(entry + size, size));
  }
}

#endif
