// How a row of quantised weights is stored. Each row stands alone, so rows are sliced, joined and reordered
// as plain bytes.
//
// A weight is fma(scale, code - zero, offset) in float32. A *block* is 32 columns, and a row is padded to
// whole blocks with finite weights. A *group* of columns shares a scale, a zero and an offset. A *span* is
// 256 columns. A row is up to four planes, each of which starts at a multiple of 16 bytes and is padded with
// zeros:
//
//   codes   the low 4 bits of each code, or all 8
//   high    the high bits of codes that have 5 or 6
//   groups  an entry for each group: its scale, then its offset and a byte for its zero if the layout has
//   them spans   for nested scales, an entry for each span: the float16 factors of its scales and of its
//   offsets
#ifndef TYCHO_BACKEND_QUANTIZED_H
#define TYCHO_BACKEND_QUANTIZED_H

#include "base/dtype.h"
#include "base/minifloat.h"

enum { QUANTIZED_BLOCK = 32, QUANTIZED_SPAN = 256, QUANTIZED_ALIGNMENT = 16 };

// How a product may round its activations to E4M3. It is a permission, which a backend uses where that is
// faster.
typedef enum ActivationRounding {
  ROUND_NEVER,
  ROUND_BY_TOKEN,  // with a scale for each row
  ROUND_BY_GROUP,  // with a scale for each 128 columns of a row
  ROUND_STATIC,    // after dividing by `activation_scale`
} ActivationRounding;

typedef struct QuantizedLayout {
  int bits;                 // of a code: 4, 5, 6 or 8. It is 0 for weights that are not quantised
  int group;                // 16, a multiple of 32, or 0 for the whole row. The last group may be short
  int zero;                 // of every group, unless `has_zeros`. Integer codes are unsigned
  tycho_dtype scale_dtype;  // of offsets too: a half type, float32, or int8 for nested ones, whose group
                            // divides a span
  bool float8;              // the codes are E4M3, and have no zero or offset
  bool has_zeros, has_offsets;
  ActivationRounding activations;
  float activation_scale;
} QuantizedLayout;

// A layout without its activations as one integer, which a kernel takes as a template argument.
PORTABLE_CONSTEXPR uint64_t quantized_key(QuantizedLayout q) {
  return (uint64_t)q.group << 20 | (uint64_t)(q.zero << 12 | (int)q.scale_dtype << 8 | q.has_offsets << 6 |
                                              q.has_zeros << 5 | q.float8 << 4 | q.bits);
}

PORTABLE_CONSTEXPR QuantizedLayout quantized_from_key(uint64_t key) {
  QuantizedLayout q = {(int)(key & 15),
                       (int)(key >> 20),
                       (int)(key >> 12 & 255),
                       (tycho_dtype)(key >> 8 & 15),
                       (key >> 4 & 1) != 0,
                       (key >> 5 & 1) != 0,
                       (key >> 6 & 1) != 0,
                       ROUND_NEVER,
                       0};
  return q;
}

PORTABLE_CONSTEXPR bool quantized_is_nested(QuantizedLayout q) {
  return q.scale_dtype == TYCHO_INT8;
}

// The bytes that each plane has for a block, a group or a span.

PORTABLE_CONSTEXPR int quantized_code_bytes(QuantizedLayout q) {
  return q.bits == 8 ? QUANTIZED_BLOCK : QUANTIZED_BLOCK / 2;
}

PORTABLE_CONSTEXPR int quantized_high_bytes(QuantizedLayout q) {
  return q.bits == 8 ? 0 : (q.bits - 4) * QUANTIZED_BLOCK / 8;
}

PORTABLE_CONSTEXPR int quantized_scale_bytes(QuantizedLayout q) {
  return quantized_is_nested(q) ? 1 : q.scale_dtype == TYCHO_FLOAT32 ? 4 : 2;
}

// A zero takes the room of a scale, so that every scale is aligned.
PORTABLE_CONSTEXPR int quantized_group_bytes(QuantizedLayout q) {
  return (1 + q.has_offsets + q.has_zeros) * quantized_scale_bytes(q);
}

PORTABLE_CONSTEXPR int quantized_span_bytes(QuantizedLayout q) {
  return quantized_is_nested(q) ? 2 * (1 + q.has_offsets) : 0;
}

PORTABLE_CONSTEXPR int quantized_blocks(int k) {
  return (int)(((unsigned)k + QUANTIZED_BLOCK - 1) / QUANTIZED_BLOCK);
}

PORTABLE_CONSTEXPR int quantized_group_of(QuantizedLayout q, int column) {
  return q.group ? (int)((unsigned)column / (unsigned)q.group) : 0;
}

// With the groups of the padding.
PORTABLE_CONSTEXPR int quantized_groups(QuantizedLayout q, int k) {
  return k ? quantized_group_of(q, quantized_blocks(k) * QUANTIZED_BLOCK - 1) + 1 : 0;
}

PORTABLE_CONSTEXPR int quantized_spans(int k) {
  return (int)(((unsigned)k + QUANTIZED_SPAN - 1) / QUANTIZED_SPAN);
}

// Where the planes of a row start, in bytes. The codes start at 0.
typedef struct QuantizedPlanes {
  int high, groups, spans, row_bytes;
} QuantizedPlanes;

PORTABLE_CONSTEXPR int quantized_padded(int bytes) {
  return (bytes + QUANTIZED_ALIGNMENT - 1) & -QUANTIZED_ALIGNMENT;
}

enum { QUANTIZED_MAX_COLUMNS = 1 << 28 };  // so that the bytes of a row fit an int

PORTABLE_CONSTEXPR QuantizedPlanes quantized_planes(QuantizedLayout q, int k) {
  int high = quantized_blocks(k) * quantized_code_bytes(q);
  int groups = high + quantized_padded(quantized_blocks(k) * quantized_high_bytes(q));
  int spans = groups + quantized_padded(quantized_groups(q, k) * quantized_group_bytes(q));
  // Tensor cores read long float8 rows as they are, an eighth faster if each starts at a multiple of 64
  // bytes.
  if (q.float8 && k >= 1024) spans = (spans + 63) & -64;
  QuantizedPlanes planes = {high, groups, spans,
                            spans + quantized_padded(quantized_spans(k) * quantized_span_bytes(q))};
  return planes;
}

// The order of the bits within a block is that of the A fragments of mma and wgmma: word t of 16 bytes has
// the columns that thread t of a quad multiplies. These three give the position of a column's bits among
// those that its block has in a plane.

// Nibble j of word t is column 8 * (j % 4) + 2 * t + j / 4.
PORTABLE_CONSTEXPR int quantized_nibble_of(int column) {
  return column / 8 + column % 2 * 4;
}

PORTABLE_CONSTEXPR int quantized_word_of(int column) {
  return column / 2 % 4;
}

// Word t of each 16 bytes of 8-bit codes is the columns 2t, 2t + 1, 2t + 8 and 2t + 9 of those 16.
PORTABLE_CONSTEXPR int quantized_code_bit(int bits, int column) {
  int word = quantized_word_of(column);
  if (bits != 8) return 32 * word + 4 * quantized_nibble_of(column);
  return 128 * (column / 16) + 32 * word + 16 * (column / 8 % 2) + 8 * (column % 2);
}

// The high bits of word t are in the same nibbles of `high[0] >> t & 0x11111111`, or with 6 bits of
// `high[t / 2] >> 2 * (t % 2) & 0x33333333`.
PORTABLE_CONSTEXPR int quantized_high_bit(int bits, int column) {
  int word = quantized_word_of(column), nibble = 4 * quantized_nibble_of(column);
  return bits == 5 ? nibble + word : 32 * (word / 2) + nibble + 2 * (word % 2);
}

// The bits of one block.
typedef struct QuantizedBlock {
  uint32_t codes[8], high[2];
} QuantizedBlock;

PORTABLE_CONSTEXPR uint32_t quantized_block_code(int bits, const QuantizedBlock *block, int column) {
  int low = quantized_code_bit(bits, column), high = quantized_high_bit(bits, column);
  uint32_t code = block->codes[low / 32] >> low % 32 & (bits == 8 ? 255U : 15U);
  if (bits == 4 || bits == 8) return code;
  return code | (block->high[high / 32] >> high % 32 & (bits == 5 ? 1U : 3U)) << 4;
}

// The block must start as zeros.
PORTABLE_CONSTEXPR void quantized_block_set(int bits, QuantizedBlock *block, int column, uint32_t code) {
  int low = quantized_code_bit(bits, column), high = quantized_high_bit(bits, column);
  block->codes[low / 32] |= (bits == 8 ? code : code & 15) << low % 32;
  if (bits == 5 || bits == 6) block->high[high / 32] |= code >> 4 << high % 32;
}

// A row in memory. Its address is a multiple of 16.
typedef struct QuantizedRow {
  QuantizedLayout layout;
  QuantizedPlanes planes;
  char *data;
} QuantizedRow;

PORTABLE uint32_t *quantized_codes_at(const QuantizedRow *row, int block) {
  return (uint32_t *)(row->data + (int64_t)block * quantized_code_bytes(row->layout));
}

PORTABLE uint32_t *quantized_high_at(const QuantizedRow *row, int block) {
  return (uint32_t *)(row->data + row->planes.high + (int64_t)block * quantized_high_bytes(row->layout));
}

PORTABLE char *quantized_group_at(const QuantizedRow *row, int group) {
  return row->data + row->planes.groups + (int64_t)group * quantized_group_bytes(row->layout);
}

PORTABLE uint16_t *quantized_span_at(const QuantizedRow *row, int span) {
  return (uint16_t *)(row->data + row->planes.spans + (int64_t)span * quantized_span_bytes(row->layout));
}

PORTABLE QuantizedBlock quantized_load_block(const QuantizedRow *row, int block) {
  QuantizedBlock bits = {{0}, {0}};
  for (int i = 0; i < 8; i++) {
    if (4 * i < quantized_code_bytes(row->layout)) bits.codes[i] = quantized_codes_at(row, block)[i];
  }
  for (int i = 0; i < 2; i++) {
    if (4 * i < quantized_high_bytes(row->layout)) bits.high[i] = quantized_high_at(row, block)[i];
  }
  return bits;
}

// A scale or an offset as it is stored, without the factor of its span.
PORTABLE float quantized_number(tycho_dtype dtype, const char *at) {
  if (dtype == TYCHO_INT8) return *(const int8_t *)at;
  if (dtype == TYCHO_FLOAT32) return *(const float *)at;
  uint16_t half = *(const uint16_t *)at;
  return dtype == TYCHO_FLOAT16 ? minifloat_widen(half, 5, 10) : minifloat_widen(half, 8, 7);
}

typedef struct QuantizedGroup {
  float scale, offset;  // an absent offset is -0, which changes no sum
  int zero;
} QuantizedGroup;

// Of the group that has the column.
PORTABLE QuantizedGroup quantized_load_group(const QuantizedRow *row, int column) {
  QuantizedLayout q = row->layout;
  const char *entry = quantized_group_at(row, quantized_group_of(q, column));
  int size = quantized_scale_bytes(q);
  QuantizedGroup group = {quantized_number(q.scale_dtype, entry), -0.0F, q.zero};
  if (q.has_offsets) group.offset = quantized_number(q.scale_dtype, entry + size);
  if (q.has_zeros) group.zero = (uint8_t)entry[quantized_group_bytes(q) - size];
  if (quantized_is_nested(q)) {
    const uint16_t *factors = quantized_span_at(row, column / QUANTIZED_SPAN);
    group.scale *= minifloat_widen(factors[0], 5, 10);
    if (q.has_offsets) group.offset *= minifloat_widen(factors[1], 5, 10);
  }
  return group;
}

PORTABLE float quantized_value(QuantizedLayout q, QuantizedGroup group, uint32_t code) {
  float level = q.float8 ? minifloat_widen(code, 4, 3) : (float)((int)code - group.zero);
  return q.has_offsets ? fmaf(group.scale, level, group.offset) : group.scale * level;
}

#endif
