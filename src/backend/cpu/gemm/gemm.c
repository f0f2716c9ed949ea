// Plain products. OpenBLAS computes float32 and float64, and the narrow types by way of float64. gemm_dots.c
// takes the layout of a layer, in float32 and the half types. `ops` builds every other product from these.
#include <cblas.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/gemm/gemm_dots.h"
#include "backend/cpu/gemm/gemm_narrow.h"
#include "base/thread.h"

struct Gemm {
  GemmProblem problem;
};

typedef struct Product {
  GemmProblem problem;
  GemmTask task;
  void *workspace;
  const DotsKernel *kernel;  // NULL for OpenBLAS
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
    if (is_narrow(p->dtype)) {
      narrow_multiply(p, task, i, product->workspace);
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
  for (int64_t i = 0; i < product->problem.batch; i++)
    dots_multiply(product->kernel, &product->problem, &product->task, i, product->workspace);
}

static bool library_can_multiply(const GemmProblem *problem) {
  return !is_half(problem->dtype);
}

tycho_status cpu_gemm_create(Gemm **gemm, int device, const GemmProblem *problem) {
  if (problem->out_dtype != gemm_sum_dtype(problem->dtype) || problem->has_c || problem->has_bias ||
      problem->activation) {
    return FAIL(UNSUPPORTED, "the CPU has only plain products");
  }
  if (!library_can_multiply(problem) && !dots_can_multiply(problem))
    return FAIL(UNSUPPORTED, "the CPU multiplies half types only along k");
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_seats);
  *gemm = malloc(sizeof **gemm);
  if (!*gemm) return OUT_OF_HOST_MEMORY();
  (*gemm)->problem = *problem;
  return TYCHO_OK;
}

// An algorithm's code is 0 for OpenBLAS, and counts the kernels of gemm_dots.c from 1.
static const DotsKernel *kernel_of(const GemmAlgorithm *algorithm) {
  return algorithm->code[0] ? dots_kernel(algorithm->code[0] - 1) : NULL;
}

static GemmAlgorithm library_algorithm(const GemmProblem *p) {
  if (is_narrow(p->dtype)) return (GemmAlgorithm){.name = "dgemm in tiles", .workspace = narrow_workspace(p)};
  return p->dtype == TYCHO_FLOAT64 ? (GemmAlgorithm){.name = "dgemm"} : (GemmAlgorithm){.name = "sgemm"};
}

static bool prefers_dots(const GemmProblem *p) {
  if (!dots_can_multiply(p)) return false;
  int64_t few_rows = dots_kernel(0)->few_rows;
  // A dot product ends by adding up its lanes, and a short one costs little else.
  if (p->m <= few_rows) return p->k >= 4 * p->m;
  // On a processor newer than itself, OpenBLAS falls back to the kernels of one that has no AVX.
  return p->k >= 4 * few_rows && dots_kernel(0) != &dots_portable &&
         !strcmp(openblas_get_corename(), "Prescott");
}

tycho_status cpu_gemm_algorithms(Gemm *gemm, GemmAlgorithm *algorithms, int capacity, int *count) {
  const GemmProblem *p = &gemm->problem;
  bool library = library_can_multiply(p), library_first = library && !prefers_dots(p);
  *count = 0;
  if (library_first) algorithms[(*count)++] = library_algorithm(p);
  for (uint64_t i = 0; dots_can_multiply(p) && dots_kernel(i) && *count < capacity; i++) {
    GemmAlgorithm *algorithm = &algorithms[(*count)++];
    *algorithm = (GemmAlgorithm){.code = {i + 1}, .workspace = dots_workspace(p)};
    (void)snprintf(algorithm->name, sizeof algorithm->name, "%s", dots_kernel(i)->name);
  }
  if (library && !library_first && *count < capacity) algorithms[(*count)++] = library_algorithm(p);
  return TYCHO_OK;
}

bool cpu_gemm_accepts(Gemm *gemm, GemmAlgorithm *algorithm) {
  return kernel_of(algorithm) ? dots_can_multiply(&gemm->problem) : library_can_multiply(&gemm->problem);
}

tycho_status cpu_gemm_run(Queue queue, const GemmTask *task, void *workspace) {
  Product product = {task->gemm->problem, *task, workspace, kernel_of(task->algorithm)};
  return cpu_enqueue(queue, product.kernel ? multiply_by_dots : multiply_by_library, &product,
                     sizeof product);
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
