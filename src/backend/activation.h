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

// The normal distribution's tail beyond z is exp(-z^2 / 2) P(z / (z + 4)) / (z + 4) in float32. These are P's
// coefficients, the highest first: a minimax fit for the relative error up to z = 14.5.
#define NORMAL_TAIL_COEFFICIENTS                                                                   \
  0.117861494F, -0.258630693F, -0.15371348F, 0.750555873F, 0.282674402F, -3.19003582F, 5.2336607F, \
      -4.38307142F, 2

PORTABLE double activate(tycho_activation activation, double x) {
  if (activation == TYCHO_ACTIVATION_RELU) return x < 0 ? 0 : x;
  if (activation != TYCHO_ACTIVATION_GELU_TANH) return x;
  return GATED(x) / (1 + exp(GELU_EXPONENT(double, x)));
}

#endif
