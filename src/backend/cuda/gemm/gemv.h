// Tycho's GEMV: a product of a few rows of float16 or bfloat16, with the steps that a graph may fuse into it.
//
// Each step stores its result and passes on the rounded value, just as its own kernel would. So fusing
// changes no bit, and nobody needs to know which results are still wanted.
#ifndef TYCHO_BACKEND_CUDA_GEMV_H
#define TYCHO_BACKEND_CUDA_GEMV_H

#include "backend/cuda/cuda.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  GEMV_MAX_ROWS = 8,
  GEMV_LANES = 8,             // of a 16-byte vector; also the columns of half a tile
  GEMV_MAX_SCATTERS = 2,      // keys and values
  GEMV_MAX_STAGED = 21 << 10  // elements of the rows that it normalizes, with the norm's weight and bias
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

// A thread finishes two columns at once, `distance` apart. A step is absent if its `out` is.
typedef struct GemvTask {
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
  Scatter scatters[GEMV_MAX_SCATTERS];

  RopeTask angles;
  Lookup lookups[GEMV_MAX_SCATTERS];
} GemvTask;

bool gemv_can_describe(const GemmProblem *problem);
void gemv_describe(GemvTask *gemv, const GemmProblem *problem, const GemmTask *task);

bool gemv_serves(const GemmProblem *problem);
tycho_status cuda_gemv(Queue queue, const GemvTask *task, Chaining chaining);

// The kernel for small products of more rows takes the same task, without further steps.
bool small_gemm_serves(const GemmProblem *problem);
tycho_status cuda_small_gemm(Queue queue, const GemvTask *task);

// The kernel for a batch of dot products.
bool dots_serve(const GemmProblem *problem);
tycho_status cuda_dots(Queue queue, const GemmProblem *problem, const GemmTask *task);

// Describes a run whose algorithm is this product, and returns false for any other.
bool cuda_gemm_as_gemv(GemvTask *gemv, const GemmTask *task);

#ifdef __cplusplus
}
#endif

#endif
