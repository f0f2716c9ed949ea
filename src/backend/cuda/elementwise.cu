#include "backend/cuda/cuda.h"

tycho_status cuda_elementwise(Queue queue, const ElementwiseTask *task) {
  return FAIL(UNSUPPORTED, "no kernel yet");
}
