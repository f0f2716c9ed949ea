// Copies through indices. Where targets may collide, each thread owns a range of them and takes all pairs in
// their order, so the last duplicate wins by itself.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/rows.h"
#include "backend/cpu/ops/sizes.h"

enum {
  GRAIN_BYTES = 64 << 10,
  LONGEST_ELEMENT = 16 << 10,
  MOST_OWNERS = 4,
  OWNER_BYTES = 256 << 10,
  BATCH = 256
};

typedef struct Job {
  IndexedTask task;
  IndexFault *fault;
  int64_t size;                         // of an element, which may be a whole row of the original task
  uint64_t first_target, target_count;  // those that this thread writes
} Job;

// A stretch of the last axis. Its elements belong to one pair, or each to the next.
typedef struct Line {
  Run dst, src;
  int64_t pair, pair_step;
} Line;

static void skip(const Job *job, Run dst, const Lookup *lookup, uint64_t entry) {
  if (job->fault) lookup_report(job->fault, lookup, entry);
  for (int64_t i = 0; job->task.zero_skipped && i < dst.length; i++)
    memset(dst.data + i * dst.stride, 0, (size_t)job->size);
}

// Moves the runs to the rows of their pair. False if that is skipped, or left to another thread.
PORTABLE bool find_rows(const Job *job, Run *dst, Run *src, int64_t pair) {
  const Lookup *to = &job->task.to, *from = &job->task.from;
  uint64_t target = lookup_position(to, pair), source = lookup_position(from, pair);
  bool has_source = lookup_allows(from, source);
  if (!has_source || !lookup_allows(to, target)) {
    skip(job, *dst, has_source ? to : from, has_source ? target : source);
    return false;
  }
  if (target - job->first_target >= job->target_count) return false;
  dst->data += (int64_t)target * to->row_step;
  src->data += (int64_t)source * from->row_step;
  return true;
}

PORTABLE void copy_elements(int64_t size, const Job *job, Line line) {
  for (int64_t i = 0; i < line.dst.length; i++) {
    Run dst = row_part(line.dst, i, 1), src = row_part(line.src, i, 1);
    if (find_rows(job, &dst, &src, line.pair + i * line.pair_step)) memcpy(dst.data, src.data, (size_t)size);
  }
}

// The same for a gather through an index of 32 or 64 bits, which is the usual case.
PORTABLE void gather_elements(int64_t size, tycho_dtype dtype, const Job *job, Line line) {
  const Lookup *from = &job->task.from;
  const char *entries = from->entries + line.pair * from->entry_step;
  int64_t entry_step = line.pair_step * from->entry_step, row_step = from->row_step, length = from->length;
  uint64_t wrap = lookup_wrap(from);
  char *dst = line.dst.data;
  const char *src = line.src.data;
  for (int64_t left = line.dst.length; left > 0; left--, entries += entry_step) {
    uint64_t entry = wrap_entry(along_entry(entries, dtype), wrap);
    if (entry >= (uint64_t)length) {
      copy_elements(size, job, line);  // which starts again, and knows how to skip
      return;
    }
    memcpy(dst, src + (int64_t)entry * row_step, (size_t)size);
    dst += line.dst.stride;
    src += line.src.stride;
  }
}

// And for a scatter. The thread's own pairs are listed first, without a branch that would often be
// mispredicted.
PORTABLE void scatter_elements(int64_t size, tycho_dtype dtype, const Job *job, Line line) {
  const Lookup *to = &job->task.to;
  const char *entries = to->entries + line.pair * to->entry_step;
  int64_t entry_step = line.pair_step * to->entry_step, row_step = to->row_step;
  uint64_t wrap = lookup_wrap(to), length = (uint64_t)to->length, first = job->first_target,
           range = job->target_count;
  for (int64_t i = 0; i < line.dst.length;) {
    int64_t places[BATCH], targets[BATCH], count = 0;
    for (; i < line.dst.length && count < BATCH; i++) {
      uint64_t target = wrap_entry(along_entry(entries + i * entry_step, dtype), wrap);
      if (target >= length && job->fault) lookup_report(job->fault, to, target);
      places[count] = i;
      targets[count] = (int64_t)target;
      count += target - first < range;
    }
    for (int64_t k = 0; k < count; k++)
      memcpy(line.dst.data + places[k] * line.dst.stride + targets[k] * row_step,
             line.src.data + places[k] * line.src.stride, (size_t)size);
  }
}

PORTABLE void move_elements(int64_t size, const Job *job, Line line) {
  const Lookup *to = &job->task.to, *from = &job->task.from;
  bool gathers = !to->entries && !to->entry_step && from->entries;
  bool scatters = !from->entries && !from->entry_step && to->entries;
  if (gathers && from->dtype == TYCHO_INT64) {
    gather_elements(size, TYCHO_INT64, job, line);
  } else if (gathers && from->dtype == TYCHO_INT32) {
    gather_elements(size, TYCHO_INT32, job, line);
  } else if (scatters && to->dtype == TYCHO_INT64) {
    scatter_elements(size, TYCHO_INT64, job, line);
  } else if (scatters && to->dtype == TYCHO_INT32) {
    scatter_elements(size, TYCHO_INT32, job, line);
  } else {
    copy_elements(size, job, line);
  }
}

static void copy_line(const Job *job, Line line) {
  int64_t size = job->size;
  if (line.pair_step == 0 && size == dtype_size(line.dst.dtype)) {
    if (find_rows(job, &line.dst, &line.src, line.pair)) run_copy(line.dst, line.src);
  } else if (is_word_size(size)) {
    WITH_SIZE(size, move_elements, job, line);
  } else {
    move_elements(size, job, line);
  }
}

static int64_t pair_at(const Layout *pairs, int64_t position) {
  int64_t pair = 0;
  for (int axis = pairs->shape.rank - 1; axis >= 0; position /= pairs->shape.dims[axis--])
    pair += position % pairs->shape.dims[axis] * pairs->strides[axis];
  return pair;
}

// Lines follow each other along the last axis but one, which spares most of the divisions.
static void copy_positions(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  const IndexedTask *task = &job->task;
  const int64_t *dims = task->dst.shape.dims;
  int last = task->dst.shape.rank - 1;
  int64_t size = dtype_size(task->dst.dtype), width = dims[last];
  while (begin < end) {
    Line line = {run_at(&task->dst, begin, end - begin), run_at(&task->src, begin, end - begin),
                 pair_at(&task->pairs, begin), task->pairs.strides[last]};
    int64_t lines =
        last > 0 && line.dst.length == width ? dims[last - 1] - begin / width % dims[last - 1] : 1;
    for (;;) {
      copy_line(job, line);
      begin += line.dst.length;
      if (--lines == 0 || end - begin < width) break;
      line.dst.data += task->dst.strides[last - 1] * size;
      line.src.data += task->src.strides[last - 1] * size;
      line.pair += task->pairs.strides[last - 1];
    }
  }
}

static void copy_to_targets(const void *context, int64_t begin, int64_t end) {
  Job job = *(const Job *)context;
  job.first_target = (uint64_t)begin;
  job.target_count = (uint64_t)(end - begin);
  copy_positions(&job, 0, layout_count(&job.task.dst));
}

static void copy_indexed(const void *arguments) {
  const Job *job = arguments;
  int64_t count = layout_count(&job->task.dst), length = job->task.to.length;
  if (!job->task.may_collide) {
    cpu_parallel(count, GRAIN_BYTES / job->size, copy_positions, job);
  } else {
    // Every owner reads the whole index, so they are few.
    cpu_parallel(length, count * job->size < OWNER_BYTES ? length : length / MOST_OWNERS, copy_to_targets,
                 job);
  }
}

// Takes a short contiguous row as one element, so that the inner loop runs over the pairs.
static void join_rows(Job *job) {
  IndexedTask *task = &job->task;
  int last = task->dst.shape.rank - 1;
  int64_t bytes = task->dst.shape.dims[last] * job->size;
  if (last == 0 || bytes > LONGEST_ELEMENT) return;
  if (task->pairs.strides[last] != 0 || task->dst.strides[last] != 1 || task->src.strides[last] != 1) return;
  task->dst.shape.rank = task->src.shape.rank = task->pairs.shape.rank = last;
  job->size = bytes;
}

tycho_status cpu_copy_indexed(Queue queue, const IndexedTask *task, void *workspace, IndexFault *fault) {
  Job job = {*task, fault, dtype_size(task->dst.dtype), 0, (uint64_t)task->to.length};
  join_rows(&job);
  int64_t steps = layout_count(&job.task.dst) * (1 + job.size / BYTES_PER_STEP);
  return cpu_enqueue_light(queue, steps, copy_indexed, &job, sizeof job);
}
