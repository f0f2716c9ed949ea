// What a queue is made of, for fences and the recorder.
#ifndef TYCHO_BACKEND_CPU_QUEUE_H
#define TYCHO_BACKEND_CPU_QUEUE_H

#include <stdatomic.h>

#include "backend/cpu/cpu.h"

typedef enum JobKind {
  JOB_KERNEL,
  JOB_CALLBACK,  // of the program, which may block for as long as it likes
  JOB_WAIT,      // for another queue
  JOB_INSTANT,   // runs under cpu_mutex, at once if the queue is idle
} JobKind;

typedef struct Job {
  struct Job *next;
  void (*run)(const void *);
  JobKind kind;
  size_t size;
  max_align_t arguments[];
} Job;

typedef struct Jobs {
  Job *first, *last;
  uint64_t count;
} Jobs;

// The native side of a queue. One without a thread just collects its jobs.
typedef struct Worker {
  atomic_bool is_full;  // may be read without cpu_mutex
  Jobs waiting;
  uint64_t queued, finished;
  uint64_t awaited;    // the next value of `finished` that a thread waits for, if it is still ahead
  uint64_t overdraft;  // how many jobs beyond the bound it may hold, since a callback has stalled it
  int references;      // its thread, and the points in it
  bool has_thread, closed;
  pthread_cond_t has_work, progress;
} Worker;

// The moment at which a worker has finished so many jobs. All zero is one that has passed.
typedef struct Point {
  Worker *worker;
  uint64_t jobs;
} Point;

// Guards every queue and fence.
extern pthread_mutex_t cpu_mutex;

// These need cpu_mutex. A point holds a reference to its worker.
Point point_at_end(Worker *worker);
Point point_retain(Point point);
void point_release(Point point);
bool point_is_reached(Point point);
tycho_status point_await(Point point);  // fails only if it is interrupted

// Moves all of `more` to the end of `jobs`.
void jobs_join(Jobs *jobs, Jobs *more);

void jobs_free(Jobs *jobs);

// cpu_enqueue for a job of any kind.
tycho_status cpu_enqueue_as(Queue queue, JobKind kind, void (*run)(const void *), const void *arguments,
                            size_t size);

// Queues a copy of every job, or of none.
tycho_status cpu_enqueue_copies(Queue queue, const Jobs *jobs);

#endif
