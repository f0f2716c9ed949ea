// Several index arrays into one.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/runtime/parallel.h"

typedef struct Job {
  RavelTask task;
  IndexFault *fault;
} Job;

static void ravel_positions(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  const RavelTask *task = &job->task;
  RavelAction action = task->action;
  while (begin < end) {
    Run dst = run_before(&task->layouts[0], begin, end);
    int64_t results[RUN_CAPACITY];
    for (int64_t i = 0; i < dst.length; i++) results[i] = task->origin;
    for (int k = 0; k < task->count; k++) {
      Run index = run_before(&task->layouts[1 + k], begin, end);
      int64_t length = task->lengths[k], step = task->steps[k];
      for (int64_t i = 0; i < dst.length; i++)
        results[i] =
            ravel_entry(results[i], index.data + i * index.stride, index.dtype, length, step, job->fault);
    }
    for (int64_t i = 0; i < dst.length; i++)
      ravel_apply(action, dst.data + i * dst.stride, dst.dtype, results[i]);
    begin += dst.length;
  }
}

static void ravel(const void *arguments) {
  const Job *job = arguments;
  int64_t grain = job->task.action.mode == RAVEL_PUT ? MOST_RAVEL_PUTS : 8 * (int64_t)RUN_GRAIN;
  cpu_parallel(layout_count(job->task.layouts), grain, ravel_positions, job);
}

tycho_status cpu_ravel(Queue queue, const RavelTask *task, void *workspace, IndexFault *fault) {
  Job job = {*task, fault};
  return cpu_enqueue_light(queue, layout_count(task->layouts), ravel, &job, sizeof job);
}
