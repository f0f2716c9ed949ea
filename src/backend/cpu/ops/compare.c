// Comparing two arrays, in parts whose bounds do not depend on the number of threads.
#include "backend/cpu/ops/compare.h"

#include "backend/cpu/cpu.h"

enum { MOST_TALLIES = 64, FEWEST_FOR_VECTORS = 16 };

typedef struct Job {
  const CompareTask *task;
  int64_t part_length;
  Tally *tallies;
} Job;

static void tally_each(Tally *tally, const CompareTask *task, int64_t position, Run run_a, Run run_b) {
  for (int64_t start = 0; start < run_a.length; start += RUN_CAPACITY) {
    tycho_scalar a[RUN_CAPACITY], b[RUN_CAPACITY];
    int64_t count = row_load(a, run_a, start);
    row_load(b, run_b, start);
    for (int64_t i = 0; i < count; i++) tally_add(tally, &task->options, position++, a[i], b[i]);
  }
}

// The range has LINE_CAPACITY pairs at most.
static Tally tally_range(const CompareTask *task, int64_t position, int64_t end) {
  Tally tally = {0}, more;
  while (position < end) {
    Run a = run_at(&task->a, position, end - position), b = run_at(&task->b, position, end - position);
    if (a.length >= FEWEST_FOR_VECTORS &&
        SIMD_CHOOSE(tally_ordinary)(&more, &task->options, position, a, b)) {
      tally = tally_merge(tally, more);
    } else {
      tally_each(&tally, task, position, a, b);
    }
    position += a.length;
  }
  return tally;
}

// By halves, so that the error of the sums grows with the logarithm of the length.
static Tally tally_halves(const CompareTask *task, int64_t begin, int64_t end) {
  if (end - begin <= LINE_CAPACITY) return tally_range(task, begin, end);
  int64_t middle = begin + pieces_of(end - begin, LINE_CAPACITY) / 2 * LINE_CAPACITY;
  return tally_merge(tally_halves(task, begin, middle), tally_halves(task, middle, end));
}

static void tally_parts(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  int64_t count = layout_count(&job->task->a);
  for (int64_t part = begin; part < end; part++) {
    int64_t start = part * job->part_length;
    job->tallies[part] = tally_halves(job->task, start, least_of(start + job->part_length, count));
  }
}

static void compare(const void *arguments) {
  const CompareTask *task = arguments;
  int64_t count = layout_count(&task->a);
  Tally tallies[MOST_TALLIES], tally = {0};
  Job job = {task, pieces_of(count, (int64_t)MOST_TALLIES * TILE_GRAIN) * TILE_GRAIN, tallies};
  int64_t parts = pieces_of(count, job.part_length);
  cpu_parallel(parts, 1, tally_parts, &job);
  for (int64_t part = 0; part < parts; part++) tally = tally_merge(tally, tallies[part]);
  compare_finish(task, &tally);
}

tycho_status cpu_compare(Queue queue, const CompareTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, compare, task, sizeof *task);
}
