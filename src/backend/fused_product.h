// A product of few rows, with the steps that a graph has fused into it.
//
// Each step stores its result and passes on the rounded value, just as its own kernel would. So fusing
// changes no bit.
#ifndef TYCHO_BACKEND_FUSED_PRODUCT_H
#define TYCHO_BACKEND_FUSED_PRODUCT_H

#include "backend/indexed.h"
#include "backend/transformer.h"
#include "tycho/elementwise.h"

enum { PRODUCT_MAX_SCATTERS = 2 };  // keys and values

PORTABLE_CONSTEXPR bool is_fused_activation(tycho_elementwise operation) {
  return operation == TYCHO_ELEMENTWISE_RELU || operation == TYCHO_ELEMENTWISE_GELU ||
         operation == TYCHO_ELEMENTWISE_GELU_TANH || operation == TYCHO_ELEMENTWISE_SILU;
}

// A matrix whose rows are contiguous, with as many rows as the product. It is absent if `data` is NULL.
typedef struct Strip {
  char *data;
  int64_t pitch;  // in elements
} Strip;

// Copies the columns from `begin` to `end` of each row to the row of `data` that a lookup gives. No two
// scatters share a column.
typedef struct Scatter {
  char *data;
  int begin, end;
  IndexFault *fault;
} Scatter;

// A thread finishes two columns at once, `distance` apart. A step is absent if its `out` is.
typedef struct FusedProduct {
  // out[m, n] = activation(alpha * a[m, k] * b[n, k]^T + beta * c + bias)
  Strip out, a, b, c;
  const char *bias;
  int m, n, k, distance;
  float alpha, beta;
  tycho_dtype dtype;
  bool relu;
  bool wide;  // out, c and the bias are float32, and no step follows

  struct {  // before the product: `a` is this norm of `x`
    Strip x;
    const char *weight, *bias;
    float eps;
    bool centered, plus_one;
  } norm;

  // After it, either these two,
  struct {
    Strip out;
    tycho_elementwise operation;
    bool gates;  // it takes only the first half of the columns
  } activation;
  struct {
    Strip out, other;  // a gate's other operand is the second half
    bool multiplies;   // else it adds
  } binary;

  // or these two.
  struct {
    Strip out;
    int width;  // the columns that are rotated, from the first on
  } rope;
  Scatter scatters[PRODUCT_MAX_SCATTERS];

  RopeTask angles;
  Lookup lookups[PRODUCT_MAX_SCATTERS];
} FusedProduct;

#endif
