#include "backend/cpu/cpu.h"

size_t cpu_indexed_workspace(const IndexedTask *task) {
  return 0;
}

tycho_status cpu_copy_indexed(Queue queue, const IndexedTask *task, void *workspace, IndexFault *fault) {
  return FAIL(UNSUPPORTED, "no kernel yet");
}
