#include "backend/cuda/cuda.h"

size_t cuda_indexed_workspace(const IndexedTask *task) {
  return 0;
}

tycho_status cuda_copy_indexed(Queue queue, const IndexedTask *task, void *workspace, IndexFault *fault) {
  return FAIL(UNSUPPORTED, "no kernel yet");
}
