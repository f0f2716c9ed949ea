#include "backend/cpu/cpu.h"

tycho_status cpu_elementwise(Queue queue, const ElementwiseTask *task) {
  return FAIL(UNSUPPORTED, "no kernel yet");
}
