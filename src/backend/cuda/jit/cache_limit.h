// The bound on the folder of compiled kernels. The entries that were used longest ago are deleted first.
#ifndef TYCHO_BACKEND_CUDA_CACHE_LIMIT_H
#define TYCHO_BACKEND_CUDA_CACHE_LIMIT_H

#include <stdbool.h>
#include <stdint.h>

// Notes that the entry at `path` has just been used.
void cache_mark_used(const char *path);

// Makes room in `folder` for a new entry of `size` bytes. False if it is too large to be stored at all.
bool cache_make_room(const char *folder, uint64_t size);

#endif
