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
  int64_t tiles_per_group;
} Job;

typedef struct Row {
  const float *query;
  int64_t reach;
  float largest, total;  // of the scores so far, and of exp(score - score_shift(largest))
  float sums[MAX_HEAD_SIZE], buffer[MAX_HEAD_SIZE];
} Row;

typedef struct Heads {
  const float *at[TILE_KEYS];
  float buffers[TILE_KEYS][MAX_HEAD_SIZE];
} Heads;

static void load_heads(Heads *heads, const Layout *layout, Group group, int64_t start, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const char *head = head_address(layout, group.sequence, start + i, group.kv_head);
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

static void absorb(Row *row, const Heads *keys, const Heads *values, int64_t count, int64_t size,
                   float scale) {
  float scores[TILE_KEYS], largest = row->largest, *restrict sums = row->sums;
  for (int64_t j = 0; j < count; j++) {
    scores[j] = scale * dot(row->query, keys->at[j], size);
    largest = scores[j] > largest ? scores[j] : largest;
  }
  float shift = score_shift(largest), decay = expf(row->largest - shift);
  row->largest = largest;
  row->total *= decay;
  for (int64_t i = 0; i < size; i++) sums[i] *= decay;
  for (int64_t j = 0; j < count; j++) {
    const float *value = values->at[j], weight = expf(scores[j] - shift);
    row->total += weight;
    for (int64_t i = 0; i < size; i++) sums[i] += weight * value[i];
  }
}

static void attend_rows(const AttentionTask *task, Group group, int64_t first, int64_t count) {
  tycho_dtype dtype = task->q.dtype;
  int64_t size = task->q.shape.dims[SIZE_AXIS], end = row_reach(task, group, first + count - 1);
  Row rows[TILE_ROWS];
  Heads keys, values;
  for (int64_t r = 0; r < count; r++) {
    Row *row = &rows[r];
    *row = (Row){.reach = row_reach(task, group, first + r), .largest = -INFINITY};
    row->query = floats_from(row->buffer, row_address(task, &task->q, group, first + r), dtype, size);
  }
  for (int64_t start = 0; start < end; start += TILE_KEYS) {
    load_heads(&keys, &task->k, group, start, least_of(TILE_KEYS, end - start));
    load_heads(&values, &task->v, group, start, least_of(TILE_KEYS, end - start));
    for (int64_t r = 0; r < count; r++)
      absorb(&rows[r], &keys, &values, least_of(TILE_KEYS, rows[r].reach - start), size, task->scale);
  }
  for (int64_t r = 0; r < count; r++) {
    char *out = row_address(task, &task->out, group, first + r);
    for (int64_t i = 0; i < size; i++)
      float_set(out, dtype, i, weighted_mean(rows[r].sums[i], rows[r].total));
  }
}

static void attend_tiles(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  for (int64_t tile = begin; tile < end; tile++) {
    Group group = attention_group(&job->task, tile / job->tiles_per_group, job->fault);
    int64_t first = tile % job->tiles_per_group * TILE_ROWS;
    attend_rows(&job->task, group, first, least_of(TILE_ROWS, attention_rows_per_group(&job->task) - first));
  }
}

static void attend(const void *arguments) {
  const Job *job = arguments;
  cpu_parallel(attention_groups(&job->task) * job->tiles_per_group, 1, attend_tiles, job);
}

tycho_status cpu_attention(Queue queue, const AttentionTask *task, void *workspace, IndexFault *fault) {
  Job job = {*task, fault, (attention_rows_per_group(task) + TILE_ROWS - 1) / TILE_ROWS};
  return cpu_enqueue(queue, attend, &job, sizeof job);
}
