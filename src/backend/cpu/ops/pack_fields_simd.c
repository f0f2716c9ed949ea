// Packing described bit fields into quantised rows. It goes through tiles of columns, so that the distances
// of a tile's entries are worked out once for all rows.
#include "backend/cpu/ops/quantized.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/simd/levels.h"

// In blocks. A transposed source has a cache line for each column, and those of a tile must stay in the
// cache.
enum { TILE = 64, TRANSPOSED_TILE = 2 };

// The entries of one field that start in a tile.
typedef struct Entries {
  int first, count;
  int64_t distances[2 * TILE][2];  // of each part, from its row's start
} Entries;

// For the codes, an entry is a block. `last` stands in for any entry that only padding has.
static void find_entries(Entries *entries, const Field *field, int first, int end, int step, int last) {
  entries->first = first;
  entries->count = field->parts[0].bits ? end - first : 0;
  for (int i = 0; i < entries->count; i++) {
    for (int part = 0; part < 2; part++)
      entries->distances[i][part] =
          bit_distance(&field->parts[part].columns, least_of((first + i) * step, last));
  }
}

// The stride within each 8 columns of a block, or 0 if they are not evenly spaced.
static int64_t even_stride(const int64_t distances[QUANTIZED_BLOCK]) {
  for (int i = 0; i < QUANTIZED_BLOCK; i++) {
    if (distances[i] != distances[i / 8 * 8] + i % 8 * distances[1]) return 0;
  }
  return distances[1];
}

// One part of 8 codes as the bytes of a word. Files mostly have them in neighbouring bytes, or side by side.
PORTABLE uint64_t gather_eight(const FieldPart *part, int64_t position, const int64_t *distances,
                               int64_t stride) {
  const uint64_t each_byte = 0x0101010101010101U;
  uint64_t bytes = 0, bits = (uint64_t)part->bits, mask = ((1U << bits) - 1) * each_byte;
  int64_t first = position + distances[0];
  if (stride == 8) {
    memcpy(&bytes, part->data + (first >> 3), sizeof bytes);
    return bytes >> (first & 7) & mask;
  }
  if (stride == part->bits && first % 8 == 0 && bits != 3 && bits <= 4) {
    for (uint64_t i = 0; i < bits; i++)
      bytes |= (uint64_t)(uint8_t)part->data[(first >> 3) + (int64_t)i] << 8 * i;
    bytes = (bytes | bytes << (32 - 4 * bits)) & ((1U << 4 * bits) - 1) * 0x100000001U;
    bytes = (bytes | bytes << (16 - 2 * bits)) & ((1U << 2 * bits) - 1) * 0x1000100010001U;
    return (bytes | bytes << (8 - bits)) & mask;
  }
  UNROLLED for (int i = 0; i < 8; i++) bytes |= (uint64_t)narrow_bits_at(part, position + distances[i])
                                                << 8 * i;
  return bytes;
}

PORTABLE void pack_blocks(int bits, const PackTask *task, const QuantizedRow *out, int64_t row,
                          const Entries *blocks, const int64_t strides[2]) {
  const Field field = task->fields[FIELD_CODES];
  const int64_t starts[] = {part_position(&field.parts[0], row, 0), part_position(&field.parts[1], row, 0)};
  QuantizedRow own = *out;
  own.layout.bits = bits;
  for (int at = 0; at < blocks->count; at++) {
    uint64_t codes[QUANTIZED_BLOCK / 8] = {0};
    for (int which = 0; which < 2 && field.parts[which].bits; which++) {
      int64_t position = starts[which] + blocks->distances[at][which];
      UNROLLED for (int64_t i = 0; i < QUANTIZED_BLOCK / 8; i++) codes[i] |=
          gather_eight(&field.parts[which], position, task->distances[which] + 8 * i, strides[which])
          << which * field.parts[0].bits;
    }
    UNROLLED for (int i = 0; i < QUANTIZED_BLOCK / 8; i++) codes[i] ^= field.flip * 0x0101010101010101U;
    QuantizedBlock packed = block_of_codes(bits, codes);
    quantized_store_block(&own, blocks->first + at, &packed);
  }
}

// Stores each entry as `size` bytes, and those `step` bytes apart.
static void pack_entries(char *out, int size, int64_t step, const Field *given, int64_t row,
                         const Entries *entries) {
  if (!entries->count) return;
  const Field field = *given;
  int64_t low = part_position(&field.parts[0], row, 0), high = part_position(&field.parts[1], row, 0);
  out += entries->first * step;
  for (int at = 0, count = entries->count; at < count; at++, out += step)
    store_unsigned(out, size,
                   field_bits(&field, low + entries->distances[at][0], high + entries->distances[at][1]));
}

static void pack_tile(const PackTask *task, const QuantizedRow *out, int64_t row,
                      const Entries entries[FIELD_COUNT], const int64_t strides[2]) {
  const QuantizedLayout q = out->layout;
  if (q.bits == 4) pack_blocks(4, task, out, row, &entries[FIELD_CODES], strides);
  if (q.bits != 4) pack_blocks(q.bits, task, out, row, &entries[FIELD_CODES], strides);
  for (int which = FIELD_SCALES; which < FIELD_COUNT; which++) {
    EntryPlace place = entry_place(out, which);
    pack_entries(place.first, place.size, place.step, &task->fields[which], row, &entries[which]);
  }
}

void SIMD(pack_rows)(const void *context, int64_t begin, int64_t end) {
  const PackTask *task = context;
  const QuantizedLayout q = task->rows.layout;
  const int64_t strides[] = {even_stride(task->distances[0]), even_stride(task->distances[1])};
  int k = task->rows.k, whole = k / QUANTIZED_BLOCK,
      tile = has_transposed_codes(task) ? TRANSPOSED_TILE : TILE;
  Entries entries[FIELD_COUNT];
  QuantizedRow out = quantized_row(q, &task->rows, 0);
  for (int first = 0; first < quantized_blocks(k); first += tile) {
    int stop = (int)least_of(first + tile, quantized_blocks(k));
    find_entries(&entries[FIELD_CODES], &task->fields[FIELD_CODES], first, (int)least_of(stop, whole),
                 QUANTIZED_BLOCK, k);
    for (int which = FIELD_SCALES; which < FIELD_COUNT; which++) {
      find_entries(&entries[which], &task->fields[which], entries_before(q, which, first),
                   entries_before(q, which, stop), 1, last_entry(q, which, k));
    }
    for (int64_t row = begin; row < end; row++) {
      out.data = task->rows.data + row * task->rows.pitch;
      pack_tile(task, &out, row, entries, strides);
      if (first == 0) quantized_clear_padding(&out, k);
      if (stop <= whole) continue;
      QuantizedBlock last = pack_codes(q.bits, task, row, whole);
      quantized_store_block(&out, whole, &last);
    }
  }
}
