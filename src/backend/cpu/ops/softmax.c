// softmax and log_softmax, in float64 for every dtype.
#include <math.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/rows.h"

// Passes over NaN, which spoils the sum anyway.
static double largest_of(Run row) {
  double largest = -INFINITY;
  for (int64_t start = 0; start < row.length; start += RUN_CAPACITY) {
    tycho_scalar values[RUN_CAPACITY];
    for (int64_t i = 0, count = row_load(values, row, start); i < count; i++)
      largest = values[i].as.f > largest ? values[i].as.f : largest;
  }
  return largest;
}

static double sum_exponentials(Run row, double shift) {
  double total = 0;
  for (int64_t start = 0; start < row.length; start += RUN_CAPACITY) {
    tycho_scalar values[RUN_CAPACITY];
    double part = 0;
    for (int64_t i = 0, count = row_load(values, row, start); i < count; i++)
      part += exp(values[i].as.f - shift);
    total += part;
  }
  return total;
}

static void normalize_row(Run out, Run row, bool logarithm) {
  double shift = largest_of(row), total = sum_exponentials(row, shift), log_total = log(total);
  for (int64_t start = 0; start < row.length; start += RUN_CAPACITY) {
    tycho_scalar values[RUN_CAPACITY];
    for (int64_t i = 0, count = row_load(values, row, start); i < count; i++) {
      double shifted = values[i].as.f - shift;
      values[i].as.f = without_payload(logarithm ? shifted - log_total : exp(shifted) / total);
    }
    run_store(row_part(out, start, RUN_CAPACITY), values);
  }
}

static void normalize_rows(const void *context, int64_t begin, int64_t end) {
  const SoftmaxTask *task = context;
  for (int64_t i = begin; i < end; i++)
    normalize_row(row_at(&task->out, i), row_at(&task->x, i), task->logarithm);
}

static void softmax(const void *arguments) {
  const SoftmaxTask *task = arguments;
  rows_in_parallel(&task->x, normalize_rows, task);
}

tycho_status cpu_softmax(Queue queue, const SoftmaxTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, softmax, task, sizeof *task);
}
