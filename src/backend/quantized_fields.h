// Reading the bit fields that a description places in its arrays, to pack them into quantised rows.
#ifndef TYCHO_BACKEND_QUANTIZED_FIELDS_H
#define TYCHO_BACKEND_QUANTIZED_FIELDS_H

#include "backend/quantized_tasks.h"
#include "tycho/quantized.h"

// A tycho_bit_strides, whose unused digits have a width of 0.
typedef struct BitStrides {
  int widths[TYCHO_MAX_DIGITS];
  int64_t strides[TYCHO_MAX_DIGITS], rest;
} BitStrides;

// No entry of up to 8 bits crosses a byte, and the wider ones start at one. It is absent without bits.
typedef struct FieldPart {
  const char *data;
  int bits;
  int64_t start;
  BitStrides rows, columns;
} FieldPart;

// An entry is ((its joined parts ^ flip) + add) & mask. That extends a sign, biases a code or negates a
// float.
typedef struct Field {
  FieldPart parts[2];
  uint32_t flip, add, mask;
} Field;

enum {
  FIELD_CODES,
  FIELD_SCALES,
  FIELD_ZEROS,
  FIELD_OFFSETS,
  FIELD_SPAN_SCALES,
  FIELD_SPAN_OFFSETS,
  FIELD_COUNT
};

typedef struct PackTask {
  QuantizedRows rows;
  Field fields[FIELD_COUNT];
  // How far each column of a block lies from its first, in each part of the codes.
  int64_t distances[2][QUANTIZED_BLOCK];
  int64_t strides[2];  // within each 8 of those, or 0 if they are not evenly spaced
} PackTask;

PORTABLE int64_t bit_distance(const BitStrides *strides, int64_t index) {
  int64_t distance = 0;
  for (int i = 0; i < TYCHO_MAX_DIGITS && strides->widths[i]; i++) {
    distance += (index & (((int64_t)1 << strides->widths[i]) - 1)) * strides->strides[i];
    index >>= strides->widths[i];
  }
  return distance + index * strides->rest;
}

PORTABLE int64_t part_position(const FieldPart *part, int64_t row, int entry) {
  return part->start + bit_distance(&part->rows, row) + bit_distance(&part->columns, entry);
}

// For a part of up to 8 bits.
PORTABLE uint32_t narrow_bits_at(const FieldPart *part, int64_t position) {
  return (uint32_t)(uint8_t)part->data[position >> 3] >> (position & 7) & ((1U << part->bits) - 1);
}

PORTABLE uint32_t part_bits(const FieldPart *part, int64_t position) {
  if (part->bits <= 8) return narrow_bits_at(part, position);
  const uint8_t *bytes = (const uint8_t *)part->data + (position >> 3);
  uint32_t low = bytes[0] | (uint32_t)bytes[1] << 8;
  return part->bits == 16 ? low : low | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

// The entry whose parts have these positions.
PORTABLE uint32_t field_bits(const Field *field, int64_t low, int64_t high) {
  uint32_t bits = part_bits(&field->parts[0], low);
  if (field->parts[1].bits) bits |= part_bits(&field->parts[1], high) << field->parts[0].bits;
  return ((bits ^ field->flip) + field->add) & field->mask;
}

// Whether the codes of the next row lie nearer than those of the next block, as in a matrix {k, n}.
PORTABLE bool has_transposed_codes(const PackTask *task) {
  const FieldPart *codes = &task->fields[FIELD_CODES].parts[0];
  return task->rows.count > 1 && task->rows.k > QUANTIZED_BLOCK &&
         bit_distance(&codes->rows, 1) < bit_distance(&codes->columns, QUANTIZED_BLOCK);
}

// The next three are for any field but the codes.

// How many entries start before a block.
PORTABLE int entries_before(QuantizedLayout q, int field, int block) {
  return field < FIELD_SPAN_SCALES ? groups_before(q, block) : quantized_spans(block * QUANTIZED_BLOCK);
}

// Of those that the description has.
PORTABLE int last_entry(QuantizedLayout q, int field, int k) {
  return field < FIELD_SPAN_SCALES ? quantized_group_of(q, k - 1) : quantized_spans(k) - 1;
}

// Where a row keeps a field's entries, in bytes.
typedef struct EntryPlace {
  char *first;
  int size, step;
} EntryPlace;

PORTABLE EntryPlace entry_place(const QuantizedRow *row, int field) {
  QuantizedLayout q = row->layout;
  int size = quantized_scale_bytes(q), step = quantized_group_bytes(q);
  EntryPlace of_group = {quantized_group_at(row, 0) + (field == FIELD_ZEROS     ? step - size
                                                       : field == FIELD_OFFSETS ? size
                                                                                : 0),
                         size, step};
  EntryPlace of_span = {(char *)(quantized_span_at(row, 0) + (field == FIELD_SPAN_OFFSETS)), 2,
                        quantized_span_bytes(q)};
  return field < FIELD_SPAN_SCALES ? of_group : of_span;
}

#define EACH_BYTE UINT64_C(0x0101010101010101)

// A GPU has no unaligned loads.
PORTABLE uint64_t load_eight_bytes(const char *at) {
  uint64_t bytes = 0;
#ifdef __CUDA_ARCH__
  const uint16_t *pairs = (const uint16_t *)at;
  if ((uintptr_t)at % 8 == 0) return *(const uint64_t *)at;
  if ((uintptr_t)at % 2 == 0)
    return (pairs[0] | (uint32_t)pairs[1] << 16) | (uint64_t)(pairs[2] | (uint32_t)pairs[3] << 16) << 32;
#endif
  memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

// One part of 8 codes as the bytes of a word. Files mostly have them in neighbouring bytes, or side by side.
// Those from `count` on are padding, and repeat the code at `position`, which is the first of their block.
PORTABLE uint64_t gather_eight(const FieldPart *part, int64_t position, const int64_t *distances,
                               int64_t stride, int count) {
  unsigned bits = (unsigned)part->bits;
  uint64_t bytes = 0, mask = ((1U << bits) - 1) * EACH_BYTE;
  int64_t first = position + distances[0];
  if (count >= 8 && stride == 8) return load_eight_bytes(part->data + (first >> 3)) >> (first & 7) & mask;
  if (count >= 8 && stride == bits && first % 8 == 0) {
    for (unsigned i = 0; i < bits; i++) bytes |= (uint64_t)(uint8_t)part->data[(first >> 3) + i] << 8 * i;
    bytes = (bytes | bytes << (32 - 4 * bits)) & ((1U << 4 * bits) - 1) * UINT64_C(0x100000001);
    bytes = (bytes | bytes << (16 - 2 * bits)) & ((1U << 2 * bits) - 1) * UINT64_C(0x1000100010001);
    return (bytes | bytes << (8 - bits)) & mask;
  }
  WHOLE_BLOCK for (int i = 0; i < 8; i++) bytes |=
      (uint64_t)narrow_bits_at(part, position + (i < count ? distances[i] : 0)) << 8 * i;
  return bytes;
}

// The codes of a block as bytes, from where each part has the first of them.
PORTABLE void gather_codes(uint64_t codes[QUANTIZED_BLOCK / 8], const PackTask *task, int block, int64_t low,
                           int64_t high) {
  const Field *field = &task->fields[FIELD_CODES];
  int count = task->rows.k - block * QUANTIZED_BLOCK;
  WHOLE_BLOCK for (int i = 0; i < QUANTIZED_BLOCK / 8; i++) codes[i] = field->flip * EACH_BYTE;
  for (int which = 0; which < 2 && field->parts[which].bits; which++) {
    WHOLE_BLOCK for (int i = 0; i < QUANTIZED_BLOCK; i += 8) {
      uint64_t bytes = gather_eight(&field->parts[which], which ? high : low, task->distances[which] + i,
                                    task->strides[which], count - i);
      codes[i / 8] ^= bytes << which * field->parts[0].bits;
    }
  }
}

#endif
