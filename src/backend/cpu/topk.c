#include "backend/cpu/cpu.h"

size_t cpu_topk_workspace(const TopkTask *task) {
  return 0;
}

tycho_status cpu_topk(Queue queue, const TopkTask *task, void *workspace) {
  return FAIL(UNSUPPORTED, "no kernel yet");
}
