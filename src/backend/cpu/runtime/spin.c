// Polling a condition.
#include "backend/cpu/runtime/spin.h"

#include <sched.h>

#include "base/clock.h"

// Waking a thread can take longer than a small product, above all in a virtual machine. So a thread spins
// across the gaps between jobs, and yields after each round, in case another needs it.
static const double SPIN_MS = 1, ROUND_MS = 0.05;
enum { POLLS_PER_CLOCK = 32 };

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

bool spin_until(bool (*ready)(const void *context), const void *context) {
  double start = clock_ms(), round = start, now = start;
  while (now - start < SPIN_MS) {
    for (int i = 0; i < POLLS_PER_CLOCK; i++, relax()) {
      if (ready(context)) return true;
    }
    now = clock_ms();
    if (now - round < ROUND_MS) continue;
    sched_yield();
    round = now;
  }
  return false;
}
