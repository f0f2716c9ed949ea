// Attention. A few rows of a group meet its keys a few at a time, and keep their softmax up to date as they
// go, so no score is stored.
#include "backend/cpu/cpu.h"
#include "backend/cpu/floats.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/runtime/parallel.h"

enum { TILE_ROWS = 16, TILE_KEYS = 16, LANES = 16 };

typedef struct Job {
  AttentionTask task;
  IndexFault *fault;
} Job;

typedef struct Row {
  const float *query;
  RowPlace place;
  KeyRange keys;
  int64_t mask_row;
  float largest, total;  // of the scores so far, and of exp(score - score_shift(largest))
  float sums[MAX_HEAD_SIZE], buffer[MAX_HEAD_SIZE];
} Row;

typedef struct Heads {
  const float *at[TILE_KEYS];
  float buffers[TILE_KEYS][MAX_HEAD_SIZE];
} Heads;

static void load_heads(Heads *heads, const Layout *layout, Group group, const KeyPlace *places,
                       int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const char *head = key_address(layout, group, places[i]);
    heads->at[i] = floats_from(heads->buffers[i], head, layout->dtype, layout->shape.dims[SIZE_AXIS]);
  }
}

// Separate sums let the compiler use vectors.
static float dot(const float *a, const float *b, int64_t size) {
  float sums[LANES] = {0};
  int64_t whole = size - size % LANES;
  for (int64_t i = 0; i < whole; i += LANES) {
    for (int lane = 0; lane < LANES; lane++) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (int lane = 0; lane < LANES / 2; lane++) sums[lane] += sums[lane + LANES / 2];
  float sum = ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
  for (int64_t i = whole; i < size; i++) sum += a[i] * b[i];
  return sum;
}

// The row meets those that it sees of the keys from `start` on.
static void absorb(const AttentionTask *task, Row *row, const Heads *keys, const Heads *values,
                   int64_t start) {
  int64_t size = task->q.shape.dims[SIZE_AXIS], end = least_of(TILE_KEYS, row->keys.end - start), count = 0;
  float scores[TILE_KEYS], largest = row->largest, *restrict sums = row->sums;
  const float *seen[TILE_KEYS];
  for (int64_t j = row->keys.begin > start ? row->keys.begin - start : 0; j < end; j++) {
    float bias = mask_bias(task, row->mask_row, start + j);
    if (bias == -INFINITY) continue;
    float score = scores[count] = attention_score(task, dot(row->query, keys->at[j], size), bias);
    seen[count++] = values->at[j];
    largest = score > largest ? score : largest;
  }
  float shift = score_shift(largest), decay = expf(row->largest - shift);
  row->largest = largest;
  row->total *= decay;
  for (int64_t i = 0; i < size; i++) sums[i] *= decay;
  for (int64_t j = 0; j < count; j++) {
    const float *value = seen[j], weight = expf(scores[j] - shift);
    row->total += weight;
    for (int64_t i = 0; i < size; i++) sums[i] += weight * value[i];
  }
}

static void start_row(Row *row, const AttentionTask *task, Group group, int64_t number) {
  RowPlace place = row_place(task, group, number);
  float sink = row_sink(task, place.head);
  *row = (Row){.place = place,
               .keys = query_keys(task, group, place.token - group.first_query),
               .mask_row = mask_row(task, group, place),
               .largest = sink,
               .total = expf(sink - score_shift(sink))};
  row->query =
      floats_from(row->buffer, row_address(&task->q, place), task->q.dtype, task->q.shape.dims[SIZE_AXIS]);
}

static void attend_tile(const AttentionTask *task, RowTile tile, IndexFault *fault) {
  KeyRange range = tile_keys(task, tile);
  Row rows[TILE_ROWS];
  Heads keys, values;
  for (int64_t r = 0; r < tile.rows; r++) start_row(&rows[r], task, tile.group, tile.first_row + r);
  for (int64_t start = range.begin; start < range.end; start += TILE_KEYS) {
    int64_t count = least_of(TILE_KEYS, range.end - start);
    KeyPlace places[TILE_KEYS];
    for (int64_t j = 0; j < count; j++) places[j] = key_place(task, tile.group, start + j, fault);
    load_heads(&keys, &task->k, tile.group, places, count);
    load_heads(&values, &task->v, tile.group, places, count);
    for (int64_t r = 0; r < tile.rows; r++) absorb(task, &rows[r], &keys, &values, start);
  }
  for (int64_t r = 0; r < tile.rows; r++) {
    char *out = row_address(&task->out, rows[r].place);
    for (int64_t i = 0; i < task->q.shape.dims[SIZE_AXIS]; i++)
      float_set(out, task->q.dtype, i, weighted_mean(rows[r].sums[i], rows[r].total));
  }
}

static void attend_tiles(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  int64_t tiles = attention_tiles(&job->task, TILE_ROWS);
  for (int64_t i = begin; i < end; i++) {
    RowTile tile = attention_tile(&job->task, TILE_ROWS, i % tiles, i / tiles, job->fault);
    if (tile.rows > 0) attend_tile(&job->task, tile, job->fault);
  }
}

static void attend(const void *arguments) {
  const Job *job = arguments;
  int64_t kv_heads = job->task.k.shape.dims[HEAD_AXIS];
  cpu_parallel(attention_tiles(&job->task, TILE_ROWS) * kv_heads, 1, attend_tiles, job);
}

tycho_status cpu_attention(Queue queue, const AttentionTask *task, void *workspace, IndexFault *fault) {
  Job job = {*task, fault};
  return cpu_enqueue(queue, attend, &job, sizeof job);
}
