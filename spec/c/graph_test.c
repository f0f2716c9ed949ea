// Captures and graphs through the C API: what Lua cannot do, other threads, and NULL arguments.
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "check.h"

enum { THREADS = 3, LAUNCHES = 50 };

static void add(tycho_stream *stream, tycho_array *x, double value) {
  tycho_operand operands[] = {{.array = x}, {.scalar = number(value)}};
  OK(tycho_array_elementwise(stream, &x, TYCHO_ELEMENTWISE_ADD, operands, 2));
}

static tycho_graph *end_capture(void) {
  tycho_graph *graph = NULL;
  OK(tycho_capture_end(&graph));
  return graph;
}

static tycho_graph *capture_add(tycho_array *x, double value) {
  OK(tycho_capture_begin());
  add(NULL, x, value);
  return end_capture();
}

static void records_nests_and_discards(tycho_stream *stream, tycho_array *x) {
  OK(tycho_capture_begin());
  add(stream, x, 1);
  OK(tycho_capture_begin());
  add(stream, x, 1000);
  OK(tycho_capture_end(NULL));
  tycho_graph *inner = capture_add(x, 10);
  OK(tycho_graph_launch(NULL, inner));
  tycho_graph_release(inner);
  tycho_graph *graph = end_capture();
  CHECK(tycho_graph_device(graph) == default_device() && all_equal(stream, x, 0));
  tycho_graph_release(tycho_graph_retain(graph));
  OK(tycho_graph_launch(stream, graph));
  OK(tycho_graph_launch(NULL, graph));
  tycho_graph_release(graph);
  CHECK(all_equal(stream, x, 22));
}

static void refuses_waits_and_misuse(tycho_stream *stream, tycho_array *x) {
  tycho_graph *graph = NULL;
  REFUSED(tycho_capture_end(&graph));
  REFUSED(tycho_graph_launch(stream, NULL));
  OK(tycho_capture_refuse("a wait"));
  OK(tycho_capture_begin());
  CHECK(tycho_capture_refuse(NULL) == TYCHO_ERROR_UNSUPPORTED);
  CHECK(tycho_capture_refuse("my wait") == TYCHO_ERROR_UNSUPPORTED);
  CHECK(strcmp(tycho_error_message(), "my wait cannot be captured") == 0);
  CHECK(tycho_stream_synchronize(stream) == TYCHO_ERROR_UNSUPPORTED);
  CHECK(tycho_array_synchronize(x) == TYCHO_ERROR_UNSUPPORTED);
  graph = end_capture();
  CHECK(!tycho_graph_device(graph));
  OK(tycho_graph_launch(NULL, graph));
  tycho_graph_release(graph);
  tycho_graph_release(NULL);
}

static void count_call(void *calls) {
  atomic_fetch_add((atomic_int *)calls, 1);
}

static void repeats_a_host_function(tycho_stream *stream, tycho_array *x) {
  atomic_int calls = 0;
  OK(tycho_capture_begin());
  add(stream, x, 1);
  OK(tycho_stream_enqueue(stream, count_call, &calls));
  tycho_graph *graph = end_capture();
  for (int i = 0; i < 3; i++) OK(tycho_graph_launch(stream, graph));
  tycho_graph_release(graph);
  OK(tycho_stream_synchronize(stream));
  CHECK(calls == 3 && all_equal(stream, x, 3));
}

typedef struct Shared {
  tycho_array *x;
  tycho_graph *graph;
} Shared;

static void *launch_repeatedly(void *argument) {
  const Shared *shared = argument;
  REFUSED(tycho_capture_end(NULL));
  tycho_stream *stream = new_stream();
  tycho_graph *own = capture_add(shared->x, 2);
  for (int i = 0; i < LAUNCHES; i++) {
    OK(tycho_graph_launch(stream, shared->graph));
    OK(tycho_graph_launch(NULL, own));
  }
  OK(tycho_stream_synchronize(stream));
  tycho_graph_release(own);
  tycho_stream_release(stream);
  return NULL;
}

static void leaves_other_threads_alone(tycho_stream *stream, tycho_array *x) {
  Shared shared = {x, capture_add(x, 1)};
  pthread_t threads[THREADS];
  OK(tycho_capture_begin());
  add(NULL, x, 1000);
  for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, launch_repeatedly, &shared) == 0);
  for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
  tycho_graph *graph = end_capture();
  CHECK(all_equal(stream, x, 3 * THREADS * LAUNCHES));
  OK(tycho_graph_launch(stream, graph));
  CHECK(all_equal(stream, x, 3 * THREADS * LAUNCHES + 1000));
  tycho_graph_release(graph);
  tycho_graph_release(shared.graph);
}

static tycho_array *doubled_plus(tycho_array *x, tycho_array *constant) {
  tycho_array *twice = NULL, *sum = NULL;
  OK(tycho_array_elementwise(NULL, &twice, TYCHO_ELEMENTWISE_ADD,
                             (tycho_operand[]){{.array = x}, {.array = x}}, 2));
  OK(tycho_array_elementwise(NULL, &sum, TYCHO_ELEMENTWISE_ADD,
                             (tycho_operand[]){{.array = twice}, {.array = constant}}, 2));
  tycho_array_release(twice);
  return sum;
}

typedef struct Runner {
  tycho_program *program;
  float value;
} Runner;

static void *run_program(void *context) {
  const Runner *runner = context;
  tycho_stream *stream = new_stream();
  tycho_array *input = new_matrix(stream, 2, 3, runner->value);
  for (int i = 0; i < LAUNCHES; i++) {
    tycho_array *result = NULL;
    OK(tycho_program_run(stream, &result, 1, runner->program, (const tycho_array *[]){input}, 1));
    CHECK(all_equal(stream, result, 2 * runner->value + 1));
    tycho_array_release(result);
  }
  tycho_array_release(input);
  tycho_stream_release(stream);
  return NULL;
}

static void runs_a_program_on_any_thread(tycho_stream *stream, tycho_array *x) {
  tycho_array *placeholder = NULL, *other = new_matrix(stream, 3, 2, 0), *unused = NULL;
  tycho_program *program = NULL;
  OK(tycho_program_begin(&placeholder, (const tycho_array *[]){x}, 1));
  tycho_array *sum = doubled_plus(placeholder, x);
  CHECK(tycho_array_placeholder(placeholder) == TYCHO_PLACEHOLDER_INPUT);
  CHECK(tycho_array_placeholder(sum) == TYCHO_PLACEHOLDER_MADE && !tycho_array_placeholder(x));
  REFUSED(tycho_capture_end(NULL));
  OK(tycho_program_end(&program, (const tycho_array *[]){sum}, 1));
  CHECK(tycho_array_placeholder(sum) == TYCHO_PLACEHOLDER_OTHER);
  CHECK(strcmp(tycho_program_get_info(program).listing, "1: add, add\n") == 0);
  CHECK(tycho_program_uses(program, x) && !tycho_program_uses(program, other));
  REFUSED(tycho_program_run(stream, &unused, 1, program, (const tycho_array *[]){other}, 1));
  REFUSED(tycho_program_run(stream, &unused, 1, program, (const tycho_array *[]){placeholder}, 1));
  REFUSED(tycho_program_run(stream, &unused, 1, program, (const tycho_array *[]){NULL}, 1));
  REFUSED(tycho_program_run(stream, &unused, 0, program, (const tycho_array *[]){x}, 1));
  add(stream, x, 1);
  pthread_t threads[THREADS];
  Runner runners[THREADS];
  for (int i = 0; i < THREADS; i++) {
    runners[i] = (Runner){program, (float)i};
    CHECK(pthread_create(&threads[i], NULL, run_program, &runners[i]) == 0);
  }
  for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
  tycho_program_release(program);
  tycho_array_release(sum);
  tycho_array_release(placeholder);
  tycho_array_release(other);
}

static void refuses_a_result_that_it_has_not_made(tycho_stream *stream, tycho_array *x) {
  tycho_program *program = NULL;
  REFUSED(tycho_program_end(&program, NULL, 0));
  REFUSED(tycho_program_begin(NULL, (const tycho_array *[]){x}, 1));
  OK(tycho_program_begin(NULL, NULL, 0));
  REFUSED(tycho_program_end(&program, (const tycho_array *[]){x}, 1));
  OK(tycho_capture_refuse("a wait"));
}

static void run(void (*test)(tycho_stream *stream, tycho_array *x)) {
  tycho_stream *stream = new_stream();
  tycho_array *x = new_matrix(stream, 2, 3, 0);
  test(stream, x);
  tycho_array_release(x);
  tycho_stream_release(stream);
  check_nothing_leaked();
}

int main(void) {
  run(records_nests_and_discards);
  run(refuses_waits_and_misuse);
  run(repeats_a_host_function);
  run(leaves_other_threads_alone);
  run(runs_a_program_on_any_thread);
  run(refuses_a_result_that_it_has_not_made);
  return 0;
}
