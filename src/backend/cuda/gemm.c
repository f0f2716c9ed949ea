// Matrix products through cuBLASLt, with the kernels of gemv.h as further algorithms.
//
// cuBLASLt's epilogues need column-major matrices, and a row-major matrix is the column-major one of its
// transpose. So it computes out^T = b^T a^T: its A is our b, its B our a, and its rows are our columns.
#include <stdio.h>
#include <stdlib.h>

#include "backend/cuda/cublaslt.h"
#include "backend/cuda/gemv.h"

_Static_assert(sizeof(cublasLtMatmulAlgo_t) == sizeof((GemmAlgorithm *)0)->code,
               "an algorithm must fit its code");

struct Gemm {
  int device;
  bool is_usual;  // alpha and beta are floats, and there are no scales
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, c, out;
  const void *bias, *scale_a, *scale_b;  // what `operation` holds
  GemmProblem problem;
};

#define DESCRIBE(call) TRY(lt_check(call, "describing a product"))

static cudaDataType_t data_type(tycho_dtype dtype) {
  switch (dtype) {
    case TYCHO_FLOAT64: return CUDA_R_64F;
    case TYCHO_FLOAT16: return CUDA_R_16F;
    case TYCHO_BFLOAT16: return CUDA_R_16BF;
    case TYCHO_FLOAT8_E4M3: return CUDA_R_8F_E4M3;
    case TYCHO_FLOAT8_E5M2: return CUDA_R_8F_E5M2;
    case TYCHO_INT8: return CUDA_R_8I;
    case TYCHO_INT32: return CUDA_R_32I;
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

// `held` remembers what the descriptor holds, so that a warm loop sets nothing.
static tycho_status set_pointer(const Gemm *gemm, cublasLtMatmulDescAttributes_t attribute, const void **held,
                                const void *pointer) {
  if (*held == pointer) return TYCHO_OK;
  DESCRIBE(lt.MatmulDescSetAttribute(gemm->operation, attribute, &pointer, sizeof pointer));
  *held = pointer;
  return TYCHO_OK;
}

static tycho_status set_bias(Gemm *gemm, const void *bias) {
  return set_pointer(gemm, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &gemm->bias, bias);
}

static tycho_status set_scales(Gemm *gemm, const void *scale_a, const void *scale_b) {
  TRY(set_pointer(gemm, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, &gemm->scale_a, scale_a));
  return set_pointer(gemm, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, &gemm->scale_b, scale_b);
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

static cublasComputeType_t compute_type(const GemmProblem *p) {
  if (p->dtype == TYCHO_FLOAT64) return CUBLAS_COMPUTE_64F;
  if (p->dtype == TYCHO_INT8) return CUBLAS_COMPUTE_32I;
  // The shorter floats fit TF32 as they are.
  return p->tf32 && p->dtype == TYCHO_FLOAT32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// Float8's fast accumulation stays off, as it is by default.
static tycho_status describe(Gemm *gemm) {
  const GemmProblem *p = &gemm->problem;
  DESCRIBE(lt.MatmulDescCreate(&gemm->operation, compute_type(p), data_type(gemm_sum_dtype(p->dtype))));
  TRY(set_choice(gemm, CUBLASLT_MATMUL_DESC_TRANSA, p->b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
  TRY(set_choice(gemm, CUBLASLT_MATMUL_DESC_TRANSB, p->a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
  TRY(set_choice(gemm, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue_of(p)));
  // The heuristics read a pointer only for its presence and alignment.
  const void *stand_in = (const void *)(uintptr_t)GEMM_VECTOR_ALIGNMENT;
  if (p->has_bias) TRY(set_bias(gemm, stand_in));
  if (is_float8(p->dtype)) TRY(set_scales(gemm, stand_in, stand_in));
  TRY(describe_matrix(&gemm->a, p, &p->a, p->dtype, p->m, p->k));
  TRY(describe_matrix(&gemm->b, p, &p->b, p->b_dtype, p->k, p->n));
  if (p->has_c) TRY(describe_matrix(&gemm->c, p, &p->c, p->out_dtype, p->m, p->n));
  return describe_matrix(&gemm->out, p, &p->out, p->out_dtype, p->m, p->n);
}

static tycho_status check_float8(const GemmProblem *p, int device) {
  int capability = cuda_capability(device);
  if (capability < 89) {
    return FAIL(UNSUPPORTED, "float8 needs compute capability 8.9 or more, got %d.%d", capability / 10,
                capability % 10);
  }
  if (p->has_bias && p->out_dtype == TYCHO_FLOAT32) {
    return FAIL(UNSUPPORTED, "cuBLASLt takes only a bfloat16 bias for a float32 product of float8");
  }
  return TYCHO_OK;
}

// A float8 result is left to the epilogue kernel, since the library's rounding is not that of `cast`.
static bool can_give(const GemmProblem *p) {
  if (p->out_dtype == gemm_sum_dtype(p->dtype)) return true;
  return dtype_size(p->out_dtype) == 2 && (p->out_dtype == p->dtype || is_float8(p->dtype));
}

static tycho_status check_support(const GemmProblem *p, int device) {
  if (is_float8(p->dtype)) TRY(check_float8(p, device));
  if (!can_give(p)) {
    return FAIL(UNSUPPORTED, "cuBLASLt cannot give %s from %s", tycho_dtype_name(p->out_dtype),
                tycho_dtype_name(p->dtype));
  }
  if (p->dtype == TYCHO_INT8 && (p->has_c || p->has_bias || p->activation)) {
    return FAIL(UNSUPPORTED, "cuBLASLt promises no exact epilogue for int32");
  }
  if (p->activation == TYCHO_ACTIVATION_GELU_TANH && !p->tf32) {
    return FAIL(UNSUPPORTED, "cuBLASLt's GELU has an approximate tanh");
  }
  return TYCHO_OK;
}

tycho_status cuda_gemm_create(Gemm **gemm, int device, const GemmProblem *problem) {
  TRY(check_support(problem, device));
  cublasLtHandle_t handle = NULL;
  TRY(lt_handle(&handle, device));
  Gemm *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  bool is_usual = problem->dtype != TYCHO_FLOAT64 && !is_narrow(problem->dtype);
  *result = (Gemm){.device = device, .is_usual = is_usual, .problem = *problem, .handle = handle};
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
  alignments[0] = row_alignment(&p->b, p->b_dtype);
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
  bool is_short =
      attribute == CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID || attribute == CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID;
  uint32_t value = 0;  // little-endian, so a shorter attribute fills its low bytes
  size_t written = 0;
  lt.MatmulAlgoConfigGetAttribute(algorithm, attribute, &value, is_short ? sizeof(uint16_t) : sizeof value,
                                  &written);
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

// The name has every attribute of the configuration. The opaque bytes can differ between processes.
static GemmAlgorithm to_algorithm(const cublasLtMatmulHeuristicResult_t *result) {
  const cublasLtMatmulAlgo_t *algo = &result->algo;
  GemmAlgorithm algorithm = {.workspace = result->workspaceSize};
  memcpy(algorithm.code, algo, sizeof algorithm.code);
  (void)snprintf(
      algorithm.name, sizeof algorithm.name,
      "kernel %u, tile %u, stages %u, splits %d, reduction %u, swizzle %u, option %u, inner %u, cluster %u",
      setting(algo, CUBLASLT_ALGO_CONFIG_ID), setting(algo, CUBLASLT_ALGO_CONFIG_TILE_ID),
      setting(algo, CUBLASLT_ALGO_CONFIG_STAGES_ID), (int)setting(algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM),
      setting(algo, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME), setting(algo, CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING),
      setting(algo, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION), setting(algo, CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID),
      setting(algo, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID));
  return algorithm;
}

// No code of the library's starts with all ones.
static const GemmAlgorithm GEMV = {.code = {UINT64_MAX, UINT64_MAX}, .name = "Tycho's kernel for few rows"};
static const GemmAlgorithm SMALL = {.code = {UINT64_MAX, UINT64_MAX, 1},
                                    .name = "Tycho's kernel for small products"};

static bool is_own(const GemmAlgorithm *algorithm) {
  return (algorithm->code[0] & algorithm->code[1]) == UINT64_MAX;
}

static bool is_gemv(const GemmAlgorithm *algorithm) {
  return is_own(algorithm) && algorithm->code[2] == GEMV.code[2];
}

bool cuda_gemm_as_gemv(GemvTask *gemv, const GemmTask *task) {
  if (!is_gemv(task->algorithm)) return false;
  gemv_describe(gemv, &task->gemm->problem, task);
  return true;
}

tycho_status cuda_gemm_algorithms(Gemm *gemm, GemmAlgorithm *algorithms, int capacity, int *count) {
  *count = 0;
  if (gemv_serves(&gemm->problem)) algorithms[(*count)++] = GEMV;
  if (small_gemm_serves(&gemm->problem)) algorithms[(*count)++] = SMALL;
  if (*count == capacity) return TYCHO_OK;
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
  if (status && status != TYCHO_ERROR_UNSUPPORTED) return status;
  for (int i = 0; !status && i < found && *count < capacity; i++) {
    if (results[i].state != CUBLAS_STATUS_SUCCESS || !rounds_once(&gemm->problem, &results[i].algo)) continue;
    algorithms[*count] = to_algorithm(&results[i]);
    if (gemm_find_algorithm(algorithms, *count, algorithms[*count].name) < 0) ++*count;
  }
  return *count ? TYCHO_OK : FAIL(UNSUPPORTED, "cuBLASLt has no kernel for this product");
}

// The library's own check cannot see pointers, so their alignment is compared here.
bool cuda_gemm_accepts(Gemm *gemm, GemmAlgorithm *algorithm) {
  if (is_own(algorithm)) return (is_gemv(algorithm) ? gemv_serves : small_gemm_serves)(&gemm->problem);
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

static tycho_status multiply(Queue queue, const GemmTask *task, void *workspace, const void *alpha,
                             const void *beta) {
  const Gemm *gemm = task->gemm;
  return LT_ON_DEVICE(queue.device, "launching a product",
                      lt.Matmul(gemm->handle, gemm->operation, alpha, task->b, gemm->b, task->a, gemm->a,
                                beta, task->c ? task->c : task->out, layout_of_c(gemm), task->out, gemm->out,
                                (const cublasLtMatmulAlgo_t *)task->algorithm->code, workspace,
                                task->algorithm->workspace, queue.native));
}

static tycho_status multiply_floats(Queue queue, const GemmTask *task, void *workspace) {
  return multiply(queue, task, workspace, &(float){(float)task->alpha}, &(float){(float)task->beta});
}

__attribute__((noinline)) static tycho_status run_unusual(Queue queue, const GemmTask *task,
                                                          void *workspace) {
  tycho_dtype dtype = task->gemm->problem.dtype;
  if (dtype == TYCHO_FLOAT64) return multiply(queue, task, workspace, &task->alpha, &task->beta);
  if (dtype == TYCHO_INT8) return multiply(queue, task, workspace, &(int32_t){1}, &(int32_t){0});
  TRY(set_scales(task->gemm, task->scale_a, task->scale_b));
  return multiply_floats(queue, task, workspace);
}

__attribute__((noinline)) static tycho_status run_own(Queue queue, const GemmTask *task) {
  GemvTask gemv;
  gemv_describe(&gemv, &task->gemm->problem, task);
  return is_gemv(task->algorithm) ? cuda_gemv(queue, &gemv, UNCHAINED) : cuda_small_gemm(queue, &gemv);
}

__attribute__((flatten, hot)) tycho_status cuda_gemm_run(Queue queue, const GemmTask *task, void *workspace) {
  if (is_own(task->algorithm)) return run_own(queue, task);
  TRY(set_bias(task->gemm, task->bias));
  return task->gemm->is_usual ? multiply_floats(queue, task, workspace) : run_unusual(queue, task, workspace);
}

tycho_status cuda_gemm_version(int device, char *version, size_t size) {
  return cuda_cublaslt_version(version, size);
}
