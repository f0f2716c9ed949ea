// searchsorted. A few binary searches advance in step and without branches, so that their loads overlap.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/keys.h"
#include "backend/cpu/ops/rows.h"

enum { SEARCHES = 16, GRAIN = 256 };

typedef struct Job {
  SearchTask task;
  Ordering ordering;
} Job;

PORTABLE void search_run(int64_t size, const Job *job, Run out, Run values, Run starts) {
  Ordering ordering = job->ordering;
  int64_t step = job->task.stride * size, length = job->task.length, lows[SEARCHES] = {0};
  uint64_t right = job->task.right, keys[SEARCHES];
  for (int64_t i = 0; i < out.length; i++)
    keys[i] = ordering_key(&ordering, high_bits_load(values.data + i * values.stride, size));
  for (int64_t left = length; left > 0; left /= 2) {
    int64_t half = (left + 1) / 2;
    for (int64_t i = 0; i < out.length; i++) {
      const char *middle = starts.data + i * starts.stride + (lows[i] + half - 1) * step;
      lows[i] += half & -(int64_t)(ordering_key(&ordering, high_bits_load(middle, size)) < keys[i] + right);
    }
  }
  for (int64_t i = 0; i < out.length; i++)
    *(int64_t *)(out.data + i * out.stride) = right && keys[i] == UINT64_MAX ? length : lows[i];
}

static void search_positions(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  const SearchTask *task = &job->task;
  while (begin < end) {
    Run out = run_at(&task->out, begin, end - begin), values = run_at(&task->values, begin, end - begin);
    Run starts = run_at(&task->starts, begin, end - begin);
    for (int64_t i = 0; i < out.length; i += SEARCHES) {
      WITH_SIZE(dtype_size(values.dtype), search_run, job, row_part(out, i, SEARCHES),
                row_part(values, i, SEARCHES), row_part(starts, i, SEARCHES));
    }
    begin += out.length;
  }
}

static void search(const void *arguments) {
  const Job *job = arguments;
  cpu_parallel(layout_count(&job->task.out), GRAIN, search_positions, job);
}

tycho_status cpu_searchsorted(Queue queue, const SearchTask *task, void *workspace, IndexFault *fault) {
  Job job = {*task, ordering_of(task->values.dtype, false)};
  return cpu_enqueue(queue, search, &job, sizeof job);
}
