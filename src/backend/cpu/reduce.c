// Reductions along rows.
#include "backend/cpu/cpu.h"
#include "backend/cpu/runs.h"

static int64_t argmax_of_row(const Layout *row) {
  int64_t best = 0;
  uint64_t best_order = 0;
  for (int64_t position = 0; position < row->shape.dims[0]; position += RUN_CAPACITY) {
    tycho_scalar values[RUN_CAPACITY];
    Run run = run_at(row, position, RUN_CAPACITY);
    run_load(values, run);
    for (int64_t i = 0; i < run.length; i++) {
      uint64_t order = scalar_order(values[i]);
      if (order <= best_order) continue;
      best_order = order;
      best = position + i;
    }
  }
  return best;
}

static void argmax(const void *arguments) {
  const ReduceTask *task = arguments;
  Layout row = {.dtype = task->rows.dtype, .shape = shape_flat(task->length), .strides = {task->stride}};
  for (int64_t i = 0, count = layout_count(&task->out); i < count; i++) {
    row.data = layout_address(&task->rows, i);
    *(int64_t *)layout_address(&task->out, i) = argmax_of_row(&row);
  }
}

tycho_status cpu_reduce(Queue queue, const ReduceTask *task, void *workspace) {
  return cpu_enqueue(queue, argmax, task, sizeof *task);
}
