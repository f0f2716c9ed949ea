// Spreading one job over the processor's cores.
#ifndef TYCHO_BACKEND_CPU_PARALLEL_H
#define TYCHO_BACKEND_CPU_PARALLEL_H

#include <stdint.h>

// Calls `run` on pieces that cover [0, count), and returns when all are done. A piece is about `grain`
// long or longer, unless it is the only one. Where the pieces end depends on the number of threads, so
// results must not.
//
// Any thread may call this at any time, also from within `run`. While the pool is busy the caller runs alone.
void cpu_parallel(int64_t count, int64_t grain, void (*run)(const void *context, int64_t begin, int64_t end),
                  const void *context);

// How many threads share a job, with the caller.
int cpu_threads(void);

#endif
