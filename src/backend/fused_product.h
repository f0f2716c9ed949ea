// A product of few rows, with the steps that a graph has fused into it.
//
// Each step stores its result and passes on the rounded value, just as its own kernel would. So fusing
// changes no bit.
#ifndef TYCHO_BACKEND_FUSED_PRODUCT_H
#define TYCHO_BACKEND_FUSED_PRODUCT_H

#include "backend/indexed.h"
#include "backend/linear_indexed.h"
#include "backend/quantized.h"
#include "backend/transformer.h"
#include "tycho/elementwise.h"

enum {
  PRODUCT_MAX_RANGES = 2,   // queries and keys
  PRODUCT_MAX_SCATTERS = 2  // keys and values
};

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

// A step that takes the columns from `begin` to `end`. The first column of `out` is the result of `begin`. No
// two steps of one kind share a column.
typedef struct ColumnRange {
  Strip out;
  int begin, end;
} ColumnRange;

typedef struct FusedNorm {
  ColumnRange range;
  const char *weight, *bias;
  float eps;
  bool centered, plus_one;
} FusedNorm;

// A step is absent if its `out` is. Each takes the latest result in its columns.
typedef struct FusedProduct {
  // out[m, n] = activation(alpha * a[m, k] * b[n, k]^T + beta * c + bias)
  Strip out, a, b, c;
  const char *bias;
  int m, n, k;
  float alpha, beta;
  tycho_dtype dtype;
  bool relu, batch_invariant;
  bool wide;  // out, c and the bias are float32, and no step follows
  // If it has bits, `b` and the weights of `indexed` are quantised rows, whose pitch and strides count bytes.
  QuantizedLayout quantized;

  struct {  // before the product: `a` is this norm of `x`
    Strip x;
    const char *weight, *bias;
    float eps;
    bool centered, plus_one;
  } norm;
  struct {  // before that: its `x` is `other` plus this norm of `y`
    Strip y, other;
    FusedNorm norm;
  } residual;

  // After it, either these steps on whole rows. The norms go with no activation.
  FusedNorm result_norm;
  struct {
    Strip out;
    tycho_elementwise operation;
    bool gates;  // it takes only the first half of the columns
  } activation;
  struct {
    Strip out, other;  // a gate's other operand is the second half
    bool multiplies;   // else it adds
  } binary;
  FusedNorm final_norm;

  // Or these. The ranges of the norms and of RoPE are whole heads.
  ColumnRange copies[PRODUCT_MAX_RANGES];
  FusedNorm head_norms[PRODUCT_MAX_RANGES];
  ColumnRange ropes[PRODUCT_MAX_RANGES];
  Scatter scatters[PRODUCT_MAX_SCATTERS];

  int head_size;  // 0 without such a norm or RoPE
  RopeTask angles;
  Lookup lookups[PRODUCT_MAX_SCATTERS];

  // The steps after the product end here. If this has an index, that picks the rows of `a` and the matrix `b`
  // for each row of `out`.
  LinearIndexedTask indexed;
  IndexFault *fault;
} FusedProduct;

PORTABLE bool range_has(const ColumnRange *range, int column) {
  return column >= range->begin && column < range->end;
}

PORTABLE bool is_indexed(const FusedProduct *product) {
  return product->indexed.index.data;
}

PORTABLE bool is_quantized(const FusedProduct *product) {
  return product->quantized.bits;
}

PORTABLE bool has_row_norm(const FusedProduct *product) {
  return product->result_norm.range.out.data || product->final_norm.range.out.data;
}

PORTABLE bool has_row_steps(const FusedProduct *product) {
  return has_row_norm(product) || product->activation.out.data || product->binary.out.data;
}

PORTABLE bool has_head_steps(const FusedProduct *product) {
  return product->head_size || product->copies[0].out.data || product->scatters[0].data;
}

// The elements of a 16-byte vector.
PORTABLE int pack_lanes(tycho_dtype dtype) {
  return dtype == TYCHO_FLOAT32 ? 4 : 8;
}

// Describes linear_indexed in a product that is all zero, but for its quantised layout.
PORTABLE void describe_indexed(FusedProduct *product, const LinearIndexedTask *task, IndexFault *fault) {
  product->out.data = task->out.data;
  product->out.pitch = task->out.strides[0];
  product->a.data = task->x.data;
  product->b.data = task->weights.data;
  product->b.pitch = task->weights.strides[1];
  product->m = (int)task->out.shape.dims[0];
  product->n = (int)task->weights.shape.dims[1];
  product->k = (int)task->x.shape.dims[2];
  product->alpha = 1;
  product->dtype = task->x.dtype;
  product->batch_invariant = task->batch_invariant;
  product->indexed = *task;
  product->fault = fault;
}

#endif
