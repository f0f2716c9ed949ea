// Matrix products, and what follows them.
#ifndef TYCHO_BACKEND_GEMM_H
#define TYCHO_BACKEND_GEMM_H

#include <string.h>

#include "backend/activation.h"
#include "base/element.h"
#include "base/layout.h"

// Float8 or int8, as the operands of a product.
PORTABLE bool is_narrow(tycho_dtype dtype) {
  return is_float8(dtype) || dtype == TYCHO_INT8;
}

// What sums of products of such operands run in.
PORTABLE tycho_dtype gemm_sum_dtype(tycho_dtype dtype) {
  return dtype == TYCHO_FLOAT64 ? TYCHO_FLOAT64 : dtype == TYCHO_INT8 ? TYCHO_INT32 : TYCHO_FLOAT32;
}

// A batch of matrices. Each is row-major, or column-major if `transposed`.
typedef struct MatrixFormat {
  int64_t pitch;         // elements between rows, or between columns if transposed
  int64_t batch_stride;  // 0 for a matrix that the batch shares
  int32_t transposed;
  int32_t alignment;  // bytes that the address is a multiple of
} MatrixFormat;

// Which elements of a float8 operand share a scale. With a scale for each row of a and column of b, or for
// each 128 elements of those, the scales are {groups, m} and {groups, n}, and the sums may lose their last
// bits. Only a backend itself poses such problems.
typedef enum GemmScaling { SCALE_BY_TENSOR, SCALE_BY_ROW, SCALE_BY_GROUP } GemmScaling;

// out[m, n] = activation(alpha * a[m, k] * b[k, n] + beta * c + bias). Neither c nor out is transposed.
// The dimensions and pitches are at most INT32_MAX.
//
// With narrow operands b is transposed and a is not, and all rows are as well aligned as packed ones.
typedef struct GemmProblem {
  int64_t m, n, k, batch;
  tycho_dtype dtype, b_dtype, out_dtype;  // of a; of b; of out, c and the bias
  tycho_activation activation;
  GemmScaling scaling;
  bool tf32, has_c, has_bias, batch_invariant;
  MatrixFormat a, b, c, out;
} GemmProblem;

typedef struct GemmAlgorithm {
  uint64_t code[8];  // the backend's own description
  size_t workspace;
  // Tells it from the problem's other algorithms, in every process. Tuning files store it.
  char name[sizeof((tycho_gemm_algorithm *)0)->name];
} GemmAlgorithm;

// The position of the algorithm of that name, or -1.
static inline int gemm_find_algorithm(const GemmAlgorithm *algorithms, int count, const char *name) {
  while (count > 0 && strcmp(algorithms[count - 1].name, name) != 0) count--;
  return count - 1;
}

// A problem with the backend's descriptors for it.
typedef struct Gemm Gemm;

// Of a bias, a scale and the matrices of a narrow product.
#define GEMM_VECTOR_ALIGNMENT 16

typedef struct GemmTask {
  Gemm *gemm;
  const GemmProblem *problem;  // that `gemm` was made for; only a capture needs it
  const GemmAlgorithm *algorithm;
  void *out;
  const void *a, *b, *c, *bias;    // c may be out
  double alpha, beta;              // for int8, alpha is 1
  const float *scale_a, *scale_b;  // in device memory, for float8; NULL stands for 1
} GemmTask;

// out = scale * activation(product + beta * c + bias), for what a GEMM library cannot fuse. The layouts have
// one shape, and any strides and float dtypes. An input may be `out` itself, or all zero if it is absent.
//
// With an int32 `out` the dtypes are integers, and the formula is that of integer_epilogue.
typedef struct EpilogueTask {
  Layout out, product, c, bias;
  double alpha, beta;         // alpha counts only for int32
  double scale;               // 1 unless out is float8
  const float *device_scale;  // a further factor of `scale`, or NULL
  tycho_activation activation;
  bool batch_invariant;
} EpilogueTask;

// activation(alpha * product + beta * c + bias), where the sum wraps as int32 does.
PORTABLE int32_t integer_epilogue(tycho_activation activation, int32_t alpha, int64_t product, int32_t beta,
                                  int64_t c, int64_t bias) {
  int32_t sum =
      (int32_t)((uint32_t)alpha * (uint32_t)product + (uint32_t)beta * (uint32_t)c + (uint32_t)bias);
  return activation == TYCHO_ACTIVATION_RELU && sum < 0 ? 0 : sum;
}

#endif
