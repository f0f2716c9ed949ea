// Matrix products through cuBLASLt, with the kernels of product.h as further algorithms.
//
// cuBLASLt's epilogues need column-major matrices, and a row-major matrix is the column-major one of its
// transpose. So it computes out^T = b^T a^T: its A is our b, its B our a, and its rows are our columns.
#ifndef TYCHO_BACKEND_CUDA_GEMM_H
#define TYCHO_BACKEND_CUDA_GEMM_H

#include "backend/cuda/gemm/cublaslt.h"

struct Gemm {
  int device;
  bool is_usual;  // alpha and beta are floats, and there is no scale or activation
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, c, out;
  const void *bias, *scale_a, *scale_b;  // what `operation` holds
  GemmProblem problem;
};

#define DESCRIBE(call) TRY(lt_check(call, "describing a product"))

PORTABLE cublasLtMatrixLayout_t layout_of_c(const Gemm *gemm) {
  return gemm->c ? gemm->c : gemm->out;
}

// The codes of Tycho's own kernels start with two words of all ones, unlike the library's. Then comes one of
// these, or a ProductKernel.
enum { OWN_DOTS, OWN_INVARIANT = 255 };

PORTABLE bool is_own(const GemmAlgorithm *algorithm) {
  return (algorithm->code[0] & algorithm->code[1]) == UINT64_MAX;
}

PORTABLE bool is_own_product(const GemmAlgorithm *algorithm) {
  return is_own(algorithm) && algorithm->code[2] != OWN_DOTS && algorithm->code[2] != OWN_INVARIANT;
}

#endif
