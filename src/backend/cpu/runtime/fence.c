// Fences. Each recording makes a new signal, which the fence and the jobs that fire or await it share, so
// that recording again or destroying the fence leaves earlier waits alone.
#include <pthread.h>
#include <stdlib.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/runtime/reserve.h"
#include "base/clock.h"
#include "base/fork.h"

typedef struct Signal {
  int references;
  bool fired;
  double time_ms;
  pthread_cond_t firing;  // its own, or each firing would wake every stream that waits
} Signal;

typedef struct Slot {
  Signal *latest;  // NULL until the first recording
} Slot;

static Signal *retain_latest(Fence fence) {
  pthread_mutex_lock(&cpu_mutex);
  Signal *signal = ((Slot *)fence.native)->latest;
  if (signal) signal->references++;
  pthread_mutex_unlock(&cpu_mutex);
  return signal;
}

static void destroy(Signal *signal) {
  pthread_cond_destroy(&signal->firing);
  reserve_free(signal);
}

static void release(Signal *signal) {
  if (!signal) return;
  pthread_mutex_lock(&cpu_mutex);
  bool last = --signal->references == 0;
  pthread_mutex_unlock(&cpu_mutex);
  if (last) destroy(signal);
}

static void fire_and_release(void *context) {
  Signal *signal = context;
  signal->time_ms = clock_ms();
  signal->fired = true;
  pthread_cond_broadcast(&signal->firing);
  if (--signal->references == 0) destroy(signal);
}

static void await_and_release(void *context) {
  Signal *signal = context;
  pthread_mutex_lock(&cpu_mutex);
  while (signal && !signal->fired) pthread_cond_wait(&signal->firing, &cpu_mutex);
  pthread_mutex_unlock(&cpu_mutex);
  release(signal);
}

tycho_status cpu_fence_create(Fence *fence, int device, bool timed) {
  TRY(fork_check());
  *fence = (Fence){device, calloc(1, sizeof(Slot))};
  return fence->native ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

tycho_status cpu_fence_destroy(Fence fence) {
  Slot *slot = fence.native;
  release(slot->latest);
  free(slot);
  return TYCHO_OK;
}

tycho_status cpu_fence_record(Fence fence, Queue queue) {
  Signal *signal = reserve_allocate(sizeof *signal);
  if (!signal) return OUT_OF_HOST_MEMORY();
  *signal = (Signal){.references = 2, .firing = PTHREAD_COND_INITIALIZER};
  tycho_status status = cpu_queue_instant(queue, fire_and_release, signal);
  if (status) {
    destroy(signal);
    return status;
  }
  Slot *slot = fence.native;
  pthread_mutex_lock(&cpu_mutex);
  Signal *previous = slot->latest;
  slot->latest = signal;
  pthread_mutex_unlock(&cpu_mutex);
  release(previous);
  return TYCHO_OK;
}

tycho_status cpu_queue_wait(Queue queue, Fence fence) {
  Signal *signal = retain_latest(fence);
  tycho_status status = cpu_queue_call(queue, await_and_release, signal);
  if (status) release(signal);
  return status;
}

tycho_status cpu_fence_synchronize(Fence fence) {
  TRY(fork_check());
  await_and_release(retain_latest(fence));
  return TYCHO_OK;
}

tycho_status cpu_fence_query(Fence fence, bool *done) {
  const Slot *slot = fence.native;
  pthread_mutex_lock(&cpu_mutex);
  *done = !slot->latest || slot->latest->fired;
  pthread_mutex_unlock(&cpu_mutex);
  return TYCHO_OK;
}

tycho_status cpu_fence_elapsed_ms(Fence start, Fence stop, double *ms) {
  pthread_mutex_lock(&cpu_mutex);
  *ms = ((Slot *)stop.native)->latest->time_ms - ((Slot *)start.native)->latest->time_ms;
  pthread_mutex_unlock(&cpu_mutex);
  return TYCHO_OK;
}
