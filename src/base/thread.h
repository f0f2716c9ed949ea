// Starting Tycho's own threads, and sleeping through the host's signals.
#ifndef TYCHO_BASE_THREAD_H
#define TYCHO_BASE_THREAD_H

#include <pthread.h>
#include <semaphore.h>

// Returns 0 or an error number. Without `joinable` the thread is detached. It starts with every signal
// blocked: the host's handlers expect the host's threads.
int thread_start(pthread_t *joinable, void *(*run)(void *), void *argument);

void semaphore_take(sem_t *semaphore);

// For under a second. It has the form of a stream's host function.
void sleep_for(void *nanoseconds);

#endif
