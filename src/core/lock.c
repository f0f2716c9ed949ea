// The core's one lock.
#include "core/lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void core_lock(void) {
  pthread_mutex_lock(&mutex);
}

void core_unlock(void) {
  pthread_mutex_unlock(&mutex);
}

// A forked child still releases what it inherited, and one of Tycho's own threads may have held the lock.
static void reset_mutex(void) {
  pthread_mutex_init(&mutex, NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
  (void)pthread_atfork(NULL, NULL, reset_mutex);
}
