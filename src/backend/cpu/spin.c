// Starting threads, and waiting without sleep.
#include "backend/cpu/thread.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "base/clock.h"

// Waking a thread can take longer than a small product, above all in a virtual machine. So a thread spins
// across the gaps between jobs, and offers its core after each round, in case another needs it.
static const double SPIN_MS = 1, ROUND_MS = 0.05;
enum { POLLS_PER_CLOCK = 32 };

// The thread starts with every signal blocked: the host's handlers expect the host's threads.
int thread_start(void *(*run)(void *), void *argument) {
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return error ? error : pthread_detach(thread);
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

bool thread_spin_until(bool (*ready)(const void *), const void *argument) {
  double start = clock_ms(), round = start, now = start;
  while (now - start < SPIN_MS) {
    for (int i = 0; i < POLLS_PER_CLOCK; i++, relax()) {
      if (ready(argument)) return true;
    }
    now = clock_ms();
    if (now - round < ROUND_MS) continue;
    sched_yield();
    round = now;
  }
  return false;
}
