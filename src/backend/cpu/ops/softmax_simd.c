// softmax and log_softmax, in float32 for every dtype but float64.
#include "backend/cpu/ops/row_kernels.h"
#include "backend/cpu/simd/maths.h"

#define Scalar float
#define Vector Floats
#define DTYPE TYCHO_FLOAT32
#define TYPED(name) floats_##name
#include "backend/cpu/ops/softmax_loops.h"

#define Scalar double
#define Vector Doubles
#define DTYPE TYCHO_FLOAT64
#define TYPED(name) doubles_##name
#include "backend/cpu/ops/softmax_loops.h"

void SIMD(softmax_tile)(const void *context, const Tile *out, const Tile *x) {
  bool logarithm = ((const SoftmaxTask *)context)->logarithm, wide = x->line.dtype == TYCHO_FLOAT64;
  if (x->across) {
    (wide ? doubles_softmax_across : floats_softmax_across)(out, x, logarithm);
  } else {
    (wide ? doubles_softmax_along : floats_softmax_along)(out, x, logarithm);
  }
}
