// Fences. A fence is a point in a queue, and a wait keeps a copy of that, so recording again or destroying
// the fence leaves earlier waits alone. Only a timed fence needs a job, or any memory, to be recorded.
#include <stdlib.h>

#include "backend/cpu/runtime/queue.h"
#include "base/clock.h"
#include "base/fork.h"

// Shared by the fence and the job that sets it.
typedef struct Timestamp {
  int references;
  double ms;
} Timestamp;

typedef struct CpuFence {
  Point point;
  bool timed;
  Timestamp *timestamp;
} CpuFence;

// These two need cpu_mutex.
static void timestamp_release(Timestamp *timestamp) {
  if (timestamp && --timestamp->references == 0) free(timestamp);
}

static void set_timestamp(const void *arguments) {
  Timestamp *timestamp = *(Timestamp *const *)arguments;
  timestamp->ms = clock_ms();
  timestamp_release(timestamp);
}

static tycho_status queue_timestamp(Timestamp **timestamp, Queue queue) {
  *timestamp = malloc(sizeof **timestamp);
  if (!*timestamp) return OUT_OF_HOST_MEMORY();
  **timestamp = (Timestamp){.references = 2};
  tycho_status status = cpu_enqueue_as(queue, JOB_INSTANT, set_timestamp, timestamp, sizeof(void *));
  if (status) free(*timestamp);
  return status;
}

// `worker` may be NULL.
static void move_to_end(CpuFence *fence, Worker *worker, Timestamp *timestamp) {
  pthread_mutex_lock(&cpu_mutex);
  point_release(fence->point);
  timestamp_release(fence->timestamp);
  fence->point = worker ? point_at_end(worker) : (Point){0};
  fence->timestamp = timestamp;
  pthread_mutex_unlock(&cpu_mutex);
}

tycho_status cpu_fence_create(Fence *fence, int device, bool timed) {
  TRY(fork_check());
  CpuFence *native = malloc(sizeof *native);
  if (!native) return OUT_OF_HOST_MEMORY();
  *native = (CpuFence){.timed = timed};
  *fence = (Fence){device, native};
  return TYCHO_OK;
}

tycho_status cpu_fence_destroy(Fence fence) {
  move_to_end(fence.native, NULL, NULL);
  free(fence.native);
  return TYCHO_OK;
}

tycho_status cpu_fence_record(Fence fence, Queue queue) {
  TRY(fork_check());
  CpuFence *native = fence.native;
  Timestamp *timestamp = NULL;
  if (native->timed) TRY(queue_timestamp(&timestamp, queue));
  move_to_end(native, queue.native, timestamp);
  return TYCHO_OK;
}

static Point copy_point(Fence fence) {
  pthread_mutex_lock(&cpu_mutex);
  Point point = point_retain(((const CpuFence *)fence.native)->point);
  pthread_mutex_unlock(&cpu_mutex);
  return point;
}

static tycho_status give_up_point(Point point, bool awaits) {
  pthread_mutex_lock(&cpu_mutex);
  tycho_status status = awaits ? point_await(point) : TYCHO_OK;
  point_release(point);
  pthread_mutex_unlock(&cpu_mutex);
  return status;
}

// A worker has no interrupt check, so its wait cannot fail.
static void run_wait(const void *arguments) {
  (void)give_up_point(*(const Point *)arguments, true);
}

tycho_status cpu_queue_wait(Queue queue, Fence fence) {
  Point point = copy_point(fence);
  tycho_status status = cpu_enqueue_as(queue, JOB_WAIT, run_wait, &point, sizeof point);
  if (status) (void)give_up_point(point, false);
  return status;
}

tycho_status cpu_fence_synchronize(Fence fence) {
  TRY(fork_check());
  return give_up_point(copy_point(fence), true);
}

tycho_status cpu_fence_query(Fence fence, bool *done) {
  pthread_mutex_lock(&cpu_mutex);
  *done = point_is_reached(((const CpuFence *)fence.native)->point);
  pthread_mutex_unlock(&cpu_mutex);
  return TYCHO_OK;
}

tycho_status cpu_fence_elapsed_ms(Fence start, Fence stop, double *ms) {
  pthread_mutex_lock(&cpu_mutex);
  *ms = ((const CpuFence *)stop.native)->timestamp->ms - ((const CpuFence *)start.native)->timestamp->ms;
  pthread_mutex_unlock(&cpu_mutex);
  return TYCHO_OK;
}
