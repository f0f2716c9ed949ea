// topk, through a heap of the k best so far with the worst of them at its root.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/rows.h"

typedef struct Candidate {
  uint64_t order;
  int64_t position;
} Candidate;

typedef struct Selection {
  TopkTask task;
  Candidate *heap;
} Selection;

static bool is_worse(Candidate a, Candidate b) {
  return a.order < b.order || (a.order == b.order && a.position > b.position);
}

static void replace_root(Candidate *heap, int64_t size, Candidate candidate) {
  int64_t hole = 0;
  for (int64_t child = 1; child < size; hole = child, child = 2 * child + 1) {
    if (child + 1 < size && is_worse(heap[child + 1], heap[child])) child++;
    if (!is_worse(heap[child], candidate)) break;
    heap[hole] = heap[child];
  }
  heap[hole] = candidate;
}

static void select_best(Candidate *heap, int64_t k, Run row, bool smallest) {
  for (int64_t i = 0; i < k; i++) heap[i] = (Candidate){0, INT64_MAX};  // worse than any element
  for (int64_t start = 0; start < row.length; start += RUN_CAPACITY) {
    tycho_scalar values[RUN_CAPACITY];
    for (int64_t i = 0, count = row_load(values, row, start); i < count; i++) {
      Candidate candidate = {smallest ? ~scalar_order(values[i]) : scalar_order(values[i]), start + i};
      if (is_worse(heap[0], candidate)) replace_root(heap, k, candidate);
    }
  }
}

static void topk(const void *arguments) {
  const Selection *selection = arguments;
  const TopkTask *task = &selection->task;
  Candidate *heap = selection->heap;
  for (int64_t i = 0, count = layout_count(&task->x.starts); i < count; i++) {
    Run row = row_at(&task->x, i), values = row_at(&task->values, i), indices = row_at(&task->indices, i);
    select_best(heap, values.length, row, task->smallest);
    for (int64_t last = values.length - 1; last >= 0; last--) {
      row_set(values, last, row_get(row, heap[0].position));
      row_set(indices, last, scalar_signed(heap[0].position));
      replace_root(heap, last, heap[last]);
    }
  }
}

size_t cpu_topk_workspace(const TopkTask *task) {
  return (size_t)task->values.length * sizeof(Candidate);
}

tycho_status cpu_topk(Queue queue, const TopkTask *task, void *workspace, IndexFault *fault) {
  Selection selection = {*task, workspace};
  return cpu_enqueue(queue, topk, &selection, sizeof selection);
}
