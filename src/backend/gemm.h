// Matrix products, and what follows them.
#ifndef TYCHO_BACKEND_GEMM_H
#define TYCHO_BACKEND_GEMM_H

#include "backend/activation.h"
#include "base/element.h"
#include "base/layout.h"

// A batch of matrices. Each is row-major, or column-major if `transposed`.
typedef struct MatrixFormat {
  int64_t pitch;         // elements between rows, or between columns if transposed
  int64_t batch_stride;  // 0 for a matrix that the batch shares
  int32_t transposed;
  int32_t alignment;  // bytes that the address is a multiple of
} MatrixFormat;

// out[m, n] = activation(alpha * a[m, k] * b[k, n] + beta * c + bias). Neither c nor out is transposed.
// The dimensions and pitches are at most INT32_MAX.
typedef struct GemmProblem {
  int64_t m, n, k, batch;
  tycho_dtype dtype, out_dtype;  // c and bias have out_dtype
  tycho_activation activation;
  bool tf32, has_c, has_bias;
  MatrixFormat a, b, c, out;
} GemmProblem;

typedef struct GemmAlgorithm {
  uint64_t code[8];  // the backend's own description
  size_t workspace;
  char name[sizeof((tycho_gemm_algorithm *)0)->name];
} GemmAlgorithm;

// A problem with the backend's descriptors for it.
typedef struct Gemm Gemm;

#define GEMM_BIAS_ALIGNMENT 16

typedef struct GemmTask {
  Gemm *gemm;
  const GemmAlgorithm *algorithm;
  void *out;
  const void *a, *b, *c, *bias;  // c may be out
  double alpha, beta;
} GemmTask;

// out = activation(product + beta * c + bias), for what a GEMM library cannot fuse. The layouts have one
// shape, and any strides and float dtypes. An input may be `out` itself, or all zero if it is absent.
typedef struct EpilogueTask {
  Layout out, product, c, bias;
  double beta;
  tycho_activation activation;
} EpilogueTask;

#endif
