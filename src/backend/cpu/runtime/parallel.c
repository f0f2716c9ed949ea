// A parallel-for on a thread pool, which serves one caller at a time. With the caller they are as many as
// OpenBLAS has, so that one setting governs both.
//
// Threads claim pieces one by one, and the caller waits only for pieces that were claimed. So a helper that
// is asleep, has no core or never started delays nobody.
#include "backend/cpu/runtime/parallel.h"

#include <cblas.h>
#include <pthread.h>
#include <stdatomic.h>

#include "backend/cpu/runtime/spin.h"
#include "base/thread.h"

// More pieces than threads, so that a late or slow one leaves its share to the others.
enum { PIECES_PER_THREAD = 4, CACHE_LINE = 64 };

// Something to wait for, and those who sleep until it holds.
typedef struct Condition {
  bool (*holds)(void);
  atomic_int sleepers;
  pthread_cond_t changed;
} Condition;

// Belongs to the holder of `busy`. A helper may read it while it has an unreported piece.
static struct {
  void (*run)(const void *, int64_t, int64_t);
  const void *context;
  int64_t count, pieces;
} job;

static atomic_flag busy = ATOMIC_FLAG_INIT;
static int threads;                                     // under `busy`; 0 until the helpers have been started
static _Alignas(CACHE_LINE) _Atomic int64_t unclaimed;  // may fall below 0
static _Alignas(CACHE_LINE) _Atomic int64_t unfinished;
static pthread_mutex_t sleep_mutex = PTHREAD_MUTEX_INITIALIZER;

static bool has_pieces(void) {
  return unclaimed > 0;
}

static bool is_finished(void) {
  return unfinished == 0;
}

static Condition offered = {.holds = has_pieces, .changed = PTHREAD_COND_INITIALIZER};
static Condition finished = {.holds = is_finished, .changed = PTHREAD_COND_INITIALIZER};

// A sleeper that wakes too late for one job spins again, since the next is probably near.
static void await(Condition *condition) {
  while (!spin_until(condition->holds)) {
    pthread_mutex_lock(&sleep_mutex);
    condition->sleepers++;
    // NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c,cert-con54-cpp): the outer loop
    // checks
    if (!condition->holds()) pthread_cond_wait(&condition->changed, &sleep_mutex);
    condition->sleepers--;
    pthread_mutex_unlock(&sleep_mutex);
  }
}

static void announce(Condition *condition) {
  if (!condition->sleepers) return;
  // Whoever has counted itself is waiting by the time the mutex is free.
  pthread_mutex_lock(&sleep_mutex);
  pthread_mutex_unlock(&sleep_mutex);
  pthread_cond_broadcast(&condition->changed);
}

static int64_t piece_start(int64_t piece) {
  int64_t longer = job.count % job.pieces;
  return piece * (job.count / job.pieces) + (piece < longer ? piece : longer);
}

static void run_pieces(void) {
  int64_t done = 0;
  for (int64_t left = unclaimed--; left > 0; left = unclaimed--, done++) {
    job.run(job.context, piece_start(job.pieces - left), piece_start(job.pieces - left + 1));
  }
  if (done && atomic_fetch_sub(&unfinished, done) == done) announce(&finished);
}

static void *help(void *unused) {
  for (;;) {
    await(&offered);
    run_pieces();
  }
  return NULL;
}

static void start_helpers(void) {
  int wanted = openblas_get_num_threads();
  for (threads = 1; threads < wanted && thread_start(NULL, help, NULL) == 0;) threads++;
}

void cpu_parallel(int64_t count, int64_t grain, void (*run)(const void *context, int64_t begin, int64_t end),
                  const void *context) {
  int64_t pieces = grain > 1 ? count / grain : count;
  if (pieces < 2 || atomic_flag_test_and_set(&busy)) {
    if (count > 0) run(context, 0, count);
    return;
  }
  if (!threads) start_helpers();
  int64_t most = threads > 1 ? (int64_t)threads * PIECES_PER_THREAD : 1;
  job.run = run;
  job.context = context;
  job.count = count;
  job.pieces = pieces < most ? pieces : most;
  unfinished = job.pieces;
  unclaimed = job.pieces;
  announce(&offered);
  run_pieces();
  await(&finished);
  atomic_flag_clear(&busy);
}
