// Copies through indices. Each element meets its pairs in their order, so the last duplicate wins by itself.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/runs.h"

typedef struct Job {
  IndexedTask task;
  IndexFault *fault;
} Job;

static void check_entry(IndexFault *fault, const Lookup *lookup, int64_t pair) {
  uint64_t entry = lookup_entry(lookup, pair);
  if (!lookup_allows(lookup, entry)) lookup_report(fault, lookup, entry);
}

static void copy_run(const IndexedTask *task, Run dst, Run src, int64_t pair) {
  static uint64_t zero;
  uint64_t to = lookup_entry(&task->to, pair), from = lookup_entry(&task->from, pair);
  if (lookup_allows(&task->to, to) && lookup_allows(&task->from, from)) {
    dst.data += (int64_t)to * task->to.row_step;
    src.data += (int64_t)from * task->from.row_step;
    run_copy(dst, src);
  } else if (task->zero_skipped) {
    run_copy(dst, (Run){(char *)&zero, dst.dtype, 0, dst.length});
  }
}

// Copies the axes from `axis` on, which start at these offsets in bytes and at this pair.
static void copy_axes(const IndexedTask *task, int axis, int64_t dst_at, int64_t src_at, int64_t pair) {
  tycho_dtype dtype = task->dst.dtype;
  int64_t dim = task->dst.shape.dims[axis], size = dtype_size(dtype), pair_step = task->pairs.strides[axis];
  int64_t dst_step = task->dst.strides[axis] * size, src_step = task->src.strides[axis] * size;
  bool last = axis == task->dst.shape.rank - 1;
  int64_t length = last && pair_step == 0 ? dim : 1;
  for (int64_t i = 0; i < dim; i += length, dst_at += dst_step, src_at += src_step, pair += pair_step) {
    if (last) {
      copy_run(task, (Run){task->dst.data + dst_at, dtype, dst_step, length},
               (Run){task->src.data + src_at, dtype, src_step, length}, pair);
    } else {
      copy_axes(task, axis + 1, dst_at, src_at, pair);
    }
  }
}

static void copy_indexed(const void *arguments) {
  const Job *job = arguments;
  const IndexedTask *task = &job->task;
  for (int64_t pair = 0; job->fault && pair < task->pair_count; pair++) {
    check_entry(job->fault, &task->from, pair);
    check_entry(job->fault, &task->to, pair);
  }
  copy_axes(task, 0, 0, 0, 0);
}

tycho_status cpu_copy_indexed(Queue queue, const IndexedTask *task, void *workspace, IndexFault *fault) {
  Job job = {*task, fault};
  return cpu_enqueue(queue, copy_indexed, &job, sizeof job);
}
