// Threads and their sleep.
#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <time.h>

// Kernels keep their tiles on the stack, and the default may be small.
static void ask_for_stack(pthread_attr_t *attributes) {
  enum { LEAST_STACK_BYTES = 4 << 20 };
  size_t size = 0;
  pthread_attr_getstacksize(attributes, &size);
  if (size < LEAST_STACK_BYTES) pthread_attr_setstacksize(attributes, LEAST_STACK_BYTES);
}

int thread_start(pthread_t *joinable, void *(*run)(void *), void *argument) {
  pthread_attr_t attributes;
  int error = pthread_attr_init(&attributes);
  if (error) return error;
  ask_for_stack(&attributes);
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread;
  error = pthread_create(joinable ? joinable : &thread, &attributes, run, argument);
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return error || joinable ? error : pthread_detach(thread);
}

void semaphore_take(sem_t *semaphore) {
  while (sem_wait(semaphore) != 0 && errno == EINTR) continue;
}

void sleep_for(void *nanoseconds) {
  struct timespec left = {.tv_nsec = (long)(uintptr_t)nanoseconds};
  while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}
