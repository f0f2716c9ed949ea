// Matrix products through cuBLASLt.
//
// Its epilogues need column-major matrices, and a row-major matrix is the column-major one of its transpose.
// So it computes out^T = b^T a^T: its A is our b, its B our a, and its rows are our columns.
#include <stdio.h>
#include <stdlib.h>

#include "backend/cuda/cublaslt.h"

_Static_assert(sizeof(cublasLtMatmulAlgo_t) == sizeof((GemmAlgorithm *)0)->code,
               "an algorithm must fit its code");

struct Gemm {
  int device;
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, c, out;
  const void *bias;  // what `operation` holds
  GemmProblem problem;
};

#define DESCRIBE(call) TRY(lt_check(call, "describing a product"))

static cudaDataType_t data_type(tycho_dtype dtype) {
  switch (dtype) {
    case TYCHO_FLOAT64: return CUDA_R_64F;
    case TYCHO_FLOAT16: return CUDA_R_16F;
    case TYCHO_BFLOAT16: return CUDA_R_16BF;
    default: return CUDA_R_32F;
  }
}

static tycho_status describe_matrix(cublasLtMatrixLayout_t *layout, const GemmProblem *problem,
                                    const MatrixFormat *format, tycho_dtype dtype, int64_t rows,
                                    int64_t columns) {
  int64_t inner = format->transposed ? rows : columns, outer = format->transposed ? columns : rows;
  DESCRIBE(lt.MatrixLayoutCreate(layout, data_type(dtype), (uint64_t)inner, (uint64_t)outer, format->pitch));
  if (problem->batch == 1) return TYCHO_OK;
  int32_t batch = (int32_t)problem->batch;
  DESCRIBE(lt.MatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch));
  DESCRIBE(lt.MatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                       &format->batch_stride, sizeof format->batch_stride));
  return TYCHO_OK;
}

static tycho_status set_choice(const Gemm *gemm, cublasLtMatmulDescAttributes_t attribute, uint32_t value) {
  return lt_check(lt.MatmulDescSetAttribute(gemm->operation, attribute, &value, sizeof value),
                  "describing a product");
}

static tycho_status set_bias(Gemm *gemm, const void *bias) {
  DESCRIBE(lt.MatmulDescSetAttribute(gemm->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
  gemm->bias = bias;
  return TYCHO_OK;
}

static cublasLtEpilogue_t epilogue_of(const GemmProblem *p) {
  switch (p->activation) {
    case TYCHO_ACTIVATION_RELU: return p->has_bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
    case TYCHO_ACTIVATION_GELU_TANH:
      return p->has_bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
    default: return p->has_bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
  }
}

static const MatrixFormat *format_of_c(const GemmProblem *problem) {
  return problem->has_c ? &problem->c : &problem->out;
}

static cublasLtMatrixLayout_t layout_of_c(const Gemm *gemm) {
  return gemm->c ? gemm->c : gemm->out;
}

static tycho_status describe(Gemm *gemm) {
  const GemmProblem *p = &gemm->problem;
  bool wide = p->dtype == TYCHO_FLOAT64;
  bool rounds = p->tf32 && p->dtype == TYCHO_FLOAT32;  // the half types fit TF32 as they are
  cublasComputeType_t compute = wide     ? CUBLAS_COMPUTE_64F
                                : rounds ? CUBLAS_COMPUTE_32F_FAST_TF32
                                         : CUBLAS_COMPUTE_32F;
  DESCRIBE(lt.MatmulDescCreate(&gemm->operation, compute, wide ? CUDA_R_64F : CUDA_R_32F));
  TRY(set_choice(gemm, CUBLASLT_MATMUL_DESC_TRANSA, p->b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
  TRY(set_choice(gemm, CUBLASLT_MATMUL_DESC_TRANSB, p->a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
  TRY(set_choice(gemm, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_of(p)));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the heuristics read the pointer only for its alignment
  if (p->has_bias) TRY(set_bias(gemm, (const void *)(uintptr_t)GEMM_BIAS_ALIGNMENT));
  TRY(describe_matrix(&gemm->a, p, &p->a, p->dtype, p->m, p->k));
  TRY(describe_matrix(&gemm->b, p, &p->b, p->dtype, p->k, p->n));
  if (p->has_c) TRY(describe_matrix(&gemm->c, p, &p->c, p->out_dtype, p->m, p->n));
  return describe_matrix(&gemm->out, p, &p->out, p->out_dtype, p->m, p->n);
}

static tycho_status check_support(const GemmProblem *p) {
  bool half = dtype_size(p->dtype) == 2;
  if (p->out_dtype != p->dtype && !(half && p->out_dtype == TYCHO_FLOAT32)) {
    return FAIL(UNSUPPORTED, "cuBLASLt cannot give %s from %s", tycho_dtype_name(p->out_dtype),
                tycho_dtype_name(p->dtype));
  }
  if (p->activation == TYCHO_ACTIVATION_GELU_TANH && !p->tf32) {
    return FAIL(UNSUPPORTED, "cuBLASLt's GELU has an approximate tanh");
  }
  return TYCHO_OK;
}

tycho_status cuda_gemm_create(Gemm **gemm, int device, const GemmProblem *problem) {
  TRY(check_support(problem));
  cublasLtHandle_t handle = NULL;
  TRY(lt_handle(&handle, device));
  Gemm *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = (Gemm){.device = device, .problem = *problem, .handle = handle};
  tycho_status status = describe(result);
  if (status) cuda_gemm_destroy(result);
  *gemm = status ? NULL : result;
  return status;
}

void cuda_gemm_destroy(Gemm *gemm) {
  cublasLtMatrixLayout_t layouts[] = {gemm->a, gemm->b, gemm->c, gemm->out};
  for (int i = 0; i < 4; i++) {
    if (layouts[i]) lt.MatrixLayoutDestroy(layouts[i]);
  }
  if (gemm->operation) lt.MatmulDescDestroy(gemm->operation);
  free(gemm);
}

// What every row of every matrix in the batch is aligned to, where that is less than kernels can ask for.
static uint32_t row_alignment(const MatrixFormat *format, tycho_dtype dtype) {
  uint64_t bits = (uint64_t)((format->pitch | format->batch_stride) * dtype_size(dtype) | format->alignment);
  uint64_t lowest = bits & (0 - bits);
  return lowest < 16 ? (uint32_t)lowest : (uint32_t)format->alignment;
}

// Of cuBLASLt's A, B, C and D. Kernels load C as they store D, so the two share the worse value.
static void list_alignments(uint32_t alignments[4], const GemmProblem *p) {
  uint32_t c = row_alignment(format_of_c(p), p->out_dtype), out = row_alignment(&p->out, p->out_dtype);
  alignments[0] = row_alignment(&p->b, p->dtype);
  alignments[1] = row_alignment(&p->a, p->dtype);
  alignments[2] = alignments[3] = c < out ? c : out;
}

static tycho_status state_preferences(cublasLtMatmulPreference_t preference, const Gemm *gemm) {
  uint64_t workspace = (uint64_t)(cuda_generation(gemm->device) >= 9 ? 32 : 4) << 20;
  DESCRIBE(lt.MatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace,
                                           sizeof workspace));
  // The other schemes add the parts of a split sum in the output's dtype.
  uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, alignments[4];
  DESCRIBE(lt.MatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &schemes,
                                           sizeof schemes));
  list_alignments(alignments, &gemm->problem);
  for (unsigned i = 0; i < 4; i++) {
    DESCRIBE(lt.MatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i,
                                             &alignments[i], sizeof alignments[i]));
  }
  return TYCHO_OK;
}

static unsigned setting(const cublasLtMatmulAlgo_t *algorithm,
                        cublasLtMatmulAlgoConfigAttributes_t attribute) {
  uint32_t value = 0;
  size_t written = 0;
  lt.MatmulAlgoConfigGetAttribute(algorithm, attribute, &value, sizeof value, &written);
  return value;
}

// ReLU gives the same result before and after rounding.
static bool may_round_twice(const GemmProblem *p) {
  return dtype_size(p->out_dtype) == 2 && (p->has_bias || p->activation == TYCHO_ACTIVATION_GELU_TANH);
}

// Many kernels leave the bias or GELU to a second pass, over a sum already rounded to the output's dtype, and
// no attribute tells which. By measurement, Hopper's own family never does, and the others add a lone bias in
// time unless they split the sum.
static bool rounds_once(const GemmProblem *p, const cublasLtMatmulAlgo_t *algo) {
  enum { HOPPER_FAMILY = 66 };
  if (!may_round_twice(p) || setting(algo, CUBLASLT_ALGO_CONFIG_ID) == HOPPER_FAMILY) return true;
  return !p->has_c && p->activation != TYCHO_ACTIVATION_GELU_TANH &&
         setting(algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM) <= 1;
}

static GemmAlgorithm to_algorithm(const cublasLtMatmulHeuristicResult_t *result) {
  const cublasLtMatmulAlgo_t *algo = &result->algo;
  GemmAlgorithm algorithm = {.workspace = result->workspaceSize};
  memcpy(algorithm.code, algo, sizeof algorithm.code);
  (void)snprintf(algorithm.name, sizeof algorithm.name, "kernel %u, tile %u, stages %u, splits %d, option %u",
                 setting(algo, CUBLASLT_ALGO_CONFIG_ID), setting(algo, CUBLASLT_ALGO_CONFIG_TILE_ID),
                 setting(algo, CUBLASLT_ALGO_CONFIG_STAGES_ID),
                 (int)setting(algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM),
                 setting(algo, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION));
  return algorithm;
}

tycho_status cuda_gemm_algorithms(Gemm *gemm, GemmAlgorithm *algorithms, int capacity, int *count) {
  cublasLtMatmulPreference_t preference = NULL;
  DESCRIBE(lt.MatmulPreferenceCreate(&preference));
  cublasLtMatmulHeuristicResult_t results[TYCHO_GEMM_MAX_ALGORITHMS];
  int found = 0, wanted = may_round_twice(&gemm->problem) ? TYCHO_GEMM_MAX_ALGORITHMS : capacity;
  tycho_status status = state_preferences(preference, gemm);
  if (!status) {
    status = LT_ON_DEVICE(
        gemm->device, "choosing a kernel",
        lt.MatmulAlgoGetHeuristic(gemm->handle, gemm->operation, gemm->b, gemm->a, layout_of_c(gemm),
                                  gemm->out, preference, wanted, results, &found));
  }
  lt.MatmulPreferenceDestroy(preference);
  if (status) return status;
  *count = 0;
  for (int i = 0; i < found && *count < capacity; i++) {
    if (results[i].state != CUBLAS_STATUS_SUCCESS || !rounds_once(&gemm->problem, &results[i].algo)) continue;
    algorithms[(*count)++] = to_algorithm(&results[i]);
  }
  return *count ? TYCHO_OK : FAIL(UNSUPPORTED, "cuBLASLt has no kernel for this product");
}

// The library's own check cannot see pointers, so their alignment is compared here.
bool cuda_gemm_accepts(Gemm *gemm, GemmAlgorithm *algorithm) {
  const cublasLtMatmulAlgo_t *algo = (const cublasLtMatmulAlgo_t *)algorithm->code;
  if (!rounds_once(&gemm->problem, algo)) return false;
  uint32_t alignments[4];
  list_alignments(alignments, &gemm->problem);
  for (unsigned i = 0; i < 4; i++) {
    uint32_t needed = UINT32_MAX;
    size_t written = 0;
    lt.MatmulAlgoCapGetAttribute(algo, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES + i, &needed, sizeof needed,
                                 &written);
    if (alignments[i] < 16 || alignments[i] < needed) return false;
  }
  cublasLtMatmulHeuristicResult_t result;
  if (LT_ON_DEVICE(gemm->device, "checking a kernel",
                   lt.MatmulAlgoCheck(gemm->handle, gemm->operation, gemm->b, gemm->a, layout_of_c(gemm),
                                      gemm->out, algo, &result))) {
    return false;
  }
  algorithm->workspace = result.workspaceSize;
  return true;
}

__attribute__((flatten)) tycho_status cuda_gemm_run(Queue queue, const GemmTask *task, void *workspace) {
  Gemm *gemm = task->gemm;
  if (task->bias != gemm->bias) TRY(set_bias(gemm, task->bias));
  float alpha = (float)task->alpha, beta = (float)task->beta;
  bool wide = gemm->problem.dtype == TYCHO_FLOAT64;
  return LT_ON_DEVICE(
      queue.device, "launching a product",
      lt.Matmul(gemm->handle, gemm->operation, wide ? (const void *)&task->alpha : &alpha, task->b, gemm->b,
                task->a, gemm->a, wide ? (const void *)&task->beta : &beta, task->c ? task->c : task->out,
                layout_of_c(gemm), task->out, gemm->out, (const cublasLtMatmulAlgo_t *)task->algorithm->code,
                workspace, task->algorithm->workspace, queue.native));
}

tycho_status cuda_gemm_version(int device, char *version, size_t size) {
  return FAIL(UNSUPPORTED, "no version yet");
}
