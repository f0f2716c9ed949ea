// Attention for many rows. It computes the transposes, scores = K Q^T and sums = V^T weights, on panels whose
// lanes are rows. So keys and values are only broadcast, and the softmax never adds across lanes.
#include "backend/cpu/attention/blocks.h"
#include "backend/cpu/gemm/microkernel.h"

// PANEL neighbouring rows of a tile. The last row repeats up to a whole vector.
typedef struct Panel {
  PanelRow queries[MAX_HEAD_SIZE], sums[MAX_HEAD_SIZE];
  PanelRow largest, total;  // of the scores so far, and of exp(score - score_shift(largest))
  int64_t rows, vectors;
  RowPlace places[PANEL];
  KeyRange keys[PANEL];
  int64_t mask_rows[PANEL];
} Panel;

// A block's keys and values as rows of floats, which the panels share.
typedef struct Block {
  KeyBlock addresses;
  int64_t pitch;
  bool has_finite_values;
  _Alignas(VECTOR_BYTES) float keys[BLOCK_KEYS * MAX_HEAD_SIZE], values[BLOCK_KEYS * MAX_HEAD_SIZE];
} Block;

// Of a panel and the part of a block that it sees.
typedef struct Scores {
  PanelRow weights[BLOCK_KEYS], biases[BLOCK_KEYS], decay;
  int64_t count;
  bool has_biases;
} Scores;

// out = a * panel, where `a` may have any number of rows. With `decay`, out times that is added.
typedef struct Product {
  PanelRow *out;
  Strip a;
  const void *panel;
  int64_t depth;
  const Floats *decay;
} Product;

PORTABLE void multiply_vectors(Product p, int64_t vectors) {
  for (; p.a.rows > 0; p.a.rows -= TILE_ROWS, p.a.data += TILE_ROWS * p.a.row_step, p.out += TILE_ROWS) {
    Floats sums[TILE_ROWS][TILE_VECTORS];
    multiply_strip(ARITHMETIC_FLOATS, sums, p.a, p.panel, p.depth, vectors);
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      if (i >= p.a.rows) return;
      UNROLLED for (int64_t v = 0; v < vectors; v++) p.out[i][v] =
          p.decay ? floats_multiply_add(p.out[i][v], p.decay[v], sums[i][v]) : sums[i][v];
    }
  }
}

// Inlined, it would lose registers to its caller.
__attribute__((noinline)) static void multiply(const Product *product, int64_t vectors) {
  UNROLLED for (int64_t count = 1; count <= TILE_VECTORS; count++) {
    if (vectors == count) multiply_vectors(*product, count);
  }
}

// The same for values that are not all finite. Times the weight 0 of a key that is not seen, they would give
// NaN.
static void multiply_seen(const Product *p, const Scores *scores, int64_t vectors) {
  for (int64_t i = 0; i < p->a.rows; i++) {
    for (int64_t v = 0; v < vectors; v++) {
      Floats sum = {0};
      for (int64_t j = 0; j < p->depth; j++) {
        Floats value = floats_splat(p->a.data[i + j * p->a.column_step]);
        value = floats_select(scores->biases[j][v] == -INFINITY, (Floats){0}, value);
        sum = floats_multiply_add(value, scores->weights[j][v], sum);
      }
      p->out[i][v] = floats_multiply_add(p->out[i][v], p->decay[v], sum);
    }
  }
}

PORTABLE float *lane_of(PanelRow row, int64_t lane) {
  return (float *)row + lane;
}

static void load_mask(Scores *scores, const Panel *panel, const AttentionTask *task, KeyRange range) {
  float biases[BLOCK_KEYS];
  for (int64_t r = 0; r < panel->vectors * LANES; r++) {
    if (r == 0 || panel->mask_rows[r] != panel->mask_rows[r - 1])
      load_biases(biases, task, panel->mask_rows[r], range);
    for (int64_t j = 0; j < scores->count; j++) *lane_of(scores->biases[j], r) = biases[j];
  }
}

// Joins the mask with each row's range of keys. Returns whether any row sees any key.
static bool find_biases(Scores *scores, const Panel *panel, const AttentionTask *task, KeyRange range) {
  if (task->mask.data) load_mask(scores, panel, task, range);
  FloatsBits sees = {0};
  for (int64_t v = 0; v < panel->vectors; v++) {
    Floats begin = {0}, end = {0};  // where rounding changes them, they are far outside the block
    for (int lane = 0; lane < LANES; lane++) {
      // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): start_panel has set whole vectors
      begin[lane] = (float)(panel->keys[v * LANES + lane].begin - range.begin);
      end[lane] = (float)(panel->keys[v * LANES + lane].end - range.begin);
    }
    for (int64_t j = 0; j < scores->count; j++) {
      Floats biases = task->mask.data ? scores->biases[j][v] : (Floats){0};
      scores->biases[j][v] =
          floats_select((begin <= (float)j) & (end > (float)j), biases, floats_splat(-INFINITY));
      sees |= (FloatsBits)(scores->biases[j][v] != -INFINITY);
    }
  }
  return floats_any((FloatsMask)sees);
}

// Turns a vector's products into scores, and returns the largest.
PORTABLE Floats find_scores(Scores *scores, int64_t v, float scale, float softcap, bool has_biases) {
  Floats largest = floats_splat(-INFINITY);
  for (int64_t j = 0, count = scores->count; j < count; j++) {
    Floats x = scaled_scores(scores->weights[j][v], scale, softcap);
    scores->weights[j][v] = x = has_biases ? biased_scores(x, scores->biases[j][v]) : x;
    largest = larger_scores(largest, x);
  }
  return largest;
}

// Turns the products into weights, and finds the factors by which the earlier weights shrink.
static void update_softmax(Panel *panel, Scores *scores, const AttentionTask *task) {
  bool is_plain = task->softcap == 0 && !scores->has_biases;
  for (int64_t v = 0; v < panel->vectors; v++) {
    Floats largest = is_plain ? find_scores(scores, v, task->scale, 0, false)
                              : find_scores(scores, v, task->scale, task->softcap, scores->has_biases);
    largest = larger_scores(panel->largest[v], largest);
    Floats shift = score_shifts(largest), total = {0};
    for (int64_t j = 0, count = scores->count; j < count; j++)
      total += scores->weights[j][v] = floats_exp(scores->weights[j][v] - shift);
    scores->decay[v] = floats_exp(panel->largest[v] - shift);
    panel->total[v] = panel->total[v] * scores->decay[v] + total;
    panel->largest[v] = largest;
  }
}

static void attend_block(Panel *panel, const AttentionTask *task, const Block *block) {
  KeyRange first = panel->keys[0], last = panel->keys[panel->rows - 1];
  KeyRange range = common_keys((KeyRange){first.begin, last.end}, block->addresses.range);
  Scores scores;
  scores.count = range.end - range.begin;
  scores.has_biases = task->mask.data || range.begin < last.begin || range.end > first.end;
  if (scores.count <= 0 || (scores.has_biases && !find_biases(&scores, panel, task, range))) return;

  int64_t size = task->q.shape.dims[SIZE_AXIS],
          skipped = (range.begin - block->addresses.range.begin) * block->pitch;
  Product product = {
      scores.weights, {block->keys + skipped, scores.count, block->pitch, 1}, panel->queries, size, NULL};
  multiply(&product, panel->vectors);
  update_softmax(panel, &scores, task);
  product = (Product){panel->sums,
                      {block->values + skipped, size, 1, block->pitch},
                      scores.weights,
                      scores.count,
                      scores.decay};
  if (scores.has_biases && !block->has_finite_values) {
    multiply_seen(&product, &scores, panel->vectors);
  } else {
    multiply(&product, panel->vectors);
  }
}

static void widen_block(Block *block, const AttentionTask *task) {
  const KeyBlock *addresses = &block->addresses;
  int64_t size = task->q.shape.dims[SIZE_AXIS], count = addresses->range.end - addresses->range.begin;
  for (int64_t j = 0; j < count; j++) {
    widen_floats(block->keys + j * block->pitch, addresses->keys[j], task->k.dtype, size);
    widen_floats(block->values + j * block->pitch, addresses->values[j], task->v.dtype, size);
  }
  FloatsBits is_finite = ~(FloatsBits){0};
  for (int64_t i = 0; i < count * block->pitch; i += LANES)
    is_finite &= (FloatsBits)(floats_fabs(floats_load(block->values + i)) < INFINITY);
  block->has_finite_values = !floats_any((FloatsMask)~is_finite);
}

static void start_panel(Panel *panel, const AttentionTask *task, Group group, int64_t first_row,
                        int64_t rows) {
  int64_t size = task->q.shape.dims[SIZE_AXIS];
  panel->rows = rows;
  panel->vectors = pieces_of(rows, LANES);
  memset(panel->sums, 0, (size_t)size * sizeof(PanelRow));
  for (int64_t r = 0; r < panel->vectors * LANES; r++) {
    RowPlace place = panel->places[r] = row_place(task, group, first_row + least_of(r, rows - 1));
    panel->keys[r] = query_keys(task, group, place.token - group.first_query);
    panel->mask_rows[r] = mask_row(task, group, place);
    float query[MAX_HEAD_SIZE], sink = row_sink(task, place.head);
    *lane_of(panel->largest, r) = sink;
    *lane_of(panel->total, r) = sink_weight(sink);
    widen_floats(query, row_address(&task->q, place), task->q.dtype, size);
    for (int64_t i = 0; i < size; i++) *lane_of(panel->queries[i], r) = query[i];
  }
}

static void finish_panel(Panel *panel, const AttentionTask *task) {
  float sums[MAX_HEAD_SIZE] = {0};
  for (int64_t r = 0; r < panel->rows; r++) {
    for (int64_t i = 0; i < task->q.shape.dims[SIZE_AXIS]; i++) sums[i] = *lane_of(panel->sums[i], r);
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): start_panel has set every row
    store_row(task, panel->places[r], sums, *lane_of(panel->total, r));
  }
}

void SIMD(attend_prefill)(const AttentionTask *task, RowTile tile, IndexFault *fault) {
  Panel panels[PREFILL_ROWS / PANEL];
  KeyRange keys = tile_keys(task, tile);
  int64_t count = pieces_of(tile.rows, PANEL);
  Block block;
  block.addresses.range = (KeyRange){0};
  block.pitch = pieces_of(task->q.shape.dims[SIZE_AXIS], LANES) * LANES;
  for (int64_t i = 0; i < count; i++)
    start_panel(&panels[i], task, tile.group, tile.first_row + i * PANEL,
                least_of(PANEL, tile.rows - i * PANEL));
  while (next_block(&block.addresses, task, tile.group, keys, fault)) {
    widen_block(&block, task);
    for (int64_t i = 0; i < count; i++) attend_block(&panels[i], task, &block);
  }
  for (int64_t i = 0; i < count; i++) finish_panel(&panels[i], task);
}
