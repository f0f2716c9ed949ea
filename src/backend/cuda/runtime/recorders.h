// The number of open recorders of each device, which cuda_unless_recording goes by.
#ifndef TYCHO_BACKEND_CUDA_RECORDERS_H
#define TYCHO_BACKEND_CUDA_RECORDERS_H

#include "backend/cuda/cuda.h"

// Blocks while another thread waits for the whole device.
void cuda_count_recorder(int device, int change);

#endif
