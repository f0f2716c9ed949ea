// What a queue is made of, for the recorder.
#ifndef TYCHO_BACKEND_CPU_QUEUE_H
#define TYCHO_BACKEND_CPU_QUEUE_H

#include "backend/cpu/cpu.h"

typedef struct Job {
  struct Job *next;
  void (*run)(const void *);
  bool instant;
  size_t size;
  max_align_t arguments[];
} Job;

typedef struct Jobs {
  Job *first, *last;
  uint64_t count;
} Jobs;

// The native side of a queue. One without a thread just collects its jobs.
typedef struct Worker {
  Jobs waiting;
  uint64_t queued, finished;
  uint64_t awaited;  // the next value of `finished` that a thread waits for, if it is still ahead
  bool has_thread, closed;
  pthread_cond_t has_work;
} Worker;

// Moves all of `more` to the end of `jobs`.
void jobs_join(Jobs *jobs, Jobs *more);

void jobs_free(Jobs *jobs);

// Queues a copy of every job, or of none.
tycho_status cpu_enqueue_copies(Queue queue, const Jobs *jobs);

#endif
