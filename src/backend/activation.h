// The activations, which products and elementwise operations share.
#ifndef TYCHO_BACKEND_ACTIVATION_H
#define TYCHO_BACKEND_ACTIVATION_H

#include <math.h>

#include "base/portable.h"
#include "tycho/gemm.h"

// Every gate is 0 from here down, where -infinity times it would give NaN.
#define GATED(x) ((x) < -1000 ? -1000 : (x))

// GELU's x/2 (1 + tanh u) is computed as x / (1 + exp(-2u)), which does not cancel for negative x. This is
// -2u.
#define GELU_EXPONENT(Value, x) ((Value)-1.5957691216057308 * ((x) + (Value)0.044715 * (x) * (x) * (x)))

PORTABLE double activate(tycho_activation activation, double x) {
  if (activation == TYCHO_ACTIVATION_RELU) return x < 0 ? 0 : x;
  if (activation != TYCHO_ACTIVATION_GELU_TANH) return x;
  return GATED(x) / (1 + exp(GELU_EXPONENT(double, x)));
}

#endif
