// Asynchronous queues: a list of jobs, and a thread that runs them in order.
//
// One mutex guards every queue and fence; a job runs without it, unless it is instant. A destroyed queue's
// thread finishes the jobs that are left and then frees the queue.
#include "backend/cpu/runtime/queue.h"

#include <stdlib.h>
#include <string.h>

#include "backend/cpu/runtime/reserve.h"
#include "base/fork.h"
#include "base/thread.h"

pthread_mutex_t cpu_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static uint64_t unfinished;  // jobs of all queues

static void *work(void *argument) {
  Worker *worker = argument;
  pthread_mutex_lock(&cpu_mutex);
  while (worker->waiting.first || !worker->closed) {
    Job *job = worker->waiting.first;
    if (!job) {
      pthread_cond_wait(&worker->has_work, &cpu_mutex);
      continue;
    }
    worker->waiting.first = job->next;
    worker->waiting.count--;
    bool instant = job->instant;
    if (!instant) pthread_mutex_unlock(&cpu_mutex);
    job->run(job->arguments);
    reserve_free(job);
    if (!instant) pthread_mutex_lock(&cpu_mutex);
    worker->finished++;
    unfinished--;
    // Waking the host after every job would take a core from the next one.
    if (worker->finished == worker->awaited || !unfinished) pthread_cond_broadcast(&progress);
  }
  pthread_mutex_unlock(&cpu_mutex);
  pthread_cond_destroy(&worker->has_work);
  free(worker);
  return NULL;
}

// OpenBLAS frees its buffers at exit, so no job may still be running by then.
static void finish_all_jobs(void) {
  if (fork_loss()) return;
  pthread_mutex_lock(&cpu_mutex);
  while (unfinished) pthread_cond_wait(&progress, &cpu_mutex);
  pthread_mutex_unlock(&cpu_mutex);
}

// A child still releases what it inherited, and the mutex may be held by a thread that it does not have.
static void reset_mutex(void) {
  pthread_mutex_init(&cpu_mutex, NULL);
}

static tycho_status watch_process(void) {
  static bool watching;  // under the core's lock
  if (watching) return fork_check();
  TRY(fork_watch(reset_mutex));
  if (atexit(finish_all_jobs) != 0) return OUT_OF_HOST_MEMORY();
  watching = true;
  return fork_check();
}

tycho_status cpu_queue_create(Queue *queue, int device, int priority) {
  TRY(watch_process());
  Worker *worker = malloc(sizeof *worker);
  if (!worker) return OUT_OF_HOST_MEMORY();
  *worker = (Worker){.has_thread = true, .has_work = PTHREAD_COND_INITIALIZER};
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
    reserve_free(job);
  }
  *jobs = (Jobs){0};
}

static tycho_status jobs_add(Jobs *jobs, void *(*allocate)(size_t), void (*run)(const void *),
                             const void *arguments, size_t size) {
  Job *job = allocate(sizeof *job + size);
  if (!job) return OUT_OF_HOST_MEMORY();
  *job = (Job){.run = run, .size = size};
  memcpy(job->arguments, arguments, size);
  jobs_join(jobs, &(Jobs){job, job, 1});
  return TYCHO_OK;
}

// Needs cpu_mutex.
static void hand_over(Worker *worker, Jobs *jobs) {
  worker->queued += jobs->count;
  if (worker->has_thread) {
    unfinished += jobs->count;
    pthread_cond_signal(&worker->has_work);
  }
  jobs_join(&worker->waiting, jobs);
}

static tycho_status enqueue(Queue queue, void (*run)(const void *), const void *arguments, size_t size,
                            bool instant) {
  TRY(fork_check());
  Jobs one = {0};
  Worker *worker = queue.native;
  TRY(jobs_add(&one, worker->has_thread ? reserve_allocate : malloc, run, arguments, size));
  one.first->instant = instant;
  pthread_mutex_lock(&cpu_mutex);
  if (instant && worker->finished == worker->queued) {
    run(arguments);
  } else {
    hand_over(worker, &one);
  }
  pthread_mutex_unlock(&cpu_mutex);
  jobs_free(&one);
  return TYCHO_OK;
}

tycho_status cpu_enqueue_copies(Queue queue, const Jobs *jobs) {
  TRY(fork_check());
  Jobs copies = {0};
  tycho_status status = TYCHO_OK;
  for (const Job *job = jobs->first; job && !status; job = job->next) {
    status = jobs_add(&copies, malloc, job->run, job->arguments, job->size);
  }
  pthread_mutex_lock(&cpu_mutex);
  if (!status) hand_over(queue.native, &copies);
  pthread_mutex_unlock(&cpu_mutex);
  jobs_free(&copies);
  return status;
}

tycho_status cpu_enqueue(Queue queue, void (*run)(const void *), const void *arguments, size_t size) {
  return enqueue(queue, run, arguments, size, false);
}

tycho_status cpu_queue_synchronize(Queue queue) {
  TRY(fork_check());
  Worker *worker = queue.native;
  pthread_mutex_lock(&cpu_mutex);
  for (uint64_t goal = worker->queued; worker->finished < goal;) {
    if (worker->awaited <= worker->finished || goal < worker->awaited) worker->awaited = goal;
    pthread_cond_wait(&progress, &cpu_mutex);
  }
  pthread_mutex_unlock(&cpu_mutex);
  return TYCHO_OK;
}

tycho_status cpu_queue_query(Queue queue, bool *idle) {
  Worker *worker = queue.native;
  pthread_mutex_lock(&cpu_mutex);
  *idle = worker->finished == worker->queued;
  pthread_mutex_unlock(&cpu_mutex);
  return TYCHO_OK;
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
  return cpu_enqueue(queue, run_host_call, &call, sizeof call);
}

tycho_status cpu_queue_instant(Queue queue, void (*function)(void *), void *context) {
  HostCall call = {function, context};
  return enqueue(queue, run_host_call, &call, sizeof call, true);
}
