// Which algorithms can run a product: Tycho's own kernels, and those of cuBLASLt that round only once.
#include <stdio.h>
#include <string.h>

#include "backend/cuda/gemm/gemm.h"
#include "backend/cuda/gemm/invariant.h"
#include "backend/cuda/gemm/product.h"

_Static_assert(sizeof(cublasLtMatmulAlgo_t) == sizeof((GemmAlgorithm *)0)->code,
               "an algorithm must fit its code");

static const MatrixFormat *format_of_c(const GemmProblem *problem) {
  return problem->has_c ? &problem->c : &problem->out;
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
  return is_half(p->out_dtype) && (p->has_bias || p->activation == TYCHO_ACTIVATION_GELU_TANH);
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

static const GemmAlgorithm PRODUCTS[] = {
    [PRODUCT_GEMV] = {.code = {UINT64_MAX, UINT64_MAX, PRODUCT_GEMV}, .name = "Tycho's kernel for few rows"},
    [PRODUCT_SMALL] = {.code = {UINT64_MAX, UINT64_MAX, PRODUCT_SMALL},
                       .name = "Tycho's kernel for small products"},
    [PRODUCT_TILED] = {.code = {UINT64_MAX, UINT64_MAX, PRODUCT_TILED}, .name = "Tycho's tiled kernel"},
};
static const GemmAlgorithm DOTS = {.code = {UINT64_MAX, UINT64_MAX, OWN_DOTS},
                                   .name = "Tycho's kernel for dot products"};
static const GemmAlgorithm INVARIANT = {.code = {UINT64_MAX, UINT64_MAX, OWN_INVARIANT},
                                        .name = "Tycho's batch-invariant kernel"};

tycho_status cuda_gemm_algorithms(Gemm *gemm, GemmAlgorithm *algorithms, int capacity, int *count) {
  *count = 0;
  size_t workspace = 0;
  ProductKernel own = choose_for_problem(&workspace, &gemm->problem, gemm->device);
  if (own) {
    algorithms[(*count)++] = PRODUCTS[own];
    algorithms->workspace = workspace;
  } else if (gemm->problem.batch_invariant && gemm->problem.dtype != TYCHO_INT8) {  // whose sums are exact
    algorithms[(*count)++] = INVARIANT;
    return invariant_workspace(&algorithms->workspace, &gemm->problem, gemm->device);
  } else if (dots_serve(&gemm->problem)) {
    algorithms[(*count)++] = DOTS;
  }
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
  if (is_own_product(algorithm))
    return choose_for_problem(&algorithm->workspace, &gemm->problem, gemm->device) == algorithm->code[2];
  if (is_own(algorithm)) return dots_serve(&gemm->problem);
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
