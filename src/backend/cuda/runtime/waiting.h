// Waits that the calling thread's interrupt check can end.
#ifndef TYCHO_BACKEND_CUDA_WAITING_H
#define TYCHO_BACKEND_CUDA_WAITING_H

#include "backend/cuda/cuda.h"

// Calls `query` on a stream or an event until it no longer gives cudaErrorNotReady.
tycho_status cuda_poll_until_ready(int device, const char *action, cudaError_t (*query)(void *native),
                                   void *native);

#endif
