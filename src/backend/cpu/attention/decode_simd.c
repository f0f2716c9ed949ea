// Attention for a few rows. Each lists the keys of a block that it sees, and reads them and their values in
// place. The first row brings the block into the cache for the others.
#include "backend/cpu/attention/blocks.h"
#include "backend/cpu/gemm/dots_loops.h"

enum { SUM_VECTORS = 4 };  // of a head, which are summed at a time

typedef struct Row {
  RowPlace place;
  KeyRange keys;
  int64_t mask_row;
  float largest, total;  // of the scores so far, and of exp(score - score_shift(largest))
  _Alignas(VECTOR_BYTES) float query[MAX_HEAD_SIZE], sums[MAX_HEAD_SIZE];
} Row;

// The keys of a block that a row sees. Biases of -inf follow them up to a whole vector.
typedef struct Seen {
  int64_t count;
  const char *keys[BLOCK_KEYS], *values[BLOCK_KEYS];
  _Alignas(VECTOR_BYTES) float biases[BLOCK_KEYS], weights[BLOCK_KEYS];
} Seen;

static void list_seen(Seen *seen, const AttentionTask *task, const Row *row, const KeyBlock *block) {
  KeyRange range = common_keys(row->keys, block->range);
  int64_t count = 0, first = range.begin - block->range.begin;
  if (task->mask.data && range.begin < range.end) load_biases(seen->biases, task, row->mask_row, range);
  for (int64_t j = 0; j < range.end - range.begin; j++) {
    float bias = task->mask.data ? seen->biases[j] : 0;
    seen->keys[count] = block->keys[first + j];
    seen->values[count] = block->values[first + j];
    seen->biases[count] = bias;
    count += bias != -INFINITY;
  }
  seen->count = count;
  for (; count % LANES; count++) {
    seen->keys[count] = seen->keys[0];
    seen->biases[count] = -INFINITY;
  }
}

PORTABLE void multiply_keys(tycho_dtype dtype, Seen *seen, const Row *row, int64_t size) {
  for (int64_t first = 0; first < pieces_of(seen->count, LANES) * LANES; first += DOTS_PANEL) {
    DotsTile tile = {.a = row->query, .k = size};
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): list_seen has padded the keys
    UNROLLED for (int j = 0; j < DOTS_PANEL; j++) tile.b[j] = seen->keys[first + j];
    Floats sums[1][DOTS_PANEL];
    multiply_rows(dtype, sums, &tile, 1);
    UNROLLED for (int j = 0; j < DOTS_PANEL; j++) seen->weights[first + j] = floats_total(sums[0][j]);
  }
}

// Turns the products into weights, and returns the factor by which the earlier weights shrink.
static float update_softmax(Row *row, Seen *seen, const AttentionTask *task) {
  Floats largest = floats_splat(row->largest), total = {0};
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
  for (int64_t j = 0; j < seen->count; j += LANES) {
    Floats weights = floats_exp(floats_load(seen->weights + j) - shift);
    floats_store(seen->weights + j, weights);
    total += weights;
  }
  row->total = row->total * decay + floats_total(total);
  return decay;
}

// Sums `vectors` vectors of the values from element `start` on, or one that has only `rest` elements.
PORTABLE void add_vectors(tycho_dtype dtype, Row *row, const Seen *seen, float decay, int64_t start,
                          int64_t vectors, int64_t rest) {
  Floats sums[SUM_VECTORS] = {0};
  for (int64_t j = 0; j < seen->count; j++) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) {
      const char *value = seen->values[j] + (start + v * LANES) * dtype_size(dtype);
      Floats x = rest ? floats_load_some_as(value, dtype, rest) : floats_load_as(value, dtype);
      sums[v] = floats_multiply_add(floats_splat(seen->weights[j]), x, sums[v]);
    }
  }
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
  WITH_FLOAT_DTYPE(task->k.dtype, multiply_keys, &seen, row, size);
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
    for (int64_t r = 0; r < tile.rows; r++) attend_block(&rows[r], task, &block);
  }
  for (int64_t r = 0; r < tile.rows; r++) store_row(task, rows[r].place, rows[r].sums, rows[r].total);
}
