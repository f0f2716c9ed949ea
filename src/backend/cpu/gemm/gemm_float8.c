// OpenBLAS has no float8, so tiles of the operands are widened to float64.
#include "backend/cpu/gemm/gemm_float8.h"

#include <cblas.h>

#include "backend/cpu/ops/runs.h"

enum { TILE = 512, CODES = 256 };

// Rows of k one-byte elements.
typedef struct Operand {
  const uint8_t *data;
  int64_t pitch;
  double values[CODES];
  double *tile;
} Operand;

static int tile_length(int64_t length, int64_t start) {
  return length - start < TILE ? (int)(length - start) : TILE;
}

size_t float8_workspace(const GemmProblem *problem) {
  int m = tile_length(problem->m, 0), n = tile_length(problem->n, 0), k = tile_length(problem->k, 0);
  return (size_t)(m * n + m * k + n * k) * sizeof(double);
}

static void list_values(double values[CODES], tycho_dtype dtype) {
  uint8_t codes[CODES];
  tycho_scalar loaded[CODES];
  for (int code = 0; code < CODES; code++) codes[code] = (uint8_t)code;
  run_load(loaded, (Run){.data = (char *)codes, .dtype = dtype, .stride = 1, .length = CODES});
  for (int code = 0; code < CODES; code++) values[code] = scalar_to_double(loaded[code]);
}

static void widen(const Operand *x, int64_t row, int rows, int64_t start, int k) {
  for (int64_t i = 0; i < rows; i++) {
    const uint8_t *codes = x->data + (row + i) * x->pitch + start;
    for (int p = 0; p < k; p++) x->tile[i * k + p] = x->values[codes[p]];
  }
}

// `first` is the element of `out` at which the tile starts.
static void store(const GemmProblem *p, const GemmTask *task, int64_t first, const double *sums, int m,
                  int n) {
  double factor = task->alpha * (task->scale_a ? *task->scale_a : 1) * (task->scale_b ? *task->scale_b : 1);
  for (int i = 0; i < m; i++, first += p->out.pitch, sums += n) {
    for (int j = 0; j < n; j++) ((float *)task->out)[first + j] = (float)(factor * sums[j]);
  }
}

void float8_multiply(const GemmProblem *problem, const GemmTask *task, int64_t position, double *workspace) {
  const GemmProblem *p = problem;
  Operand a = {.data = (const uint8_t *)task->a + position * p->a.batch_stride, .pitch = p->a.pitch};
  Operand b = {.data = (const uint8_t *)task->b + position * p->b.batch_stride, .pitch = p->b.pitch};
  list_values(a.values, p->dtype);
  list_values(b.values, p->b_dtype);
  int64_t most_rows = tile_length(p->m, 0);
  double *sums = workspace;
  a.tile = sums + most_rows * tile_length(p->n, 0);
  b.tile = a.tile + most_rows * tile_length(p->k, 0);
  for (int64_t row = 0; row < p->m; row += TILE) {
    for (int64_t column = 0; column < p->n; column += TILE) {
      int m = tile_length(p->m, row), n = tile_length(p->n, column);
      for (int64_t start = 0; start < p->k; start += TILE) {
        int k = tile_length(p->k, start);
        widen(&a, row, m, start, k);
        widen(&b, column, n, start, k);
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, a.tile, k, b.tile, k, start ? 1 : 0,
                    sums, n);
      }
      store(p, task, position * p->out.batch_stride + row * p->out.pitch + column, sums, m, n);
    }
  }
}
