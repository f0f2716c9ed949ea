// Raw memory for the pools.
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "backend/cpu/cpu.h"
#include "base/host.h"

enum { ALIGNMENT = 512, HUGE_PAGE = 2 << 20 };

static atomic_size_t allocated;

tycho_status cpu_memory_allocate(int device, tycho_space space, void **data, size_t size) {
  // Linux overcommits memory, and kills a process that touches too much of it.
  size_t physical = host_memory_bytes();
  size_t alignment = size < HUGE_PAGE ? ALIGNMENT : HUGE_PAGE;
  if (allocated + size > physical || posix_memalign(data, alignment, size) != 0) return OUT_OF_HOST_MEMORY();
  // With small pages, first touching the memory is most of the time of a load. It is only advice.
  if (alignment == HUGE_PAGE) (void)madvise(*data, size, MADV_HUGEPAGE);
  allocated += size;
  return TYCHO_OK;
}

tycho_status cpu_memory_free(int device, tycho_space space, void *data, size_t size) {
  // malloc would keep the pages of a segment that lies in its heap, and the next one is too large to use
  // them.
  if (size >= HUGE_PAGE) (void)madvise(data, size / HUGE_PAGE * HUGE_PAGE, MADV_DONTNEED);
  free(data);
  allocated -= size;
  return TYCHO_OK;
}
