// Raw memory for the pools.
#include <stdatomic.h>

#include "backend/cuda/cuda.h"
#include "base/host.h"

static atomic_size_t pinned;

tycho_status cuda_memory_allocate(int device, tycho_space space, void **data, size_t size) {
  if (space == TYCHO_SPACE_DEVICE) return ON_DEVICE(device, "allocating", cudaMalloc(data, size));
  // Pinned pages cannot be swapped out, so Linux kills a process that asks for nearly all of them.
  size_t physical = host_memory_bytes();
  if (pinned + size > physical / 8 * 7) return OUT_OF_HOST_MEMORY();
  TRY(ON_DEVICE(device, "pinning memory",
                cudaHostAlloc(data, size, cudaHostAllocPortable | cudaHostAllocMapped)));
  pinned += size;
  return TYCHO_OK;
}

tycho_status cuda_memory_free(int device, tycho_space space, void *data, size_t size) {
  if (space == TYCHO_SPACE_DEVICE) return ON_DEVICE(device, "freeing", cudaFree(data));
  pinned -= size;
  return ON_DEVICE(device, "freeing pinned memory", cudaFreeHost(data));
}
