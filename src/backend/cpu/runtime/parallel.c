// A parallel-for on a thread pool, which serves one caller at a time. With the caller they are as many as
// OpenBLAS has, so that one setting governs both.
//
// Each thread starts on the same share of every job, so it finds in its own cache what it wrote in the last
// one. Then it steals from the other shares. Pieces are claimed one by one, and the caller waits only for
// those that were claimed. So a helper that is asleep, has no core or never started delays nobody.
#include "backend/cpu/runtime/parallel.h"

#include <cblas.h>
#include <pthread.h>
#include <stdatomic.h>

#include "backend/cpu/runtime/spin.h"
#include "base/thread.h"

enum {
  MAX_THREADS = 256,
  PIECES_PER_SHARE = 4,  // so that a late or slow thread leaves some to the others
  CACHE_LINE = 128,      // or the pair of lines that a processor fetches together
  ALIGNMENT = 64,  // long pieces start at multiples of this, so that vectors do not straddle cache lines
  LONG_PIECE = 32 * ALIGNMENT,
};

// Something to wait for, and those who sleep until it holds.
typedef struct Condition {
  bool (*holds)(const void *context);
  atomic_int sleepers;
  pthread_cond_t changed;
} Condition;

// Counts pieces. A thread that polls it disturbs no other.
typedef struct Counter {
  _Alignas(CACHE_LINE) _Atomic int64_t value;
} Counter;

// Belongs to the holder of `busy`. A helper may read it while it has an unreported piece.
static struct {
  _Alignas(CACHE_LINE) void (*run)(const void *, int64_t, int64_t);
  const void *context;
  int64_t count, pieces, pieces_per_share;
} job;

static atomic_flag busy = ATOMIC_FLAG_INIT;
static int threads;                     // 0 until the helpers are started, and then constant
static Counter unclaimed[MAX_THREADS];  // of each share, the caller's first. They may fall below 0
static Counter unfinished;
static pthread_mutex_t sleep_mutex = PTHREAD_MUTEX_INITIALIZER;

static bool has_pieces(const void *counter) {
  return ((const Counter *)counter)->value > 0;
}

static bool has_none(const void *counter) {
  return !has_pieces(counter);
}

static Condition offered = {.holds = has_pieces, .changed = PTHREAD_COND_INITIALIZER};
static Condition finished = {.holds = has_none, .changed = PTHREAD_COND_INITIALIZER};

// A sleeper that wakes too late for one job spins again, since the next is probably near.
static void await(Condition *condition, const Counter *counter) {
  while (!spin_until(condition->holds, counter)) {
    pthread_mutex_lock(&sleep_mutex);
    condition->sleepers++;
    // NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c,cert-con54-cpp): the loop checks
    if (!condition->holds(counter)) pthread_cond_wait(&condition->changed, &sleep_mutex);
    condition->sleepers--;
    pthread_mutex_unlock(&sleep_mutex);
  }
}

static void announce(Condition *condition) {
  // Unlike a load, this makes earlier stores visible to a sleeper that counts itself later.
  if (!atomic_fetch_add(&condition->sleepers, 0)) return;
  // Whoever has counted itself is waiting by the time the mutex is free.
  pthread_mutex_lock(&sleep_mutex);
  pthread_mutex_unlock(&sleep_mutex);
  pthread_cond_broadcast(&condition->changed);
}

static int64_t piece_start(int64_t piece) {
  int64_t length = job.count / job.pieces, longer = job.count % job.pieces;
  int64_t start = piece * length + (piece < longer ? piece : longer);
  return length < LONG_PIECE || piece == job.pieces ? start : start - start % ALIGNMENT;
}

// Returns how many pieces this thread ran.
static int64_t run_share(int64_t share) {
  int64_t done = 0;
  for (; has_pieces(&unclaimed[share]); done++) {
    int64_t left = unclaimed[share].value--;
    if (left <= 0) break;
    int64_t piece = (share + 1) * job.pieces_per_share - left;
    job.run(job.context, piece_start(piece), piece_start(piece + 1));
  }
  return done;
}

static void run_shares(int64_t own) {
  int64_t done = 0;
  for (int64_t share = own; share < threads; share++) done += run_share(share);
  for (int64_t share = 0; share < own; share++) done += run_share(share);
  if (done && atomic_fetch_sub(&unfinished.value, done) == done) announce(&finished);
}

static void *help(void *argument) {
  const Counter *own = argument;
  for (;;) {
    await(&offered, own);
    run_shares(own - unclaimed);
  }
  return NULL;
}

int cpu_threads(void) {
  int wanted = openblas_get_num_threads();
  return wanted < MAX_THREADS ? wanted : MAX_THREADS;
}

static void start_helpers(void) {
  threads = cpu_threads();
  for (int share = 1; share < threads; share++) {
    if (thread_start(NULL, help, &unclaimed[share]) != 0) return;
  }
}

void cpu_parallel(int64_t count, int64_t grain, void (*run)(const void *context, int64_t begin, int64_t end),
                  const void *context) {
  int64_t most = grain > 1 ? count / grain : count;
  if (most < 2 || atomic_flag_test_and_set(&busy)) {
    if (count > 0) run(context, 0, count);
    return;
  }
  if (!threads) start_helpers();
  int64_t shares = most < threads ? most : threads, limit = threads > 1 ? PIECES_PER_SHARE : 1;
  job.run = run;
  job.context = context;
  job.count = count;
  job.pieces_per_share = most / shares < limit ? most / shares : limit;
  job.pieces = shares * job.pieces_per_share;
  atomic_store_explicit(&unfinished.value, job.pieces, memory_order_relaxed);
  for (int64_t share = 0; share < shares; share++)
    atomic_store_explicit(&unclaimed[share].value, job.pieces_per_share, memory_order_release);
  announce(&offered);
  run_shares(0);
  await(&finished, &unfinished);
  atomic_flag_clear(&busy);
}
