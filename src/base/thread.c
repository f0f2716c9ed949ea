// Threads and their sleep.
#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <time.h>

int thread_start(pthread_t *joinable, void *(*run)(void *), void *argument) {
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread;
  int error = pthread_create(joinable ? joinable : &thread, NULL, run, argument);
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
