// nonzero and unique, as stream compactions. Threads take parts of the array, and each part goes through in
// chunks, whose selected positions are listed without a branch.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/keys.h"
#include "backend/cpu/ops/rows.h"

enum { CHUNK = PART_GRANULE, GRAIN = 8 * PART_GRANULE };

typedef struct Scanner {
  Run x;
  Ordering ordering;
  bool run_starts;
} Scanner;

static Scanner scanner_of(const Compaction *compaction, bool run_starts) {
  return (Scanner){run_at(&compaction->x, 0, INT64_MAX), ordering_of(compaction->x.dtype, false), run_starts};
}

// Each NaN is a run of its own.
PORTABLE bool starts_run(int64_t size, const Scanner *scanner, int64_t position) {
  if (position == 0) return true;
  const Ordering *ordering = &scanner->ordering;
  const char *element = scanner->x.data + position * scanner->x.stride;
  uint64_t own = high_bits_load(element, size), previous = high_bits_load(element - scanner->x.stride, size);
  bool differs = ordering_key(ordering, own) != ordering_key(ordering, previous);
  bool is_special = ordering->sign && ordering_is_special(ordering, own);
  return differs | is_special;
}

// Counts the selected elements from `begin` to `end`, and lists their positions unless `found` is NULL.
PORTABLE int64_t scan(int64_t size, int64_t *found, const Scanner *given, int64_t begin, int64_t end) {
  Scanner scanner = *given;
  int64_t count = 0;
  for (int64_t i = begin; scanner.run_starts && i < end; i++) {
    if (found) found[count] = i;
    count += starts_run(size, &scanner, i);
  }
  for (int64_t i = begin; !scanner.run_starts && i < end; i++) {
    if (found) found[count] = i;
    count += (high_bits_load(scanner.x.data + i * scanner.x.stride, size) & ~scanner.ordering.sign) != 0;
  }
  return count;
}

static int64_t part_start(const Compaction *compaction, int64_t part) {
  return part < compaction->parts ? part * compaction->span : compaction->x.shape.dims[0];
}

static int64_t selected_before(const Compaction *compaction, int64_t part) {
  int64_t count = 0;
  for (int64_t earlier = 0; earlier < part; earlier++) count += compaction->counts[earlier];
  return count;
}

static void parts_in_parallel(const Compaction *compaction, void (*run)(const void *, int64_t, int64_t),
                              const void *task) {
  cpu_parallel(compaction->parts, GRAIN / compaction->span, run, task);
}

static void count_parts(const void *context, int64_t begin, int64_t end) {
  const CountTask *task = context;
  const Compaction *compaction = &task->compaction;
  Scanner scanner = scanner_of(compaction, task->run_starts);
  for (int64_t part = begin; part < end; part++) {
    task->host_counts[part] = compaction->counts[part] =
        WITH_SIZE(dtype_size(scanner.x.dtype), scan, NULL, &scanner, part_start(compaction, part),
                  part_start(compaction, part + 1));
  }
}

static void count_selected(const void *task) {
  parts_in_parallel(&((const CountTask *)task)->compaction, count_parts, task);
}

// The selected positions of a chunk. The first of them has that rank.
typedef struct Chunk {
  int64_t begin, end, rank, count;
  int64_t found[CHUNK];
} Chunk;

// Stops at a part's count, so that an array which unchecked code changes meanwhile cannot overrun a result.
static void for_each_chunk(const Compaction *compaction, const Scanner *scanner, int64_t first_part,
                           int64_t end_part, void (*emit)(const void *, const Scanner *, const Chunk *),
                           const void *task) {
  Chunk chunk;
  chunk.rank = selected_before(compaction, first_part);
  int64_t end = part_start(compaction, end_part), end_rank = selected_before(compaction, end_part);
  for (chunk.begin = part_start(compaction, first_part); chunk.begin < end; chunk.begin = chunk.end) {
    chunk.end = end - chunk.begin < CHUNK ? end : chunk.begin + CHUNK;
    chunk.count = WITH_SIZE(dtype_size(scanner->x.dtype), scan, chunk.found, scanner, chunk.begin, chunk.end);
    if (chunk.rank + chunk.count > end_rank) return;
    emit(task, scanner, &chunk);
    chunk.rank += chunk.count;
  }
}

// Only a position in a new row of the last axis needs divisions.
static void emit_coordinates(const void *context, const Scanner *scanner, const Chunk *chunk) {
  const NonzeroTask *task = context;
  const int64_t *dims = task->shape.dims;
  int last = task->shape.rank - 1;
  int64_t *out = task->out + chunk->rank * task->shape.rank, width = dims[last], row_start = -width;
  int64_t row[TYCHO_MAX_RANK] = {0};
  for (int64_t i = 0; i < chunk->count; i++) {
    int64_t position = chunk->found[i];
    if (position - row_start >= width) {
      int64_t rest = position / width;
      row_start = rest * width;
      for (int axis = last - 1; axis > 0; rest /= dims[axis--]) row[axis] = rest % dims[axis];
      row[0] = rest;
    }
    if (last > 0) *out++ = row[0];
    for (int axis = 1; axis < last; axis++) *out++ = row[axis];
    *out++ = position - row_start;
  }
}

static void nonzero_parts(const void *context, int64_t begin, int64_t end) {
  const NonzeroTask *task = context;
  Scanner scanner = scanner_of(&task->compaction, false);
  for_each_chunk(&task->compaction, &scanner, begin, end, emit_coordinates, task);
}

static void nonzero(const void *task) {
  parts_in_parallel(&((const NonzeroTask *)task)->compaction, nonzero_parts, task);
}

static void emit_distinct(const void *context, const Scanner *scanner, const Chunk *chunk) {
  const UniqueTask *task = context;
  Run x = scanner->x;
  int64_t size = dtype_size(x.dtype);
  for (int64_t i = 0; i < chunk->count; i++) {
    int64_t start = chunk->found[i], rank = chunk->rank + i;
    uint64_t bits = high_bits_load(x.data + start * x.stride, size);
    high_bits_store(task->values + rank * size, size, bits == scanner->ordering.sign ? 0 : bits);
    if (!task->order) continue;
    int64_t end = i + 1 < chunk->count ? chunk->found[i + 1] : chunk->end;
    while (i + 1 == chunk->count && end < x.length && !starts_run(size, scanner, end)) end++;
    task->indices[rank] = task->order[start];
    task->counts[rank] = end - start;
  }
  for (int64_t position = chunk->begin, begun = 0; task->order && position < chunk->end; position++) {
    begun += begun < chunk->count && chunk->found[begun] == position;
    task->inverse[task->order[position]] = chunk->rank + begun - 1;
  }
}

static void unique_parts(const void *context, int64_t begin, int64_t end) {
  const UniqueTask *task = context;
  Scanner scanner = scanner_of(&task->compaction, true);
  for_each_chunk(&task->compaction, &scanner, begin, end, emit_distinct, task);
}

static void unique(const void *task) {
  parts_in_parallel(&((const UniqueTask *)task)->compaction, unique_parts, task);
}

tycho_status cpu_count_selected(Queue queue, const CountTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue_light(queue, task->compaction.x.shape.dims[0], count_selected, task, sizeof *task);
}

tycho_status cpu_nonzero(Queue queue, const NonzeroTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue_light(queue, task->compaction.x.shape.dims[0], nonzero, task, sizeof *task);
}

tycho_status cpu_unique(Queue queue, const UniqueTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, unique, task, sizeof *task);
}
