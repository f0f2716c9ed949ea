#include "backend/cpu/cpu.h"

tycho_status cpu_softmax(Queue queue, const SoftmaxTask *task, void *workspace) {
  return FAIL(UNSUPPORTED, "no kernel yet");
}
