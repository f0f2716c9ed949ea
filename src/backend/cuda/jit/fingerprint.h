// A hash of all that decides what a kernel compiles to.
#ifndef TYCHO_BACKEND_CUDA_FINGERPRINT_H
#define TYCHO_BACKEND_CUDA_FINGERPRINT_H

#include <xxhash.h>

#include "backend/kernel.h"

// False if it cannot tell which files the compiler will read.
bool fingerprint(XXH128_hash_t *hash, const char *compiler, const KernelSource *source);

#endif
