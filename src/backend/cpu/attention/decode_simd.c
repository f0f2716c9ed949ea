// Attention for a few rows. A block's keys are transposed, so that each lane adds up one product in the order
// of the other kernel. Each row then lists the keys that it sees, and reads their values in place.
#include "backend/cpu/attention/blocks.h"
#include "backend/cpu/simd/transpose.h"

enum {
  KEY_VECTORS = 6,  // of keys, which are multiplied at a time
  SUM_VECTORS = 4,  // of a head, which are summed at a time
};

_Static_assert(BLOCK_KEYS % (KEY_VECTORS * LANES) == 0, "a block is whole groups of keys");

typedef struct Row {
  RowPlace place;
  KeyRange keys;
  int64_t mask_row;
  float largest, total;  // of the scores so far, and of exp(score - score_shift(largest))
  _Alignas(VECTOR_BYTES) float query[MAX_HEAD_SIZE], sums[MAX_HEAD_SIZE], products[BLOCK_KEYS];
} Row;

// The keys of a block that a row sees. Biases of -inf follow them up to a whole vector.
typedef struct Seen {
  int64_t count;
  const char *values[BLOCK_KEYS];
  _Alignas(VECTOR_BYTES) float biases[BLOCK_KEYS], weights[BLOCK_KEYS];
} Seen;

static void list_seen(Seen *seen, const AttentionTask *task, const Row *row, const KeyBlock *block) {
  KeyRange range = common_keys(row->keys, block->range);
  int64_t count = 0, first = range.begin - block->range.begin;
  if (task->mask.data && range.begin < range.end) load_biases(seen->biases, task, row->mask_row, range);
  for (int64_t j = 0; j < range.end - range.begin; j++) {
    float bias = task->mask.data ? seen->biases[j] : 0;
    seen->weights[count] = row->products[first + j];
    seen->values[count] = block->values[first + j];
    seen->biases[count] = bias;
    count += bias != -INFINITY;
  }
  seen->count = count;
  for (; count % LANES; count++) {
    seen->weights[count] = 0;
    seen->biases[count] = -INFINITY;
  }
}

// Lane j of columns[i][vector] becomes element i of keys[j].
PORTABLE void transpose_keys(tycho_dtype dtype, Floats columns[][KEY_VECTORS], int64_t vector,
                             const char *const *keys, int64_t size) {
  int64_t per_word = dtype == TYCHO_FLOAT32 ? 1 : 2, i = 0;
  for (; i + QUAD * per_word <= size; i += QUAD * per_word) {
    Floats words[QUAD];
    gather_transposed(words, keys, i * dtype_size(dtype));
    UNROLLED for (int64_t j = 0; j < QUAD * per_word; j++) columns[i + j][vector] =
        floats_from_words(words[j / per_word], dtype, j % 2);
  }
  for (; i < size; i++) {
    for (int lane = 0; lane < LANES; lane++) columns[i][vector][lane] = narrow_float_at(keys[lane], dtype, i);
  }
}

// Past the block's end its last key repeats.
static void multiply_keys(Row *rows, int64_t count, const AttentionTask *task, const KeyBlock *block) {
  int64_t size = task->q.shape.dims[SIZE_AXIS], length = block->range.end - block->range.begin;
  Floats columns[MAX_HEAD_SIZE][KEY_VECTORS];
  for (int64_t first = 0; first < length; first += (int64_t)KEY_VECTORS * LANES) {
    for (int64_t v = 0; v < KEY_VECTORS; v++) {
      const char *keys[LANES];
      for (int64_t j = 0; j < LANES; j++) keys[j] = block->keys[least_of(first + v * LANES + j, length - 1)];
      WITH_FLOAT_DTYPE(task->k.dtype, transpose_keys, columns, v, keys, size);
    }
    for (Row *row = rows; row < rows + count; row++) {
      Floats sums[KEY_VECTORS] = {0};
      for (int64_t i = 0; i < size; i++) {
        UNROLLED for (int v = 0; v < KEY_VECTORS; v++) sums[v] =
            floats_multiply_add(floats_splat(row->query[i]), columns[i][v], sums[v]);
      }
      UNROLLED for (int64_t v = 0; v < KEY_VECTORS; v++)
          floats_store(row->products + first + v * LANES, sums[v]);
    }
  }
}

// Turns the products into weights, and returns the factor by which the earlier weights shrink.
static float update_softmax(Row *row, Seen *seen, const AttentionTask *task) {
  Floats largest = floats_splat(row->largest);
  for (int64_t j = 0; j < seen->count; j += LANES) {
    Floats scores = scaled_scores(floats_load(seen->weights + j), task->scale, task->softcap);
    scores = biased_scores(scores, floats_load(seen->biases + j));
    floats_store(seen->weights + j, scores);
    largest = larger_scores(largest, scores);
  }
  float earlier = row->largest;
  for (int lane = 0; lane < LANES; lane++)
    row->largest = largest[lane] > row->largest ? largest[lane] : row->largest;
  float shift = score_shift(row->largest), decay = floats_exp(floats_splat(earlier - shift))[0];
  for (int64_t j = 0; j < seen->count; j += LANES)
    floats_store(seen->weights + j, floats_exp(floats_load(seen->weights + j) - shift));
  return decay;
}

// Sums `vectors` vectors of the values from element `start` on, or one that has only `rest` elements. The
// total of the weights is a chain of additions too, and costs no time beside theirs.
PORTABLE void add_vectors(tycho_dtype dtype, Row *row, const Seen *seen, float decay, int64_t start,
                          int64_t vectors, int64_t rest) {
  Floats sums[SUM_VECTORS] = {0};
  float total = 0;
  for (int64_t j = 0; j < seen->count; j++) {
    total += seen->weights[j];
    UNROLLED for (int64_t v = 0; v < vectors; v++) {
      const char *value = seen->values[j] + (start + v * LANES) * dtype_size(dtype);
      Floats x = rest ? floats_load_some_as(value, dtype, rest) : floats_load_as(value, dtype);
      sums[v] = floats_multiply_add(floats_splat(seen->weights[j]), x, sums[v]);
    }
  }
  if (start == 0) row->total = row->total * decay + total;
  UNROLLED for (int64_t v = 0; v < vectors; v++) {
    float *place = row->sums + start + v * LANES;
    floats_store(place, floats_multiply_add(floats_load(place), floats_splat(decay), sums[v]));
  }
}

PORTABLE void add_values(tycho_dtype dtype, Row *row, const Seen *seen, float decay, int64_t size) {
  enum { STEP = SUM_VECTORS * LANES };
  int64_t i = 0;
  for (; i + STEP <= size; i += STEP) add_vectors(dtype, row, seen, decay, i, SUM_VECTORS, 0);
  for (; i + LANES <= size; i += LANES) add_vectors(dtype, row, seen, decay, i, 1, 0);
  if (i < size) add_vectors(dtype, row, seen, decay, i, 1, size - i);
}

static void attend_block(Row *row, const AttentionTask *task, const KeyBlock *block) {
  int64_t size = task->q.shape.dims[SIZE_AXIS];
  Seen seen;
  list_seen(&seen, task, row, block);
  if (!seen.count) return;
  float decay = update_softmax(row, &seen, task);
  WITH_FLOAT_DTYPE(task->v.dtype, add_values, row, &seen, decay, size);
}

static void start_row(Row *row, const AttentionTask *task, Group group, int64_t number) {
  int64_t size = task->q.shape.dims[SIZE_AXIS];
  row->place = row_place(task, group, number);
  row->keys = query_keys(task, group, row->place.token - group.first_query);
  row->mask_row = mask_row(task, group, row->place);
  row->largest = row_sink(task, row->place.head);
  row->total = sink_weight(row->largest);
  run_convert(run_of(row->query, TYCHO_FLOAT32, size),
              run_of(row_address(&task->q, row->place), task->q.dtype, size));
  for (int64_t i = 0; i < size; i += LANES) floats_store(row->sums + i, (Floats){0});
}

void SIMD(attend_decode)(const AttentionTask *task, RowTile tile, IndexFault *fault) {
  Row rows[DECODE_ROWS];
  KeyRange keys = tile_keys(task, tile);
  KeyBlock block;
  block.range = (KeyRange){0};
  for (int64_t r = 0; r < tile.rows; r++) start_row(&rows[r], task, tile.group, tile.first_row + r);
  while (next_block(&block, task, tile.group, keys, fault)) {
    multiply_keys(rows, tile.rows, task, &block);
    for (int64_t r = 0; r < tile.rows; r++) attend_block(&rows[r], task, &block);
  }
  for (int64_t r = 0; r < tile.rows; r++) store_row(task, rows[r].place, rows[r].sums, rows[r].total);
}
