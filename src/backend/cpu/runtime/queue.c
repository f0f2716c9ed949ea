// Asynchronous queues: a list of jobs, and a thread that runs them in order.
//
// One mutex guards every queue and fence; a job runs without it, unless it is instant or light. A destroyed
// queue's thread finishes the jobs that are left.
#include "backend/cpu/runtime/queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/interrupt.h"
#include "base/thread.h"

enum {
  MAX_JOBS = 8192,     // in one queue, which is a few MB
  STALL_MS = 200,      // see cpu_queue_throttle
  LIGHT_STEPS = 8192,  // a few microseconds of work
};

pthread_mutex_t cpu_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_idle = PTHREAD_COND_INITIALIZER;
static uint64_t unfinished;  // jobs of all queues
static int running_callbacks;
static bool is_abandoned;  // a wait was interrupted, and the program has queued no work since
static bool is_cancelled;  // and then it has begun to exit
static _Thread_local bool is_worker;

static void worker_release(Worker *worker) {
  if (--worker->references) return;
  pthread_cond_destroy(&worker->has_work);
  pthread_cond_destroy(&worker->progress);
  free(worker);
}

static void run_job(Job *job) {
  JobKind kind = job->kind;
  if (is_cancelled && (kind == JOB_KERNEL || kind == JOB_CALLBACK)) {
    static Jobs cancelled;  // kept, so that leak checkers can still reach what a callback would have freed
    jobs_join(&cancelled, &(Jobs){job, job, 1});
    return;
  }
  running_callbacks += kind == JOB_CALLBACK;
  if (kind != JOB_INSTANT) pthread_mutex_unlock(&cpu_mutex);
  job->run(job->arguments);
  free(job);
  if (kind != JOB_INSTANT) pthread_mutex_lock(&cpu_mutex);
  running_callbacks -= kind == JOB_CALLBACK;
}

static void *work(void *argument) {
  Worker *worker = argument;
  is_worker = true;
  pthread_mutex_lock(&cpu_mutex);
  while (worker->waiting.first || !worker->closed) {
    Job *job = worker->waiting.first;
    if (!job) {
      worker->overdraft = 0;
      pthread_cond_wait(&worker->has_work, &cpu_mutex);
      continue;
    }
    worker->waiting.first = job->next;
    worker->waiting.count--;
    run_job(job);
    // Waking the host after every job would take a core from the next one.
    if (++worker->finished == worker->awaited) pthread_cond_broadcast(&worker->progress);
    if (--unfinished == 0) pthread_cond_broadcast(&all_idle);
  }
  worker_release(worker);
  pthread_mutex_unlock(&cpu_mutex);
  return NULL;
}

// OpenBLAS frees its buffers at exit, so no job may still be running by then.
static void finish_all_jobs(void) {
  if (fork_loss()) return;
  pthread_mutex_lock(&cpu_mutex);
  is_cancelled = is_abandoned;
  while (unfinished) pthread_cond_wait(&all_idle, &cpu_mutex);
  pthread_mutex_unlock(&cpu_mutex);
}

// A child still releases what it inherited, and the mutex may be held by a thread that it does not have.
static void reset_mutex(void) {
  pthread_mutex_init(&cpu_mutex, NULL);
}

static tycho_status watch_process(void) {
  static bool watching;  // under cpu_mutex
  if (watching) return fork_check();
  TRY(fork_watch(reset_mutex));
  if (atexit(finish_all_jobs) != 0) return OUT_OF_HOST_MEMORY();
  watching = true;
  return fork_check();
}

tycho_status cpu_queue_create(Queue *queue, int device, int priority) {
  pthread_mutex_lock(&cpu_mutex);
  tycho_status status = watch_process();
  pthread_mutex_unlock(&cpu_mutex);
  TRY(status);
  Worker *worker = malloc(sizeof *worker);
  if (!worker) return OUT_OF_HOST_MEMORY();
  *worker = (Worker){.references = 1,
                     .has_thread = true,
                     .has_work = PTHREAD_COND_INITIALIZER,
                     .progress = PTHREAD_COND_INITIALIZER};
  int error = thread_start(NULL, work, worker);
  if (error) {
    free(worker);
    return FAIL(MEMORY, "cannot start a stream's thread: %s", strerror(error));
  }
  *queue = (Queue){device, worker};
  return TYCHO_OK;
}

tycho_status cpu_queue_destroy(Queue queue) {
  TRY(fork_check());
  Worker *worker = queue.native;
  pthread_mutex_lock(&cpu_mutex);
  worker->closed = true;
  pthread_cond_signal(&worker->has_work);
  pthread_mutex_unlock(&cpu_mutex);
  return TYCHO_OK;
}

void jobs_join(Jobs *jobs, Jobs *more) {
  if (!more->first) return;
  *(jobs->first ? &jobs->last->next : &jobs->first) = more->first;
  jobs->last = more->last;
  jobs->count += more->count;
  *more = (Jobs){0};
}

void jobs_free(Jobs *jobs) {
  for (Job *job = jobs->first, *next = NULL; job; job = next) {
    next = job->next;
    free(job);
  }
  *jobs = (Jobs){0};
}

static tycho_status jobs_add(Jobs *jobs, JobKind kind, void (*run)(const void *), const void *arguments,
                             size_t size) {
  Job *job = malloc(sizeof *job + size);
  if (!job) return FAIL(MEMORY, NO_HOST_MEMORY " for a stream's queue");
  *job = (Job){.run = run, .kind = kind, .size = size};
  memcpy(job->arguments, arguments, size);
  jobs_join(jobs, &(Jobs){job, job, 1});
  return TYCHO_OK;
}

static bool holds_too_much(const Worker *worker) {
  return worker->queued - worker->finished > MAX_JOBS + worker->overdraft;
}

// Needs cpu_mutex.
static void hand_over(Worker *worker, Jobs *jobs) {
  worker->queued += jobs->count;
  if (worker->has_thread) {
    unfinished += jobs->count;
    is_abandoned = false;
    if (holds_too_much(worker)) worker->is_full = true;
    pthread_cond_signal(&worker->has_work);
  }
  jobs_join(&worker->waiting, jobs);
}

// Runs a job on the calling thread and under cpu_mutex, unless it has others to wait for.
static bool run_if_idle(const Worker *worker, void (*run)(const void *), const void *arguments) {
  pthread_mutex_lock(&cpu_mutex);
  bool is_idle = worker->has_thread && worker->finished == worker->queued;
  if (is_idle) {
    is_abandoned = false;
    run(arguments);
  }
  pthread_mutex_unlock(&cpu_mutex);
  return is_idle;
}

tycho_status cpu_enqueue_as(Queue queue, JobKind kind, void (*run)(const void *), const void *arguments,
                            size_t size) {
  TRY(fork_check());
  if (kind == JOB_INSTANT && run_if_idle(queue.native, run, arguments)) return TYCHO_OK;
  Jobs one = {0};
  TRY(jobs_add(&one, kind, run, arguments, size));
  pthread_mutex_lock(&cpu_mutex);
  hand_over(queue.native, &one);
  pthread_mutex_unlock(&cpu_mutex);
  return TYCHO_OK;
}

tycho_status cpu_enqueue(Queue queue, void (*run)(const void *), const void *arguments, size_t size) {
  return cpu_enqueue_as(queue, JOB_KERNEL, run, arguments, size);
}

tycho_status cpu_enqueue_light(Queue queue, int64_t steps, void (*run)(const void *), const void *arguments,
                               size_t size) {
  TRY(fork_check());
  if (steps <= LIGHT_STEPS && run_if_idle(queue.native, run, arguments)) return TYCHO_OK;
  return cpu_enqueue(queue, run, arguments, size);
}

tycho_status cpu_enqueue_copies(Queue queue, const Jobs *jobs) {
  TRY(fork_check());
  Jobs copies = {0};
  tycho_status status = TYCHO_OK;
  for (const Job *job = jobs->first; job && !status; job = job->next) {
    status = jobs_add(&copies, job->kind, job->run, job->arguments, job->size);
  }
  pthread_mutex_lock(&cpu_mutex);
  if (!status) hand_over(queue.native, &copies);
  pthread_mutex_unlock(&cpu_mutex);
  jobs_free(&copies);
  return status;
}

typedef struct HostCall {
  void (*function)(void *);
  void *context;
} HostCall;

static void run_host_call(const void *arguments) {
  const HostCall *call = arguments;
  call->function(call->context);
}

tycho_status cpu_queue_call(Queue queue, void (*function)(void *), void *context) {
  HostCall call = {function, context};
  return cpu_enqueue_as(queue, JOB_CALLBACK, run_host_call, &call, sizeof call);
}

Point point_retain(Point point) {
  if (point.worker) point.worker->references++;
  return point;
}

Point point_at_end(Worker *worker) {
  return point_retain((Point){worker, worker->queued});
}

void point_release(Point point) {
  if (point.worker) worker_release(point.worker);
}

bool point_is_reached(Point point) {
  return !point.worker || point.worker->finished >= point.jobs;
}

// Sleeps until the point is reached, but may wake earlier, and with `briefly` does so after a short time.
static tycho_status sleep_towards(Point point, bool briefly) {
  enum { NANOSECONDS = 1000000000 };
  Worker *worker = point.worker;
  if (worker->awaited <= worker->finished || point.jobs < worker->awaited) worker->awaited = point.jobs;
  if (!briefly) {
    pthread_cond_wait(&worker->progress,
                      &cpu_mutex);  // NOLINT(bugprone-spuriously-wake-up-functions,cert-con*)
    return TYCHO_OK;
  }
  struct timespec deadline;
  clock_gettime(CLOCK_MONOTONIC, &deadline);
  deadline.tv_nsec += INTERRUPT_POLL_MS * 1000000L;
  deadline.tv_sec += deadline.tv_nsec / NANOSECONDS;
  deadline.tv_nsec %= NANOSECONDS;
  pthread_cond_clockwait(&worker->progress, &cpu_mutex, CLOCK_MONOTONIC, &deadline);
  if (point_is_reached(point)) return TYCHO_OK;
  pthread_mutex_unlock(&cpu_mutex);
  tycho_status status = interrupt_poll();
  pthread_mutex_lock(&cpu_mutex);
  if (status) is_abandoned = true;
  return status;
}

tycho_status point_await(Point point) {
  while (!point_is_reached(point)) TRY(sleep_towards(point, interrupts_are_checked()));
  return TYCHO_OK;
}

tycho_status cpu_queue_synchronize(Queue queue) {
  TRY(fork_check());
  Worker *worker = queue.native;
  pthread_mutex_lock(&cpu_mutex);
  tycho_status status = point_await((Point){worker, worker->queued});
  pthread_mutex_unlock(&cpu_mutex);
  return status;
}

tycho_status cpu_queue_query(Queue queue, bool *idle) {
  Worker *worker = queue.native;
  pthread_mutex_lock(&cpu_mutex);
  *idle = worker->finished == worker->queued;
  pthread_mutex_unlock(&cpu_mutex);
  return TYCHO_OK;
}

// A callback may be waiting for something that the caller will do only after it has queued more. So a queue
// that stands still while any callback runs is allowed more jobs, and a callback that queues work never
// waits.
void cpu_queue_throttle(Queue queue) {
  Worker *worker = queue.native;
  if (!atomic_load_explicit(&worker->is_full, memory_order_relaxed) || is_worker || fork_loss()) return;
  pthread_mutex_lock(&cpu_mutex);
  uint64_t finished = worker->finished;
  for (double last_progress = clock_ms(); holds_too_much(worker);) {
    // Waiting for more room than it needs saves waking the host after every job.
    if (sleep_towards((Point){worker, worker->queued - MAX_JOBS / 2}, true)) break;
    if (worker->finished != finished || !running_callbacks) last_progress = clock_ms();
    finished = worker->finished;
    if (clock_ms() - last_progress >= STALL_MS) worker->overdraft = worker->queued - finished;
  }
  worker->is_full = false;
  pthread_mutex_unlock(&cpu_mutex);
}
