// Waits on several threads: each has its own interrupt check, and hears only of its own bad indices.
#include <semaphore.h>
#include <string.h>
#include <time.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 200 };

static tycho_stream *shared;
static sem_t gate;

static void wait_at_gate(void *unused) {
  while (sem_wait(&gate) != 0) continue;
}

static bool on_third_call(void *calls) {
  return ++*(int *)calls >= 3;
}

static bool never(void *unused) {
  CHECK(false);
  return true;
}

static void *wait_until_interrupted(void *id) {
  int calls = 0;
  CHECK(!tycho_interrupt_check_exchange(&(tycho_interrupt_check){on_third_call, &calls}).requested);
  tycho_status status =
      *(int *)id % 2 ? tycho_stream_synchronize(shared) : tycho_device_synchronize(default_device());
  CHECK(status == TYCHO_ERROR_INTERRUPTED && calls == 3);
  CHECK(tycho_interrupt_check_exchange(NULL).context == &calls);
  return NULL;
}

static void an_interrupted_wait_leaves_the_work_queued(void) {
  tycho_array *x = new_matrix(shared, 1, 4, 1);
  OK(tycho_stream_enqueue(shared, wait_at_gate, NULL));
  OK(tycho_array_fill(shared, x, number(2)));
  run_threads(wait_until_interrupted, THREADS);
  CHECK(sem_post(&gate) == 0);
  CHECK(all_equal(shared, x, 2));
  tycho_array_release(x);
}

static void pause_briefly(void *unused) {
  (void)nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
}

static void a_drain_is_not_interrupted(void) {
  tycho_interrupt_check_exchange(&(tycho_interrupt_check){never, NULL});
  OK(tycho_stream_enqueue(shared, pause_briefly, NULL));
  tycho_device_drain(default_device());
  CHECK(tycho_interrupt_check_exchange(NULL).requested == never);
}

// Odd threads use bad indices. The table grows, so the pool frees segments while others allocate.
static void *take_rows(void *argument) {
  int id = *(int *)argument;
  for (int round = 0; round < ROUNDS; round++) {
    tycho_array *table = NULL, *index = NULL, *row = NULL, *taken = NULL;
    OK(tycho_array_create(shared, &table, &(tycho_shape){2, {(int64_t)(round + 1) << 14, 4}}, TYCHO_FLOAT32,
                          NULL));
    OK(tycho_array_slice(&row, table, 0, 0, 1, 1));
    OK(tycho_array_fill(shared, row, number(id)));
    OK(tycho_array_create(shared, &index, &(tycho_shape){1, {1}}, TYCHO_INT32, NULL));
    OK(tycho_array_fill(shared, index, number(id % 2 ? -id : 0)));
    OK(tycho_array_take(shared, &taken, row, &(tycho_indices){TYCHO_INDICES_ARRAY, {.array = index}}, 0));
    if (id % 2) {
      REFUSED(tycho_array_synchronize(taken));
      CHECK(strstr(tycho_error_message(), id == 1 ? "index -1 " : "index -3 "));
    } else {
      CHECK(all_equal(shared, taken, (float)id));
    }
    tycho_array *arrays[] = {table, index, row, taken};
    for (int i = 0; i < 4; i++) tycho_array_release(arrays[i]);
  }
  return NULL;
}

int main(void) {
  CHECK(sem_init(&gate, 0, 0) == 0);
  shared = new_stream();
  an_interrupted_wait_leaves_the_work_queued();
  a_drain_is_not_interrupted();
  run_threads(take_rows, THREADS);
  tycho_stream_release(shared);
  check_nothing_leaked();
  return 0;
}
