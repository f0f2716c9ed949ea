// take_along_axis, put_along_axis and scatter_add. One thread goes through a row's entries in their order, so
// the last duplicate wins, and sums have one order.
//
// Where neighbouring rows lie closer than a row's elements, a band of them advances together.
#include <stdlib.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/rows.h"
#include "backend/cpu/ops/sizes.h"

enum {
  GRAIN = 8 * RUN_GRAIN,
  NARROWEST_BAND = 16,
  WIDEST_BAND = 256,
  MOST_WORKERS = 16,  // of a sum of narrow floats, each with its own accumulators
};

typedef struct Job {
  AlongTask task;
  IndexFault *fault;
  double *accumulators;
} Job;

// What is done with an entry. A narrow float is summed in a double and rounded once, which takes three steps.
typedef enum Action {
  TAKE,
  PUT,
  ADD_INTEGER,
  ADD_BOOL,
  ADD_FLOAT,
  CLEAR_SUM,
  ADD_TO_SUM,
  APPLY_SUM,
} Action;

// Entries at a regular distance, within a row or across rows. The distances are in bytes.
typedef struct Strip {
  Run x, index, values;  // `x` gives the start of each entry's row
  int64_t target_step;
  double *sums;  // the accumulators of the first entry's row
  int64_t sums_stride, sums_target_stride;
} Strip;

static bool sums_narrow_floats(const AlongTask *task) {
  tycho_dtype dtype = task->x.starts.dtype;
  return task->mode == ALONG_ADD && dtype_is_float(dtype) && dtype_size(dtype) < 4;
}

PORTABLE void act(int64_t size, Action action, tycho_dtype dtype, char *element, char *value, double *sum) {
  switch (action) {
    case TAKE: memcpy(value, element, (size_t)size); break;
    case PUT: memcpy(element, value, (size_t)size); break;
    case ADD_INTEGER:
      high_bits_store(element, size, high_bits_load(element, size) + high_bits_load(value, size));
      break;
    case ADD_BOOL: *element = (char)(*element || *value); break;
    case ADD_FLOAT:
      if (size == 4) *(float *)element += *(const float *)value;
      if (size == 8) *(double *)element += *(const double *)value;
      break;
    case CLEAR_SUM: *sum = 0; break;
    case ADD_TO_SUM: *sum += element_load(value, dtype).as.f; break;
    case APPLY_SUM:
      if (*sum != 0) element_store(element, dtype, scalar_float(element_load(element, dtype).as.f + *sum));
      *sum = 0;
      break;
  }
}

PORTABLE void walk(int64_t size, Action action, tycho_dtype dtype, const Job *job, const Strip *given) {
  Strip strip = *given;
  int64_t limit = job->task.x.length;
  for (int64_t i = 0; i < strip.index.length; i++) {
    uint64_t entry = along_entry(strip.index.data + i * strip.index.stride, strip.index.dtype);
    int64_t target = (int64_t)entry;
    char *value = strip.values.data + i * strip.values.stride;
    if (__builtin_expect(entry >= (uint64_t)limit, false)) {
      fault_report(job->fault, FAULT_OF_INDEX, strip.index.dtype, entry, limit);
      if (action == TAKE) memset(value, 0, (size_t)size);
      continue;
    }
    double *sum =
        action >= CLEAR_SUM ? strip.sums + i * strip.sums_stride + target * strip.sums_target_stride : NULL;
    act(size, action, dtype, strip.x.data + i * strip.x.stride + target * strip.target_step, value, sum);
  }
}

PORTABLE void walk_sums(Action action, const Job *job, const Strip *strip) {
  if (strip->x.dtype == TYCHO_BFLOAT16) {
    walk(2, action, TYCHO_BFLOAT16, job, strip);
  } else if (strip->x.dtype == TYCHO_FLOAT16) {
    walk(2, action, TYCHO_FLOAT16, job, strip);
  } else {
    walk(1, action, strip->x.dtype, job, strip);
  }
}

static void run_strip(Action action, const Job *job, const Strip *strip) {
  tycho_dtype dtype = strip->x.dtype;
  int64_t size = dtype_size(dtype);
  switch (action) {
    case TAKE: WITH_SIZE(size, walk, TAKE, dtype, job, strip); break;
    case PUT: WITH_SIZE(size, walk, PUT, dtype, job, strip); break;
    case ADD_INTEGER: WITH_SIZE(size, walk, ADD_INTEGER, dtype, job, strip); break;
    case ADD_BOOL: walk(1, ADD_BOOL, dtype, job, strip); break;
    case ADD_FLOAT: WITH_SIZE(size, walk, ADD_FLOAT, dtype, job, strip); break;
    case CLEAR_SUM: walk(1, CLEAR_SUM, dtype, job, strip); break;
    case ADD_TO_SUM: walk_sums(ADD_TO_SUM, job, strip); break;
    case APPLY_SUM: walk_sums(APPLY_SUM, job, strip); break;
  }
}

// How the work is cut into units: bands of rows, and for a gather also spans of their entries.
typedef struct Plan {
  int64_t neighbours;    // the rows along the last axis of the starts
  int64_t width, bands;  // the rows of a band, and the bands among those neighbours
  int64_t span, spans;
  int64_t units;
} Plan;

static Plan plan_of(const AlongTask *task) {
  const Rows *written = task->mode == ALONG_TAKE ? &task->values : &task->x;
  int last = written->starts.shape.rank - 1;
  int64_t count = task->index.length, neighbours = written->starts.shape.dims[last], width = 1;
  bool across = llabs(written->starts.strides[last]) < llabs(written->stride) || count < NARROWEST_BAND;
  if (across && (neighbours >= 4 || count < neighbours)) {
    width =
        task->mode == ALONG_TAKE ? WIDEST_BAND : neighbours / MOST_WORKERS / NARROWEST_BAND * NARROWEST_BAND;
    if (width < NARROWEST_BAND || sums_narrow_floats(task)) width = NARROWEST_BAND;
    if (width > WIDEST_BAND) width = WIDEST_BAND;
    if (width > neighbours) width = neighbours;
  }
  int64_t span = task->mode == ALONG_TAKE && count > GRAIN / width ? GRAIN / width : count;
  int64_t bands = (neighbours + width - 1) / width, spans = (count + span - 1) / span;
  return (Plan){neighbours, width, bands,
                span,       spans, layout_count(&written->starts) / neighbours * bands * spans};
}

// Entry `first` of the row with that number, and what follows it along the row or across rows.
static Run entries_of(const Rows *rows, int64_t number, int64_t first, bool across, int64_t count) {
  Run run = row_part(row_at(rows, number), first, count);
  if (across) run.stride = rows->starts.strides[rows->starts.shape.rank - 1] * dtype_size(run.dtype);
  run.length = count;
  return run;
}

static void run_unit(Action action, const Job *job, const Plan *plan, int64_t unit, double *sums) {
  const AlongTask *task = &job->task;
  int64_t band = unit / plan->spans, column = band % plan->bands * plan->width;
  int64_t row = band / plan->bands * plan->neighbours + column, first = unit % plan->spans * plan->span;
  int64_t width = plan->neighbours - column < plan->width ? plan->neighbours - column : plan->width;
  int64_t span = task->index.length - first < plan->span ? task->index.length - first : plan->span;
  bool across = plan->width > 1;
  int64_t size = dtype_size(task->x.starts.dtype), count = across ? width : span;
  uint64_t constant = task->constant;
  Strip strip = {entries_of(&task->x, row, 0, across, count),
                 entries_of(&task->index, row, first, across, count),
                 task->values.starts.data ? entries_of(&task->values, row, first, across, count)
                                          : (Run){.data = (char *)&constant},
                 task->x.stride * size,
                 sums,
                 across,
                 plan->width};
  if (!across) strip.x.stride = 0;
  for (int64_t left = across ? span : 1;;) {
    run_strip(action, job, &strip);
    if (--left == 0) return;
    strip.index.data += task->index.stride * dtype_size(strip.index.dtype);
    strip.values.data += task->values.stride * size;
  }
}

static Action action_of(const AlongTask *task) {
  tycho_dtype dtype = task->x.starts.dtype;
  if (task->mode != ALONG_ADD) return task->mode == ALONG_TAKE ? TAKE : PUT;
  return dtype == TYCHO_BOOL ? ADD_BOOL : dtype_is_float(dtype) ? ADD_FLOAT : ADD_INTEGER;
}

static void run_units(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  Plan plan = plan_of(&job->task);
  for (int64_t unit = begin; unit < end; unit++) run_unit(action_of(&job->task), job, &plan, unit, NULL);
}

static int64_t worker_count(const Plan *plan) {
  return plan->units < MOST_WORKERS ? plan->units : MOST_WORKERS;
}

static void run_workers(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  Plan plan = plan_of(&job->task);
  double *sums = job->accumulators + begin * plan.width * job->task.x.length;
  int64_t workers = worker_count(&plan);
  for (int64_t unit = plan.units * begin / workers; unit < plan.units * end / workers; unit++) {
    for (Action action = CLEAR_SUM; action <= APPLY_SUM; action++) run_unit(action, job, &plan, unit, sums);
  }
}

static void along(const void *arguments) {
  const Job *job = arguments;
  Plan plan = plan_of(&job->task);
  if (sums_narrow_floats(&job->task)) {
    cpu_parallel(worker_count(&plan), 1, run_workers, job);
  } else {
    cpu_parallel(plan.units, GRAIN / (plan.width * plan.span), run_units, job);
  }
}

size_t cpu_along_workspace(const AlongTask *task) {
  if (!sums_narrow_floats(task)) return 0;
  Plan plan = plan_of(task);
  return (size_t)(worker_count(&plan) * plan.width * task->x.length) * sizeof(double);
}

tycho_status cpu_along(Queue queue, const AlongTask *task, void *workspace, IndexFault *fault) {
  Job job = {*task, fault, workspace};
  return cpu_enqueue(queue, along, &job, sizeof job);
}
