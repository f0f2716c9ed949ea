// Plain products through OpenBLAS: float32, float64, and the narrow types by way of float64. `ops` builds
// every other product from these.
#include <cblas.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/gemm_narrow.h"

struct Gemm {
  GemmProblem problem;
};

typedef struct Product {
  GemmProblem problem;
  GemmTask task;
  void *workspace;
} Product;

// OpenBLAS ends the process when more threads are inside it than it has buffers for.
enum { MAX_CONCURRENT_PRODUCTS = 8 };
static sem_t seats;

static void open_seats(void) {
  sem_init(&seats, 0, MAX_CONCURRENT_PRODUCTS);
}

static CBLAS_TRANSPOSE transpose_flag(const MatrixFormat *format) {
  return format->transposed ? CblasTrans : CblasNoTrans;
}

static void multiply(const void *arguments) {
  const Product *product = arguments;
  const GemmProblem *p = &product->problem;
  const GemmTask *task = &product->task;
  CBLAS_TRANSPOSE op_a = transpose_flag(&p->a), op_b = transpose_flag(&p->b);
  int m = (int)p->m, n = (int)p->n, k = (int)p->k;
  int lda = (int)p->a.pitch, ldb = (int)p->b.pitch, ldo = (int)p->out.pitch;
  while (sem_wait(&seats) != 0) continue;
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

tycho_status cpu_gemm_create(Gemm **gemm, int device, const GemmProblem *problem) {
  if (dtype_size(problem->dtype) == 2 || problem->out_dtype != gemm_sum_dtype(problem->dtype) ||
      problem->has_c || problem->has_bias || problem->activation) {
    return FAIL(UNSUPPORTED, "OpenBLAS has only plain float32 and float64 products");
  }
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_seats);
  *gemm = malloc(sizeof **gemm);
  if (!*gemm) return OUT_OF_HOST_MEMORY();
  (*gemm)->problem = *problem;
  return TYCHO_OK;
}

tycho_status cpu_gemm_algorithms(Gemm *gemm, GemmAlgorithm *algorithms, int capacity, int *count) {
  static const GemmAlgorithm SINGLE = {.name = "sgemm"}, DOUBLE = {.name = "dgemm"};
  const GemmProblem *p = &gemm->problem;
  algorithms[0] = p->dtype == TYCHO_FLOAT64 ? DOUBLE : SINGLE;
  if (is_narrow(p->dtype))
    algorithms[0] = (GemmAlgorithm){.name = "dgemm in tiles", .workspace = narrow_workspace(p)};
  *count = 1;
  return TYCHO_OK;
}

bool cpu_gemm_accepts(Gemm *gemm, GemmAlgorithm *algorithm) {
  return true;
}

tycho_status cpu_gemm_run(Queue queue, const GemmTask *task, void *workspace) {
  Product product = {task->gemm->problem, *task, workspace};
  return cpu_enqueue(queue, multiply, &product, sizeof product);
}

void cpu_gemm_destroy(Gemm *gemm) {
  free(gemm);
}

tycho_status cpu_gemm_version(int device, char *version, size_t size) {
  // Such as "OpenBLAS 0.3.21 DYNAMIC_ARCH Haswell".
  const char *config = openblas_get_config(), *number = config + strcspn(config, "0123456789");
  (void)snprintf(version, size, "%.*s", (int)strcspn(number, " "), number);
  return TYCHO_OK;
}
