// Several threads share streams, an event, arrays and one plan, while the pool is trimmed under them.
#include <string.h>

#include "check.h"

enum { THREADS = 4, STREAMS = 3, ROUNDS = 150, N = 8 };

static tycho_stream *streams[STREAMS];
static tycho_event *event;
static tycho_gemm_plan *plan;
static tycho_array *ones;
static tycho_array *rows;   // one for each thread
static tycho_array *total;  // every round adds N to each element, by a single piece of work

static void multiply(tycho_array *row, int value) {
  tycho_stream *first = streams[value % STREAMS], *second = streams[(value + 1) % STREAMS],
               *own = new_stream();
  tycho_array *x = new_matrix(first, N, N, value), *product = NULL, *top = NULL;
  OK(value % 2 ? tycho_gemm_plan_run(second, &product, plan, x, ones, NULL)
               : tycho_array_matmul(second, &product, x, ones, NULL, NULL));
  tycho_array_release(x);
  OK(tycho_array_select(&top, product, 0, 0));
  OK(tycho_array_copy(own, row, top));
  tycho_array_release(product);
  tycho_array_release(top);
  tycho_stream_release(own);
  CHECK(all_equal(NULL, row, (float)(N * value)));
}

static void disturb(int value) {
  tycho_stream *stream = streams[value % STREAMS], *borrowed = NULL;
  bool done = false;
  switch (value % 7) {
    case 0: OK(tycho_event_record(stream, event)); break;
    case 1: OK(tycho_stream_wait_event(stream, event)); break;
    case 2: OK(tycho_event_synchronize(event)); break;
    case 3: OK(tycho_stream_query(stream, &done)); break;
    case 4: OK(tycho_stream_wait_stream(stream, streams[0])); break;
    case 5: OK(tycho_memory_trim(default_device(), value % 2 ? TYCHO_SPACE_HOST : TYCHO_SPACE_DEVICE)); break;
    default:
      OK(tycho_stream_borrow(&borrowed, default_device(), tycho_stream_native(stream)));
      OK(tycho_stream_synchronize(borrowed));
      tycho_stream_release(borrowed);
  }
}

static void *work(void *argument) {
  int id = *(int *)argument;
  tycho_array *row = NULL, *sum = total;
  OK(tycho_array_select(&row, rows, 0, id));
  char name[16];
  (void)snprintf(name, sizeof name, "thread%d", id);
  for (int round = 0; round < ROUNDS; round++) {
    multiply(row, id * ROUNDS + round);
    tycho_gemm_terms accumulate = {.alpha = 1, .beta = 1, .c = total};
    OK(tycho_gemm_plan_run(streams[round % STREAMS], &sum, plan, ones, ones, &accumulate));
    disturb(id + round);
    tycho_device *none = NULL;
    REFUSED(tycho_device_find(&none, name));
    CHECK(strstr(tycho_error_message(), name) != NULL);
  }
  tycho_array_release(row);
  return NULL;
}

int main(void) {
  for (int i = 0; i < STREAMS; i++) streams[i] = new_stream();
  OK(tycho_event_create(&event, default_device()));
  OK(tycho_gemm_plan_create(&plan, default_device(), &(tycho_gemm_config){.m = N, .n = N, .k = N}));
  ones = new_matrix(streams[0], N, N, 1);
  rows = new_matrix(streams[0], THREADS, N, 0);
  total = new_matrix(streams[0], N, N, 0);

  run_threads(work, THREADS);
  CHECK(all_equal(NULL, total, THREADS * ROUNDS * N));

  tycho_array_release(ones);
  tycho_array_release(rows);
  tycho_array_release(total);
  tycho_gemm_plan_release(plan);
  tycho_event_release(event);
  for (int i = 0; i < STREAMS; i++) tycho_stream_release(streams[i]);
  check_nothing_leaked();
  return 0;
}
