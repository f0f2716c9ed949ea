// The activations, which products and elementwise operations share.
#ifndef TYCHO_BACKEND_ACTIVATION_H
#define TYCHO_BACKEND_ACTIVATION_H

#include <math.h>

#include "base/portable.h"
#include "tycho/gemm.h"

// GELU's x/2 (1 + tanh u) is computed as x sigmoid(2u), which does not cancel for negative x.
// 2u = GELU_SCALE (x + GELU_CUBIC x^3).
#define GELU_SCALE 1.5957691216057308
#define GELU_CUBIC 0.044715

PORTABLE double activate(tycho_activation activation, double x) {
  if (activation == TYCHO_ACTIVATION_RELU) return x < 0 ? 0 : x;
  if (activation != TYCHO_ACTIVATION_GELU_TANH) return x;
  return x / (1 + exp(-GELU_SCALE * (x + GELU_CUBIC * x * x * x)));
}

#endif
