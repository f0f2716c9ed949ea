// Plain products. In float32 and the half types, gemm_dots.c takes a layer with few rows, and packed_simd.c
// any layout, and int8. OpenBLAS computes float64, float8 by way of float64, and float32 where those two do
// not suit. `ops` builds every other product from these.
#include <cblas.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/gemm/gemm_dots.h"
#include "backend/cpu/gemm/gemm_float8.h"
#include "backend/cpu/gemm/packed.h"
#include "base/thread.h"

struct Gemm {
  GemmProblem problem;
};

// An algorithm's code is its method, and for dot products their SimdLevel.
typedef enum Method { LIBRARY, PACKED, PACKED_BF16, DOTS, METHODS } Method;

typedef struct Product {
  GemmProblem problem;
  GemmTask task;
  void *workspace;
  Method method;
  SimdLevel level;  // for dot products
} Product;

// OpenBLAS ends the process when more threads are inside it than it has buffers for.
enum { MAX_CONCURRENT_PRODUCTS = 8 };
static sem_t seats;

// Before a fork OpenBLAS stops its threads, and a product that is using them would never end. Two forks must
// not each hold some of the seats.
static pthread_mutex_t forking = PTHREAD_MUTEX_INITIALIZER;

static void take_all_seats(void) {
  pthread_mutex_lock(&forking);
  for (int i = 0; i < MAX_CONCURRENT_PRODUCTS; i++) semaphore_take(&seats);
}

static void give_all_seats(void) {
  for (int i = 0; i < MAX_CONCURRENT_PRODUCTS; i++) sem_post(&seats);
  pthread_mutex_unlock(&forking);
}

static void open_seats(void) {
  sem_init(&seats, 0, MAX_CONCURRENT_PRODUCTS);
  (void)pthread_atfork(take_all_seats, give_all_seats, give_all_seats);
}

static CBLAS_TRANSPOSE transpose_flag(const MatrixFormat *format) {
  return format->transposed ? CblasTrans : CblasNoTrans;
}

static void multiply_by_library(const void *arguments) {
  const Product *product = arguments;
  const GemmProblem *p = &product->problem;
  const GemmTask *task = &product->task;
  CBLAS_TRANSPOSE op_a = transpose_flag(&p->a), op_b = transpose_flag(&p->b);
  int m = (int)p->m, n = (int)p->n, k = (int)p->k;
  int lda = (int)p->a.pitch, ldb = (int)p->b.pitch, ldo = (int)p->out.pitch;
  semaphore_take(&seats);
  for (int64_t i = 0; i < p->batch; i++) {
    int64_t a = i * p->a.batch_stride, b = i * p->b.batch_stride, out = i * p->out.batch_stride;
    if (is_float8(p->dtype)) {
      float8_multiply(p, task, i, product->workspace);
    } else if (p->dtype == TYCHO_FLOAT64) {
      cblas_dgemm(CblasRowMajor, op_a, op_b, m, n, k, task->alpha, (const double *)task->a + a, lda,
                  (const double *)task->b + b, ldb, 0, (double *)task->out + out, ldo);
    } else {
      cblas_sgemm(CblasRowMajor, op_a, op_b, m, n, k, (float)task->alpha, (const float *)task->a + a, lda,
                  (const float *)task->b + b, ldb, 0, (float *)task->out + out, ldo);
    }
  }
  sem_post(&seats);
}

static void multiply_by_dots(const void *arguments) {
  const Product *product = arguments;
  dots_multiply(product->level, &product->problem, &product->task, product->workspace);
}

static void multiply_packed(const void *arguments) {
  const Product *product = arguments;
  SIMD_CHOOSE(packed_multiply)(&product->problem, &product->task, product->method == PACKED_BF16);
}

static bool can_multiply(Method method, const GemmProblem *problem) {
  bool needs_own_kernel = is_half(problem->dtype) || problem->dtype == TYCHO_INT8;
  if (method == PACKED) return needs_own_kernel || problem->dtype == TYCHO_FLOAT32;
  if (method == PACKED_BF16) return packed_can_use_bf16(problem);
  return method == DOTS ? dots_can_multiply(problem) : !needs_own_kernel;
}

tycho_status cpu_gemm_create(Gemm **gemm, int device, const GemmProblem *problem) {
  if (problem->out_dtype != gemm_sum_dtype(problem->dtype) || problem->has_c || problem->has_bias ||
      problem->activation) {
    return FAIL(UNSUPPORTED, "the CPU has only plain products");
  }
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_seats);
  *gemm = malloc(sizeof **gemm);
  if (!*gemm) return OUT_OF_HOST_MEMORY();
  (*gemm)->problem = *problem;
  return TYCHO_OK;
}

static GemmAlgorithm library_algorithm(const GemmProblem *p) {
  if (is_float8(p->dtype)) return (GemmAlgorithm){.name = "dgemm in tiles", .workspace = float8_workspace(p)};
  return p->dtype == TYCHO_FLOAT64 ? (GemmAlgorithm){.name = "dgemm"} : (GemmAlgorithm){.name = "sgemm"};
}

static Method default_method(const GemmProblem *p) {
  if (dots_are_fastest(p)) return DOTS;
  if (packed_prefers_bf16(p)) return PACKED_BF16;
  if (!can_multiply(LIBRARY, p)) return PACKED;
  // OpenBLAS has threads of its own, which compete with the backend's, and on a processor newer than itself
  // it falls back to the kernels of one that has no AVX. Nor is it batch-invariant.
  return can_multiply(PACKED, p) && (simd_level() > SIMD_BASELINE || p->batch_invariant) ? PACKED : LIBRARY;
}

static void list_algorithms(Method method, const GemmProblem *p, GemmAlgorithm *algorithms, int capacity,
                            int *count) {
  if (!can_multiply(method, p) || *count == capacity) return;
  if (method == LIBRARY) algorithms[(*count)++] = library_algorithm(p);
  if (method == PACKED) algorithms[(*count)++] = (GemmAlgorithm){.code = {PACKED}, .name = "packed"};
  if (method == PACKED_BF16)
    algorithms[(*count)++] = (GemmAlgorithm){.code = {PACKED_BF16}, .name = "packed, AVX-512 BF16"};
  for (int level = (int)simd_level(); method == DOTS && level >= 0 && *count < capacity; level--) {
    GemmAlgorithm *algorithm = &algorithms[(*count)++];
    *algorithm = (GemmAlgorithm){.code = {DOTS, (uint64_t)level}, .workspace = dots_workspace(p)};
    (void)snprintf(algorithm->name, sizeof algorithm->name, "%s", dots_name((SimdLevel)level));
  }
}

tycho_status cpu_gemm_algorithms(Gemm *gemm, GemmAlgorithm *algorithms, int capacity, int *count) {
  Method first = default_method(&gemm->problem);
  *count = 0;
  for (Method i = 0; i < METHODS; i++)
    list_algorithms((first + i) % METHODS, &gemm->problem, algorithms, capacity, count);
  return TYCHO_OK;
}

bool cpu_gemm_accepts(Gemm *gemm, GemmAlgorithm *algorithm) {
  return can_multiply((Method)algorithm->code[0], &gemm->problem);
}

tycho_status cpu_gemm_run(Queue queue, const GemmTask *task, void *workspace) {
  static void (*const MULTIPLY[METHODS])(const void *) = {[LIBRARY] = multiply_by_library,
                                                          [PACKED] = multiply_packed,
                                                          [PACKED_BF16] = multiply_packed,
                                                          [DOTS] = multiply_by_dots};
  const uint64_t *code = task->algorithm->code;
  Product product = {task->gemm->problem, *task, workspace, (Method)code[0], (SimdLevel)code[1]};
  return cpu_enqueue(queue, MULTIPLY[code[0]], &product, sizeof product);
}

void cpu_gemm_destroy(Gemm *gemm) {
  free(gemm);
}

tycho_status cpu_gemm_version(char *version, size_t size) {
  // Such as "OpenBLAS 0.3.21 DYNAMIC_ARCH Haswell".
  const char *config = openblas_get_config(), *number = config + strcspn(config, "0123456789");
  (void)snprintf(version, size, "%.*s", (int)strcspn(number, " "), number);
  return TYCHO_OK;
}
