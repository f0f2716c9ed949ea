// A stable sort: a least-significant-digit radix sort of pairs of a key and a position, or a rank sort
// for a short row. Threads take whole rows, or share the passes over a long one.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/keys.h"
#include "backend/cpu/ops/rows.h"

enum {
  RADIX_BITS = 8,
  SELECT_BITS = 10,  // they hold a float32's sign and exponent, and split each binade
  BUCKETS = 1 << RADIX_BITS,
  SHORT_ROW = 128,
  MOST_WORKERS = 32,      // each has its own buffers, or its own part of a long row
  SHORTEST_PART = 16384,  // of a row that threads share
};

typedef struct Job {
  SortTask task;
  Ordering ordering;
  uint64_t *workspace;
} Job;

// A pair is one word, with a key of up to 32 bits above the position. A key of 64 bits makes it two words.
PORTABLE int64_t pair_words(int64_t size) {
  return size == 8 ? 2 : 1;
}

PORTABLE void pair_copy(int64_t size, uint64_t *to, const uint64_t *from) {
  memcpy(to, from, (size_t)pair_words(size) * sizeof *to);
}

// The sort of one row, which is cut into parts.
typedef struct Sorter {
  const Job *job;
  Run x, values, indices;
  int64_t size, parts;
  int64_t length;  // the pairs that are left
  uint64_t *pairs, *spare;
  int shift;                       // of the digit of the current pass
  uint64_t varying[MOST_WORKERS];  // the bits in which a part's keys differ from the row's first
  uint32_t buckets[MOST_WORKERS]
                  [BUCKETS];  // a part's counts of each digit, and then where its next pair goes
} Sorter;

typedef struct Range {
  int64_t begin, end;
} Range;

static Range share_of(int64_t length, int64_t part, int64_t parts) {
  return parts == 1 ? (Range){0, length} : (Range){length * part / parts, length * (part + 1) / parts};
}

PORTABLE void load_part(int64_t size, Sorter *sorter, int64_t part) {
  Ordering ordering = sorter->job->ordering;
  Run x = sorter->x;
  Range range = share_of(x.length, part, sorter->parts);
  uint64_t *pairs = sorter->pairs, first = ordering_key(&ordering, high_bits_load(x.data, size)), varying = 0;
  for (int64_t i = range.begin; i < range.end; i++) {
    uint64_t key = ordering_key(&ordering, high_bits_load(x.data + i * x.stride, size));
    varying |= key ^ first;
    pairs[i * pair_words(size)] = size == 8 ? key : key | (uint64_t)i;
    if (size == 8) pairs[2 * i + 1] = (uint64_t)i;
  }
  sorter->varying[part] = varying;
}

PORTABLE void count_part(int64_t size, Sorter *sorter, int64_t part) {
  Range range = share_of(sorter->length, part, sorter->parts);
  const uint64_t *pairs = sorter->pairs;
  uint32_t *counts = memset(sorter->buckets[part], 0, sizeof *sorter->buckets);
  int shift = sorter->shift;
  for (int64_t i = range.begin; i < range.end; i++)
    counts[(pairs[i * pair_words(size)] >> shift) % BUCKETS]++;
}

PORTABLE void move_part(int64_t size, Sorter *sorter, int64_t part) {
  Range range = share_of(sorter->length, part, sorter->parts);
  uint64_t *pairs = sorter->pairs, *spare = sorter->spare;
  uint32_t *next = sorter->buckets[part];
  int shift = sorter->shift;
  for (int64_t i = range.begin; i < range.end; i++) {
    const uint64_t *pair = &pairs[i * pair_words(size)];
    pair_copy(size, &spare[next[(*pair >> shift) % BUCKETS]++ * pair_words(size)], pair);
  }
}

PORTABLE void write_part(int64_t size, Sorter *sorter, int64_t part) {
  Ordering ordering = sorter->job->ordering;
  Run x = sorter->x, values = sorter->values, indices = sorter->indices;
  Range range = share_of(values.length, part, sorter->parts);
  const uint64_t *pairs = sorter->pairs;
  for (int64_t i = range.begin; i < range.end; i++) {
    int64_t position = (uint32_t)pairs[(i + 1) * pair_words(size) - 1];
    if (indices.data) *(int64_t *)(indices.data + i * indices.stride) = position;
    if (!values.data) continue;
    uint64_t bits = high_bits_load(x.data + position * x.stride, size);
    high_bits_store(values.data + i * values.stride, size, ordering_canonical(&ordering, bits));
  }
}

typedef enum Step { LOAD, COUNT, MOVE, WRITE } Step;

typedef struct Pass {
  Sorter *sorter;
  Step step;
} Pass;

static void run_parts(const void *context, int64_t begin, int64_t end) {
  const Pass *pass = context;
  Sorter *sorter = pass->sorter;
  for (int64_t part = begin; part < end; part++) {
    switch (pass->step) {
      case LOAD: WITH_SIZE(sorter->size, load_part, sorter, part); break;
      case COUNT: WITH_SIZE(sorter->size, count_part, sorter, part); break;
      case MOVE: WITH_SIZE(sorter->size, move_part, sorter, part); break;
      case WRITE: WITH_SIZE(sorter->size, write_part, sorter, part); break;
    }
  }
}

static void run_step(Sorter *sorter, Step step) {
  cpu_parallel(sorter->parts, 1, run_parts, &(Pass){sorter, step});
}

static void swap_buffers(Sorter *sorter) {
  uint64_t *sorted = sorter->spare;
  sorter->spare = sorter->pairs;
  sorter->pairs = sorted;
}

// Keeps the pairs whose first word is no more than `bound`, in their order, and gives their number.
PORTABLE int64_t keep_up_to(int64_t size, uint64_t *pairs, int64_t length, uint64_t bound) {
  int64_t words = pair_words(size), kept = 0;
  for (int64_t i = 0; i < length; i++) {
    uint64_t pair[2];
    pair_copy(size, pair, &pairs[i * words]);
    pair_copy(size, &pairs[kept * words], pair);
    kept += *pair <= bound;
  }
  return kept;
}

// One step of a radix select: a histogram of the highest bits that vary shows which pairs cannot be wanted.
PORTABLE void select_pairs(int64_t size, Sorter *sorter, uint64_t varying) {
  enum { BINS = 1 << SELECT_BITS };
  int shift = 64 - SELECT_BITS - __builtin_clzll(varying | (BINS - 1));
  uint32_t counts[BINS] = {0};
  const uint64_t *pairs = sorter->pairs;
  for (int64_t i = 0; i < sorter->length; i++) counts[(pairs[i * pair_words(size)] >> shift) % BINS]++;
  uint64_t bins = 0;
  for (int64_t taken = 0; taken < sorter->values.length;) taken += counts[bins++];
  uint64_t shared = *pairs >> shift & ~(uint64_t)(BINS - 1);
  sorter->length = keep_up_to(size, sorter->pairs, sorter->length, ((shared + bins) << shift) - 1);
}

// A digit in which no keys differ needs no pass.
static void radix_sort(Sorter *sorter) {
  uint64_t varying = 0;
  for (int64_t part = 0; part < sorter->parts; part++) varying |= sorter->varying[part];
  if (sorter->parts == 1 && varying && 2 * sorter->values.length <= sorter->length)
    WITH_SIZE(sorter->size, select_pairs, sorter, varying);
  for (sorter->shift = 0; sorter->shift < 64; sorter->shift += RADIX_BITS) {
    if ((varying >> sorter->shift) % BUCKETS == 0) continue;
    run_step(sorter, COUNT);
    uint32_t start = 0;
    for (int digit = 0; digit < BUCKETS; digit++) {
      for (int64_t part = 0; part < sorter->parts; part++) {
        uint32_t count = sorter->buckets[part][digit];
        sorter->buckets[part][digit] = start;
        start += count;
      }
    }
    run_step(sorter, MOVE);
    swap_buffers(sorter);
  }
}

// Drops pairs that cannot be among the first k, and gives the number left. Of k groups of pairs, each has one
// that is no worse than the worst of their bests.
PORTABLE int64_t keep_candidates(int64_t size, uint64_t *pairs, int64_t length, int64_t k) {
  int64_t words = pair_words(size);
  uint64_t bound = 0;
  for (int64_t group = 0; group < k; group++) {
    uint64_t best = UINT64_MAX;
    for (int64_t i = group; i < length; i += k) best = pairs[i * words] < best ? pairs[i * words] : best;
    bound = best > bound ? best : bound;
  }
  return keep_up_to(size, pairs, length, bound);
}

// For each pair of one word, how many have a lower key. The counts of eight pairs stay in two vectors.
static void count_lower_keys(int32_t *lower, const uint64_t *pairs, int64_t length) {
  typedef int32_t Keys __attribute__((vector_size(16)));  // signed, since every vector unit can compare those
  int32_t keys[SHORT_ROW + 8];
  for (int64_t i = 0; i < length; i++) keys[i] = (int32_t)(pairs[i] >> 32 ^ 1U << 31);
  memset(keys + length, 0, 8 * sizeof *keys);
  for (int64_t i = 0; i < length; i += 8) {
    Keys own[2], counts[2] = {{0}};
    memcpy(own, keys + i, sizeof own);
    for (int64_t j = 0; j < length; j++) {
      counts[0] -= own[0] > keys[j];
      counts[1] -= own[1] > keys[j];
    }
    memcpy(lower + i, counts, sizeof counts);
  }
}

// Each pair goes after those with lower keys, which are counted without a branch, and after its earlier
// equals.
PORTABLE void rank_sort(int64_t size, Sorter *sorter) {
  int64_t length = sorter->x.length, wanted = sorter->values.length;
  if (4 * wanted <= length) length = keep_candidates(size, sorter->pairs, length, wanted);
  int64_t words = pair_words(size);
  const uint64_t *pairs = sorter->pairs;
  int32_t lower[SHORT_ROW];
  if (size == 8) {
    for (int64_t i = 0; i < length; i++) {
      lower[i] = 0;
      for (int64_t j = 0; j < length; j++) lower[i] += pairs[2 * j] < pairs[2 * i];
    }
  } else {
    count_lower_keys(lower, pairs, length);
  }
  uint8_t placed[SHORT_ROW] = {0};
  for (int64_t i = 0; i < length; i++)
    pair_copy(size, &sorter->spare[(lower[i] + placed[lower[i]]++) * words], &pairs[i * words]);
  swap_buffers(sorter);
}

// The threads share a row where there are too few rows to go round.
static int64_t parts_per_row(const SortTask *task) {
  int64_t parts = task->x.length / SHORTEST_PART;
  if (parts <= layout_count(&task->x.starts) && parts < MOST_WORKERS) return 1;
  return parts < MOST_WORKERS ? parts : MOST_WORKERS;
}

static int64_t worker_count(const SortTask *task) {
  if (parts_per_row(task) > 1) return 1;
  int64_t rows = layout_count(&task->x.starts), workers = rows * task->x.length / RUN_GRAIN + 1;
  if (workers > MOST_WORKERS) workers = MOST_WORKERS;
  return workers < rows ? workers : rows;
}

static int64_t buffer_words(const SortTask *task) {
  return task->x.length * pair_words(dtype_size(task->x.starts.dtype));
}

static Run row_if_wanted(const Rows *rows, int64_t number) {
  return rows->starts.data ? row_at(rows, number) : (Run){.length = rows->length};
}

static void run_workers(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  const SortTask *task = &job->task;
  int64_t rows = layout_count(&task->x.starts), workers = worker_count(task);
  Sorter sorter;
  sorter.job = job;
  sorter.size = dtype_size(task->x.starts.dtype);
  sorter.parts = parts_per_row(task);
  sorter.pairs = job->workspace + 2 * begin * buffer_words(task);
  sorter.spare = sorter.pairs + buffer_words(task);
  for (int64_t row = rows * begin / workers; row < rows * end / workers; row++) {
    sorter.x = row_at(&task->x, row);
    sorter.length = sorter.x.length;
    sorter.values = row_if_wanted(&task->values, row);
    sorter.indices = row_if_wanted(&task->indices, row);
    run_step(&sorter, LOAD);
    if (task->x.length <= (sorter.size < 4 ? SHORT_ROW / 2 : SHORT_ROW)) {
      WITH_SIZE(sorter.size, rank_sort, &sorter);
    } else {
      radix_sort(&sorter);
    }
    run_step(&sorter, WRITE);
  }
}

static void sort(const void *arguments) {
  const Job *job = arguments;
  cpu_parallel(worker_count(&job->task), 1, run_workers, job);
}

size_t cpu_sort_workspace(const SortTask *task) {
  return (size_t)(2 * worker_count(task) * buffer_words(task)) * sizeof(uint64_t);
}

tycho_status cpu_sort(Queue queue, const SortTask *task, void *workspace, IndexFault *fault) {
  Job job = {*task, ordering_of(task->x.starts.dtype, task->descending), workspace};
  return cpu_enqueue(queue, sort, &job, sizeof job);
}
