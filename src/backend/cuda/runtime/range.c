// NVTX. These ranges may end in any order, which those of coroutines do. Without a tool they cost one branch.
#include <nvtx3/nvToolsExt.h>

#include "backend/cuda/cuda.h"

uint64_t cuda_range_begin(const char *name) {
  return nvtxRangeStartA(name);
}

void cuda_range_end(uint64_t range) {
  nvtxRangeEnd(range);
}
