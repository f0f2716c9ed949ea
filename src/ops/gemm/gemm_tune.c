// Timing a plan's candidates.
//
// Clocks and temperature drift, so each round takes one sample of every candidate, and a candidate's time is
// the median of its samples. The plan is neither locked nor changed until the end.
#include <time.h>

#include "base/clock.h"
#include "base/thread.h"
#include "core/synchronize.h"
#include "ops/gemm/gemm.h"
#include "tycho/graph.h"
#include "tycho/ops.h"
#include "tycho/tuning.h"

enum { MAX_ROUNDS = 7, MAX_REPEATS = 24 };
static const double BUDGET_MS = 2000;   // no round starts after it
static const double SAMPLE_MS = 0.25;   // short products repeat to fill it, since events are coarse
static const double CLEAR_GAIN = 0.03;  // less could be noise, and would make the choice vary from run to run

// Descriptors, operands and events of its own.
typedef struct Bench {
  tycho_stream *stream;
  const tycho_gemm_plan *plan;
  tycho_array *arrays[USUAL_COUNT];
  Access accesses[USUAL_COUNT];
  size_t array_count;
  tycho_event *start, *stop;
  GemmTask task;
  int repeats;
} Bench;

// The values are random because zeros draw less power, and so run faster than real data.
static tycho_status add_array(Bench *bench, tycho_dtype dtype) {
  size_t i = bench->array_count++;
  const tycho_shape *shape = &bench->plan->usual_operands[i].layout.shape;
  if (dtype == TYCHO_INT8) dtype = TYCHO_FLOAT8_E4M3;  // as bytes, its values serve just as well
  TRY(tycho_array_create(bench->stream, &bench->arrays[i], shape, dtype, NULL));
  bench->accesses[i] = access_to(&bench->arrays[i]->view, i == USUAL_OUT);
  return i == USUAL_OUT ? TYCHO_OK : tycho_array_fill_normal(bench->stream, bench->arrays[i], i);
}

static tycho_status bench_open(Bench *bench) {
  tycho_device *device = bench->plan->device;
  GemmProblem problem = gemm_problem(&bench->plan->config, &bench->plan->usual);
  TRY(add_array(bench, problem.out_dtype));
  TRY(add_array(bench, problem.dtype));
  TRY(add_array(bench, problem.b_dtype));
  if (problem.has_bias) TRY(add_array(bench, problem.out_dtype));
  bench->task = (GemmTask){
      .out = tycho_array_data(bench->arrays[USUAL_OUT]),
      .a = tycho_array_data(bench->arrays[USUAL_A]),
      .b = tycho_array_data(bench->arrays[USUAL_B]),
      .bias = problem.has_bias ? tycho_array_data(bench->arrays[USUAL_BIAS]) : NULL,
      .alpha = 1,
  };
  TRY(tycho_event_create(&bench->start, device));
  TRY(tycho_event_create(&bench->stop, device));
  return device->backend->gemm_create(&bench->task.gemm, device->index, &problem);
}

static void bench_close(const Bench *bench) {
  if (bench->task.gemm) bench->plan->device->backend->gemm_destroy(bench->task.gemm);
  tycho_event_release(bench->start);
  tycho_event_release(bench->stop);
  for (size_t i = 0; i < bench->array_count; i++) tycho_array_release(bench->arrays[i]);
}

// Holds the stream while the host queues a sample. Otherwise a short product would end before the next was
// launched, and every candidate would seem to take the time of a launch.
enum { HEAD_START_NS = 600000 };

static tycho_status launch_repeatedly(const Launch *launch, const void *task) {
  const Bench *bench = task;
  for (int i = 0; i < bench->repeats; i++) {
    TRY(launch->backend->gemm_run(launch->queue, &bench->task, launch->workspace));
  }
  return TYCHO_OK;
}

// The device's time for one product.
static tycho_status sample(double *ms, Bench *bench, int id) {
  bench->task.algorithm = &bench->plan->candidates[id];
  TRY(tycho_stream_enqueue(bench->stream, sleep_for, (void *)HEAD_START_NS));
  TRY(tycho_event_record(bench->stream, bench->start));
  TRY(submit(bench->stream, &(Work){.accesses = bench->accesses,
                                    .access_count = bench->array_count,
                                    .workspace = bench->task.algorithm->workspace,
                                    .launch = launch_repeatedly,
                                    .task = bench,
                                    .name = "autotune"}));
  TRY(tycho_event_record(bench->stream, bench->stop));
  TRY(tycho_event_elapsed_ms(ms, bench->start, bench->stop));
  *ms /= bench->repeats;
  return TYCHO_OK;
}

// Runs each candidate once, which loads its kernel and reserves its workspace, and settles the repeats.
// `count` leaves out the last candidates of a product that is too long to try them all.
static tycho_status warm_up(int *count, Bench *bench, double deadline) {
  double ms = 0;
  bench->repeats = 1;
  *count = 0;
  do {
    TRY(sample(&ms, bench, (*count)++));
  } while (*count < bench->plan->candidate_count && clock_ms() < deadline);
  TRY(sample(&ms, bench, 0));
  while (bench->repeats < MAX_REPEATS && bench->repeats * ms < SAMPLE_MS) bench->repeats++;
  return TYCHO_OK;
}

static void insert_sorted(double *values, int count, double value) {
  for (; count > 0 && values[count - 1] > value; count--) values[count] = values[count - 1];
  values[count] = value;
}

static tycho_status measure(double *times_ms, Bench *bench) {
  TRY(bench_open(bench));
  TRY(stream_finish(bench->stream));  // earlier work must not use up the budget
  double began = clock_ms(), samples[TYCHO_GEMM_MAX_ALGORITHMS][MAX_ROUNDS] = {0};
  int count = 0, rounds = 0;
  TRY(warm_up(&count, bench, began + BUDGET_MS / 2));
  do {
    for (int turn = 0; turn < count; turn++) {
      int id = (turn + rounds) % count;  // nobody is always first
      double ms = 0;
      TRY(sample(&ms, bench, id));
      insert_sorted(samples[id], rounds, ms);
    }
  } while (++rounds < MAX_ROUNDS && clock_ms() < began + BUDGET_MS);
  for (int id = 0; id < count; id++) times_ms[id] = samples[id][(rounds - 1) / 2];
  return TYCHO_OK;
}

static int winner(const double *times_ms, int count) {
  int best = 0;
  for (int id = 1; id < count; id++) {
    if (times_ms[id] > 0 && times_ms[id] < times_ms[best]) best = id;
  }
  return times_ms[best] < (1 - CLEAR_GAIN) * times_ms[0] ? best : 0;
}

tycho_status tycho_gemm_plan_autotune(tycho_stream *stream, tycho_gemm_plan *plan) {
  TRY(tycho_capture_refuse("tuning"));
  REQUIRE(plan);
  TRY(gemm_plan_stream(&stream, plan));
  TRY(gemm_plan_list_candidates(plan));
  double times_ms[TYCHO_GEMM_MAX_ALGORITHMS] = {0};
  Bench bench = {.stream = stream, .plan = plan};
  tycho_status status = plan->candidate_count ? measure(times_ms, &bench) : TYCHO_OK;
  bench_close(&bench);
  if (!status)
    gemm_plan_tune(plan, plan->candidate_count ? winner(times_ms, plan->candidate_count) : -1, times_ms);
  return status;
}
