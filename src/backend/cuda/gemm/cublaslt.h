// cuBLASLt, loaded on first use: it takes up to a second and 149 MB, which a program without products is
// spared.
#ifndef TYCHO_BACKEND_CUDA_CUBLASLT_H
#define TYCHO_BACKEND_CUDA_CUBLASLT_H

#include <cublasLt.h>

#include "backend/cuda/cuda.h"

// clang-format off
#define FOR_EACH_LT_FUNCTION(X)                                                                  \
  X(Create) X(GetStatusName) X(GetVersion) X(Matmul)                                             \
  X(MatmulAlgoCapGetAttribute) X(MatmulAlgoCheck) X(MatmulAlgoConfigGetAttribute)                \
  X(MatmulAlgoGetHeuristic) X(MatmulDescCreate) X(MatmulDescDestroy) X(MatmulDescSetAttribute)   \
  X(MatmulPreferenceCreate) X(MatmulPreferenceDestroy) X(MatmulPreferenceSetAttribute)           \
  X(MatrixLayoutCreate) X(MatrixLayoutDestroy) X(MatrixLayoutSetAttribute)
// clang-format on

#define LT_POINTER(name) \
  __typeof__(cublasLt##name) *name;  // NOLINT(bugprone-macro-parentheses): a declarator

typedef struct LtFunctions {
  FOR_EACH_LT_FUNCTION(LT_POINTER)
} LtFunctions;

// Valid once lt_handle has succeeded.
extern LtFunctions lt;

// The device's one handle. It is never destroyed, since that would wait for the whole device.
tycho_status lt_handle(cublasLtHandle_t *handle, int device);

tycho_status lt_check(cublasStatus_t result, const char *action);

// ON_DEVICE for a call of cuBLASLt.
#define LT_ON_DEVICE(device, action, call) IN_CONTEXT(device, lt_check, action, call)

#endif
