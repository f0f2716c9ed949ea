// Describing a product to cuBLASLt, and running it.
#include "backend/cuda/gemm/gemm.h"

#include <stdlib.h>

#include "backend/cuda/gemm/activation.h"
#include "backend/cuda/gemm/invariant.h"
#include "backend/cuda/gemm/product.h"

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

// ReLU is left to finish_activation.
static cublasLtEpilogue_t epilogue_of(const GemmProblem *p) {
  if (p->activation == TYCHO_ACTIVATION_GELU_TANH)
    return p->has_bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  return p->has_bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

static cublasComputeType_t compute_type(const GemmProblem *p) {
  if (p->dtype == TYCHO_FLOAT64) return CUBLAS_COMPUTE_64F;
  if (p->dtype == TYCHO_INT8) return CUBLAS_COMPUTE_32I;
  // The shorter floats fit TF32 as they are.
  return p->tf32 && p->dtype == TYCHO_FLOAT32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// Fast accumulation errs far less than rounding the activations has.
static tycho_status describe_scaling(const Gemm *gemm) {
#if CUBLAS_VER_MAJOR * 100 + CUBLAS_VER_MINOR >= 1209
  bool by_row = gemm->problem.scaling == SCALE_BY_ROW;
  uint32_t mode =
      by_row ? CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F : CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F;
  if (set_choice(gemm, CUBLASLT_MATMUL_DESC_A_SCALE_MODE, mode) == TYCHO_OK &&
      set_choice(gemm, CUBLASLT_MATMUL_DESC_B_SCALE_MODE, mode) == TYCHO_OK) {
    DESCRIBE(lt.MatmulDescSetAttribute(gemm->operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM, &(int8_t){by_row},
                                       sizeof(int8_t)));
    return TYCHO_OK;
  }
#endif
  return FAIL(UNSUPPORTED, "scales for each row need the cuBLASLt of CUDA 12.9");
}

// With one scale for each operand, float8's fast accumulation stays off, as it is by default.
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
  if (p->scaling != SCALE_BY_TENSOR) TRY(describe_scaling(gemm));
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
  return is_half(p->out_dtype) && (p->out_dtype == p->dtype || is_float8(p->dtype));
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
  if (p->activation == TYCHO_ACTIVATION_GELU_TANH && (!p->tf32 || p->batch_invariant)) {
    return FAIL(UNSUPPORTED, "cuBLASLt's GELU has an approximate tanh");
  }
  if (p->activation == TYCHO_ACTIVATION_GELU_TANH && (p->has_c || is_float8(p->dtype))) {
    return FAIL(UNSUPPORTED, "cuBLASLt's GELU gives NaN at minus infinity");
  }
  return TYCHO_OK;
}

tycho_status cuda_gemm_create(Gemm **gemm, int device, const GemmProblem *problem) {
  TRY(check_support(problem, device));
  cublasLtHandle_t handle = NULL;
  TRY(lt_handle(&handle, device));
  Gemm *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  bool is_usual = problem->dtype != TYCHO_FLOAT64 && !is_narrow(problem->dtype) && !problem->activation;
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

static tycho_status multiply_any(Queue queue, const GemmTask *task, void *workspace) {
  tycho_dtype dtype = task->gemm->problem.dtype;
  if (dtype == TYCHO_FLOAT64) return multiply(queue, task, workspace, &task->alpha, &task->beta);
  if (dtype == TYCHO_INT8) return multiply(queue, task, workspace, &(int32_t){1}, &(int32_t){0});
  if (is_float8(dtype)) TRY(set_scales(task->gemm, task->scale_a, task->scale_b));
  return multiply_floats(queue, task, workspace);
}

__attribute__((noinline)) static tycho_status run_unusual(Queue queue, const GemmTask *task,
                                                          void *workspace) {
  const GemmProblem *problem = &task->gemm->problem;
  TRY(multiply_any(queue, task, workspace));
  return problem->activation ? finish_activation(queue, problem, task) : TYCHO_OK;
}

__attribute__((noinline)) static tycho_status run_own(Queue queue, const GemmTask *task, void *workspace) {
  if (task->algorithm->code[2] == OWN_INVARIANT)
    return cuda_invariant_gemm(queue, &task->gemm->problem, task, workspace);
  if (!is_own_product(task->algorithm)) return cuda_dots(queue, &task->gemm->problem, task);
  FusedProduct product;
  describe_product(&product, &task->gemm->problem, task);
  return launch_product(queue, &product, workspace, UNCHAINED);
}

__attribute__((flatten, hot)) tycho_status cuda_gemm_run(Queue queue, const GemmTask *task, void *workspace) {
  if (is_own(task->algorithm)) return run_own(queue, task, workspace);
  TRY(set_bias(task->gemm, task->bias));
  return task->gemm->is_usual ? multiply_floats(queue, task, workspace) : run_unusual(queue, task, workspace);
}
