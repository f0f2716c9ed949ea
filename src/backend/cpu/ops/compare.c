// Comparing two arrays.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/runs.h"

// The range has RUN_CAPACITY pairs at most.
static Tally tally_range(const CompareTask *task, int64_t position, int64_t end) {
  Tally tally = {0};
  while (position < end) {
    Run run = run_at(&task->a, position, end - position);
    tycho_scalar a[RUN_CAPACITY], b[RUN_CAPACITY];
    run_load(a, run);
    run_load(b, run_at(&task->b, position, end - position));
    for (int64_t i = 0; i < run.length; i++) tally_add(&tally, &task->options, position++, a[i], b[i]);
  }
  return tally;
}

// By halves, so that the error of the sums grows with the logarithm of the length.
static Tally tally_halves(const CompareTask *task, int64_t begin, int64_t end) {
  if (end - begin <= RUN_CAPACITY) return tally_range(task, begin, end);
  int64_t middle = begin + (end - begin) / 2;
  return tally_merge(tally_halves(task, begin, middle), tally_halves(task, middle, end));
}

static void compare(const void *arguments) {
  const CompareTask *task = arguments;
  Tally tally = tally_halves(task, 0, layout_count(&task->a));
  compare_finish(task, &tally);
}

tycho_status cpu_compare(Queue queue, const CompareTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, compare, task, sizeof *task);
}
