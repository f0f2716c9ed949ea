// topk, through a heap of the k best so far with the worst of them at its root. For a k near the length, a
// full sort is quicker.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/keys.h"
#include "backend/cpu/ops/rows.h"

enum { MOST_HEAPS = 32 };

typedef struct Candidate {
  uint64_t key;  // lower is better
  int64_t position;
} Candidate;

typedef struct Job {
  SortTask task;
  Ordering ordering;
  Candidate *heaps;
} Job;

static bool is_worse(Candidate a, Candidate b) {
  return (a.key > b.key) | ((a.key == b.key) & (a.position > b.position));
}

// Puts the candidate into the hole, or further down.
static void sift_down(Candidate *heap, int64_t size, int64_t hole, Candidate candidate) {
  for (int64_t child = 2 * hole + 1; child < size; hole = child, child = 2 * child + 1) {
    child += child + 1 < size && is_worse(heap[child + 1], heap[child]);
    if (!is_worse(heap[child], candidate)) break;
    heap[hole] = heap[child];
  }
  heap[hole] = candidate;
}

PORTABLE void select_row(int64_t size, const Job *job, Candidate *heap, int64_t number) {
  Ordering ordering = job->ordering;
  Run x = row_at(&job->task.x, number), values = row_at(&job->task.values, number);
  Run indices = row_at(&job->task.indices, number);
  int64_t k = values.length;
  for (int64_t i = k - 1; i >= 0; i--)
    sift_down(heap, k, i,
              (Candidate){ordering_key(&ordering, high_bits_load(x.data + i * x.stride, size)), i});
  for (int64_t i = k; i < x.length; i++) {
    uint64_t key = ordering_key(&ordering, high_bits_load(x.data + i * x.stride, size));
    if (key < heap->key) sift_down(heap, k, 0, (Candidate){key, i});
  }
  for (int64_t last = k - 1; last >= 0; last--) {
    uint64_t bits = high_bits_load(x.data + heap->position * x.stride, size);
    high_bits_store(values.data + last * values.stride, size, ordering_canonical(&ordering, bits));
    *(int64_t *)(indices.data + last * indices.stride) = heap->position;
    sift_down(heap, last, 0, heap[last]);
  }
}

static int64_t heap_count(const SortTask *task) {
  int64_t rows = layout_count(&task->x.starts);
  return rows < MOST_HEAPS ? rows : MOST_HEAPS;
}

static void use_heaps(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  int64_t rows = layout_count(&job->task.x.starts), heaps = heap_count(&job->task);
  int64_t size = dtype_size(job->task.x.starts.dtype);
  for (int64_t row = rows * begin / heaps; row < rows * end / heaps; row++)
    WITH_SIZE(size, select_row, job, job->heaps + begin * job->task.values.length, row);
}

static void topk(const void *arguments) {
  const Job *job = arguments;
  int64_t heaps = heap_count(&job->task), elements = layout_count(&job->task.x.starts) * job->task.x.length;
  cpu_parallel(heaps, heaps * RUN_GRAIN / elements, use_heaps, job);
}

static bool sorts(const SortTask *task) {
  return task->values.length > 4 + task->x.length / 32 && task->x.length <= LONGEST_SORT;
}

size_t cpu_topk_workspace(const SortTask *task) {
  if (sorts(task)) return cpu_sort_workspace(task);
  return (size_t)(heap_count(task) * task->values.length) * sizeof(Candidate);
}

tycho_status cpu_topk(Queue queue, const SortTask *task, void *workspace, IndexFault *fault) {
  if (sorts(task)) return cpu_sort(queue, task, workspace, fault);
  Job job = {*task, ordering_of(task->x.starts.dtype, task->descending), workspace};
  return cpu_enqueue(queue, topk, &job, sizeof job);
}
