// Constants, ranges and random numbers.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/runs.h"

static void fill(const void *arguments) {
  const FillTask *task = arguments;
  uint64_t constant = task->bits;
  for (int64_t position = 0, count = layout_count(&task->dst); position < count;) {
    Run dst = run_at(&task->dst, position, task->kind == FILL_CONSTANT ? count : RUN_CAPACITY);
    if (task->kind == FILL_CONSTANT) {
      run_copy(dst, (Run){.data = (char *)&constant, .stride = 0});
    } else {
      tycho_scalar values[RUN_CAPACITY];
      for (int64_t i = 0; i < dst.length; i++) values[i] = fill_value(task, position + i);
      run_store(dst, values);
    }
    position += dst.length;
  }
}

tycho_status cpu_fill(Queue queue, const FillTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, fill, task, sizeof *task);
}
