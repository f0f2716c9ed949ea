#include "backend/cuda/cuda.h"

size_t cuda_topk_workspace(const TopkTask *task) {
  return 0;
}

tycho_status cuda_topk(Queue queue, const TopkTask *task, void *workspace) {
  return FAIL(UNSUPPORTED, "no kernel yet");
}
