// take_along_axis, put_along_axis and scatter_add. One thread goes through a row's entries in their order, so
// the last duplicate wins, and sums have one order.
//
// Where neighbouring rows lie closer than a row's elements, a band of them advances together. If they also
// share their entries, a scatter's threads divide the targets instead.
#include <stdlib.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/halves.h"
#include "backend/cpu/ops/rows.h"
#include "backend/cpu/ops/sizes.h"

enum {
  GRAIN = 8 * RUN_GRAIN,
  NARROWEST_BAND = 16,
  WIDEST_BAND = 512,
  FEWEST_BANDS = 8,
  OWNERS = 8,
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
typedef struct Stripe {
  Run x, index, values;  // `x` gives the start of each entry's row
  int64_t target_step;
  double *sums;  // the accumulators of the first entry's row
  int64_t sums_stride, sums_target_stride;
} Stripe;

static bool sums_narrow_floats(const AlongTask *task) {
  tycho_dtype dtype = task->x.starts.dtype;
  return task->mode == ALONG_ADD && dtype_is_float(dtype) && dtype_size(dtype) < 4;
}

PORTABLE double widen(const char *element, tycho_dtype dtype) {
  if (dtype == TYCHO_BFLOAT16) return bfloat16_widen(*(const uint16_t *)element);
  if (dtype == TYCHO_FLOAT16) return float16_widen(*(const uint16_t *)element);
  return element_load(element, dtype).as.f;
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
    case ADD_TO_SUM: *sum += widen(value, dtype); break;
    case APPLY_SUM:
      if (*sum != 0) element_store(element, dtype, scalar_float(widen(element, dtype) + *sum));
      *sum = 0;
      break;
  }
}

PORTABLE void walk(int64_t size, Action action, tycho_dtype dtype, const Job *job, const Stripe *given) {
  Stripe stripe = *given;
  int64_t limit = job->task.x.length;
  // Where one entry picks a contiguous stretch of `x`, the loop can be vectorised.
  uint64_t first = along_entry(stripe.index.data, stripe.index.dtype);
  if (action < CLEAR_SUM && stripe.index.stride == 0 && stripe.x.stride == size &&
      stripe.values.stride == size && first < (uint64_t)limit) {
    char *elements = stripe.x.data + (int64_t)first * stripe.target_step;
    for (int64_t i = 0; i < stripe.index.length; i++)
      act(size, action, dtype, elements + i * size, stripe.values.data + i * size, NULL);
    return;
  }
  for (int64_t i = 0; i < stripe.index.length; i++) {
    uint64_t entry = along_entry(stripe.index.data + i * stripe.index.stride, stripe.index.dtype);
    int64_t target = (int64_t)entry;
    char *value = stripe.values.data + i * stripe.values.stride;
    if (__builtin_expect(entry >= (uint64_t)limit, false)) {
      fault_report(job->fault, FAULT_OF_INDEX, stripe.index.dtype, entry, limit);
      if (action == TAKE) memset(value, 0, (size_t)size);
      continue;
    }
    double *sum = action >= CLEAR_SUM
                      ? stripe.sums + i * stripe.sums_stride + target * stripe.sums_target_stride
                      : NULL;
    act(size, action, dtype, stripe.x.data + i * stripe.x.stride + target * stripe.target_step, value, sum);
  }
}

PORTABLE void walk_sums(Action action, const Job *job, const Stripe *stripe) {
  if (stripe->x.dtype == TYCHO_BFLOAT16) {
    walk(2, action, TYCHO_BFLOAT16, job, stripe);
  } else if (stripe->x.dtype == TYCHO_FLOAT16) {
    walk(2, action, TYCHO_FLOAT16, job, stripe);
  } else {
    walk(1, action, stripe->x.dtype, job, stripe);
  }
}

static void run_stripe(Action action, const Job *job, const Stripe *stripe) {
  tycho_dtype dtype = stripe->x.dtype;
  int64_t size = dtype_size(dtype);
  switch (action) {
    case TAKE: WITH_SIZE(size, walk, TAKE, dtype, job, stripe); break;
    case PUT: WITH_SIZE(size, walk, PUT, dtype, job, stripe); break;
    case ADD_INTEGER: WITH_SIZE(size, walk, ADD_INTEGER, dtype, job, stripe); break;
    case ADD_BOOL: walk(1, ADD_BOOL, dtype, job, stripe); break;
    case ADD_FLOAT: WITH_SIZE(size, walk, ADD_FLOAT, dtype, job, stripe); break;
    case CLEAR_SUM: walk(1, CLEAR_SUM, dtype, job, stripe); break;
    case ADD_TO_SUM: walk_sums(ADD_TO_SUM, job, stripe); break;
    case APPLY_SUM: walk_sums(APPLY_SUM, job, stripe); break;
  }
}

// How the work is cut into units: bands of rows, and for a gather also spans of their entries.
typedef struct Plan {
  int64_t neighbours;    // the rows along the last axis of the starts
  int64_t width, bands;  // the rows of a band, and the bands among those neighbours
  int64_t span, spans;
  int64_t units;
  bool by_targets;  // a span is a share of the targets, and has all the entries
} Plan;

// A scatter has no other units than its bands, so it keeps enough of them for the threads.
static int64_t band_width(const AlongTask *task, int64_t neighbours) {
  if (sums_narrow_floats(task)) return NARROWEST_BAND;
  int64_t width =
      task->mode == ALONG_TAKE ? WIDEST_BAND : neighbours / FEWEST_BANDS / NARROWEST_BAND * NARROWEST_BAND;
  return width < NARROWEST_BAND ? NARROWEST_BAND : width > WIDEST_BAND ? WIDEST_BAND : width;
}

// Whether each entry picks a long contiguous stretch of `x`, and there are enough of them for threads.
static bool scatters_stretches(const AlongTask *task) {
  int last = task->x.starts.shape.rank - 1;
  int64_t neighbours = task->x.starts.shape.dims[last];
  return task->mode != ALONG_TAKE && !sums_narrow_floats(task) && task->index.starts.strides[last] == 0 &&
         task->x.starts.strides[last] == 1 && neighbours >= 4 * (int64_t)NARROWEST_BAND &&
         task->x.length >= 4 * (int64_t)OWNERS && task->index.length * neighbours >= GRAIN;
}

static Plan plan_of(const AlongTask *task) {
  const Rows *written = task->mode == ALONG_TAKE ? &task->values : &task->x;
  int last = written->starts.shape.rank - 1;
  int64_t count = task->index.length, neighbours = written->starts.shape.dims[last];
  int64_t groups = layout_count(&written->starts) / neighbours;
  if (scatters_stretches(task))
    return (Plan){neighbours, neighbours, 1, count, OWNERS, groups * OWNERS, true};
  bool across = llabs(written->starts.strides[last]) < llabs(written->stride) || count < NARROWEST_BAND;
  int64_t width = across && (neighbours >= 4 || count < neighbours) ? band_width(task, neighbours) : 1;
  if (width > neighbours || (width > 1 && count * neighbours < GRAIN && !sums_narrow_floats(task)))
    width = neighbours;
  int64_t span = task->mode == ALONG_TAKE && count > GRAIN / width ? GRAIN / width : count;
  int64_t bands = (neighbours + width - 1) / width, spans = (count + span - 1) / span;
  return (Plan){neighbours, width, bands, span, spans, groups * bands * spans, false};
}

typedef struct Band {
  int64_t row, width;  // the number of its first row, and its rows
} Band;

static Band band_of(const Plan *plan, int64_t unit) {
  int64_t band = unit / plan->spans, column = band % plan->bands * plan->width,
          left = plan->neighbours - column;
  return (Band){band / plan->bands * plan->neighbours + column, left < plan->width ? left : plan->width};
}

// Entry `first` of the row with that number, and what follows it along the row or across rows.
static Run entries_of(const Rows *rows, int64_t number, int64_t first, bool across, int64_t count) {
  Run run = row_part(row_at(rows, number), first, count);
  if (across) run.stride = rows->starts.strides[rows->starts.shape.rank - 1] * dtype_size(run.dtype);
  run.length = count;
  return run;
}

// Neighbouring targets go to one owner, so that owners seldom share a cache line.
static int64_t owner_of(const Stripe *stripe) {
  return (int64_t)(along_entry(stripe->index.data, stripe->index.dtype) / 4 % OWNERS);
}

static void run_unit(Action action, const Job *job, const Plan *plan, int64_t unit, double *sums) {
  const AlongTask *task = &job->task;
  Band band = band_of(plan, unit);
  int64_t row = band.row, first = plan->by_targets ? 0 : unit % plan->spans * plan->span;
  int64_t span = task->index.length - first < plan->span ? task->index.length - first : plan->span;
  bool across = plan->width > 1;
  int64_t size = dtype_size(task->x.starts.dtype), count = across ? band.width : span;
  uint64_t constant = task->constant;
  Stripe stripe = {entries_of(&task->x, row, 0, across, count),
                   entries_of(&task->index, row, first, across, count),
                   task->values.starts.data ? entries_of(&task->values, row, first, across, count)
                                            : (Run){.data = (char *)&constant},
                   .target_step = task->x.stride * size,
                   .sums_stride = across,
                   .sums_target_stride = plan->width};
  stripe.sums = sums;
  if (!across) stripe.x.stride = 0;
  for (int64_t left = across ? span : 1;;) {
    if (!plan->by_targets || owner_of(&stripe) == unit % OWNERS) run_stripe(action, job, &stripe);
    if (--left == 0) return;
    stripe.index.data += task->index.stride * dtype_size(stripe.index.dtype);
    stripe.values.data += task->values.stride * size;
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

// If most elements get a value, converting whole rows is quicker than visiting the entries three times.
static void sum_unit(const Job *job, const Plan *plan, int64_t unit, double *sums) {
  const Rows *x = &job->task.x;
  if (x->length > 4 * job->task.index.length) {
    for (Action action = CLEAR_SUM; action <= APPLY_SUM; action++) run_unit(action, job, plan, unit, sums);
    return;
  }
  Band band = band_of(plan, unit);
  Plane narrow = {entries_of(x, band.row, 0, true, band.width), x->stride * dtype_size(x->starts.dtype),
                  x->length};
  Plane wide = {run_of(sums, TYCHO_FLOAT64, band.width), plan->width * (int64_t)sizeof *sums, x->length};
  if (band.width == 1) {
    narrow = plane_transposed(narrow);
    wide = plane_transposed(wide);
  }
  plane_convert(wide, narrow);
  run_unit(ADD_TO_SUM, job, plan, unit, sums);
  plane_convert(narrow, wide);
}

static void run_workers(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  Plan plan = plan_of(&job->task);
  double *sums = job->accumulators + begin * plan.width * job->task.x.length;
  int64_t workers = worker_count(&plan);
  for (int64_t unit = plan.units * begin / workers; unit < plan.units * end / workers; unit++)
    sum_unit(job, &plan, unit, sums);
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
