#include "backend/cuda/cuda.h"

size_t cuda_softmax_workspace(const SoftmaxTask *task) {
  return 0;
}

tycho_status cuda_softmax(Queue queue, const SoftmaxTask *task, void *workspace) {
  return FAIL(UNSUPPORTED, "no kernel yet");
}
