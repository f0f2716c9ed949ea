// Packing described bit fields into quantised rows. It goes through tiles of columns, so that the distances
// of a tile's entries are worked out once for all rows.
#include "backend/cpu/ops/blocks.h"
#include "backend/cpu/ops/quantized.h"
#include "backend/cpu/ops/runs.h"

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
          bit_distance(&field->parts[part].columns, least_of((int64_t)(first + i) * step, last));
  }
}

static void pack_blocks(const PackTask *task, const QuantizedRow *out, int64_t row, const Entries *blocks) {
  const FieldPart *parts = task->fields[FIELD_CODES].parts;
  int64_t low = part_position(&parts[0], row, 0), high = part_position(&parts[1], row, 0);
  const QuantizedRow own = *out;
  for (int at = 0; at < blocks->count; at++) {
    uint64_t codes[QUANTIZED_BLOCK / 8];
    gather_codes(codes, task, blocks->first + at, low + blocks->distances[at][0],
                 high + blocks->distances[at][1]);
    QuantizedBlock packed = block_of_codes(own.layout.bits, codes);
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
                      const Entries entries[FIELD_COUNT]) {
  pack_blocks(task, out, row, &entries[FIELD_CODES]);
  for (int which = FIELD_SCALES; which < FIELD_COUNT; which++) {
    EntryPlace place = entry_place(out, which);
    pack_entries(place.first, place.size, place.step, &task->fields[which], row, &entries[which]);
  }
}

void pack_rows(const void *context, int64_t begin, int64_t end) {
  const PackTask *task = context;
  const QuantizedLayout q = task->rows.layout;
  int k = task->rows.k, tile = has_transposed_codes(task) ? TRANSPOSED_TILE : TILE;
  Entries entries[FIELD_COUNT];
  QuantizedRow out = quantized_row(q, &task->rows, 0);
  for (int first = 0; first < quantized_blocks(k); first += tile) {
    int stop = (int)least_of(first + tile, quantized_blocks(k));
    find_entries(&entries[FIELD_CODES], &task->fields[FIELD_CODES], first, stop, QUANTIZED_BLOCK, k);
    for (int which = FIELD_SCALES; which < FIELD_COUNT; which++) {
      find_entries(&entries[which], &task->fields[which], entries_before(q, which, first),
                   entries_before(q, which, stop), 1, last_entry(q, which, k));
    }
    for (int64_t row = begin; row < end; row++) {
      out.data = task->rows.data + row * task->rows.pitch;
      pack_tile(task, &out, row, entries);
      if (first == 0) quantized_clear_padding(&out, k);
    }
  }
}
