// Reductions along rows.
#include <math.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/rows.h"

// By halves, so that the error grows with the logarithm of the length.
static double sum_floats(Run row) {
  if (row.length > RUN_CAPACITY) {
    int64_t half = row.length / 2;
    return sum_floats(row_part(row, 0, half)) + sum_floats(row_part(row, half, row.length));
  }
  tycho_scalar values[RUN_CAPACITY];
  double total = 0;
  for (int64_t i = 0, count = row_load(values, row, 0); i < count; i++) total += values[i].as.f;
  return total;
}

static IntegerTotal sum_integers(Run row) {
  IntegerTotal total = 0;
  for (int64_t start = 0; start < row.length; start += RUN_CAPACITY) {
    tycho_scalar values[RUN_CAPACITY];
    for (int64_t i = 0, count = row_load(values, row, start); i < count; i++)
      total += values[i].kind == TYCHO_SCALAR_SIGNED ? (IntegerTotal)values[i].as.i : values[i].as.u;
  }
  return total;
}

static int64_t find_extreme(Run row, bool smallest) {
  int64_t best = 0;
  uint64_t best_order = 0;
  for (int64_t start = 0; start < row.length; start += RUN_CAPACITY) {
    tycho_scalar values[RUN_CAPACITY];
    for (int64_t i = 0, count = row_load(values, row, start); i < count; i++) {
      if (values[i].kind == TYCHO_SCALAR_FLOAT && isnan(values[i].as.f)) return start + i;
      uint64_t order = smallest ? ~scalar_order(values[i]) : scalar_order(values[i]);
      if (order <= best_order) continue;
      best_order = order;
      best = start + i;
    }
  }
  return best;
}

static tycho_scalar reduce_row(Run row, Reduction reduction) {
  if (!reduction_adds(reduction)) {
    int64_t position = find_extreme(row, reduction_seeks_smallest(reduction));
    return reduction_gives_position(reduction) ? scalar_signed(position) : row_get(row, position);
  }
  bool is_float = tycho_dtype_is_float(row.dtype);
  if (reduction == REDUCE_SUM)
    return is_float ? scalar_float(sum_floats(row)) : scalar_unsigned((uint64_t)sum_integers(row));
  return scalar_float((is_float ? sum_floats(row) : (double)sum_integers(row)) / (double)row.length);
}

static void reduce_rows(const void *context, int64_t begin, int64_t end) {
  const ReduceTask *task = context;
  for (int64_t i = begin; i < end; i++)
    row_set(row_at(&task->out, i), 0, reduce_row(row_at(&task->x, i), task->reduction));
}

static void reduce(const void *arguments) {
  const ReduceTask *task = arguments;
  rows_in_parallel(&task->x, reduce_rows, task);
}

tycho_status cpu_reduce(Queue queue, const ReduceTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, reduce, task, sizeof *task);
}
