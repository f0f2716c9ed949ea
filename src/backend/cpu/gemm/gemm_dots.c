// Each element is a dot product of two rows, so b is read where it lies and in its own dtype. With few rows
// of a, reading b is all that a product costs, and a library that rearranges it first takes several times as
// long.
//
// The threads divide b. They share a block of a, which is widened into the workspace if it has a half type.
#include "backend/cpu/gemm/gemm_dots.h"

#include "backend/cpu/gemm/packed.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/runtime/parallel.h"

enum {
  BLOCK_BYTES = 512 << 10,  // a block stays in the second-level cache
  BLOCK_STEP = 8,           // rows; a multiple of the kernel's tile
  PADDING = 16,             // floats, which keep widened rows in different sets of the cache
  FEW_COLUMNS = 4,
  GRAIN = 1 << 13,        // multiplications that are worth handing to another thread
  BATCH_GRAIN = 1 << 15,  // the same for whole matrices
};

static const struct {
  const char *name;
  int64_t few_rows;  // up to here it beats a product that first packs b
} KERNELS[] = {
#ifdef __aarch64__
    [SIMD_BASELINE] = {"dots, NEON", 16},
#else
    [SIMD_BASELINE] = {"dots, portable", 8},
#endif
    [SIMD_AVX2] = {"dots, AVX2", 32},
    [SIMD_AVX512] = {"dots, AVX-512", 32}};

bool dots_can_multiply(const GemmProblem *problem) {
  bool has_dtype = problem->dtype == TYCHO_FLOAT32 || is_half(problem->dtype);
  bool is_b_along_k = problem->b.transposed || (problem->n == 1 && problem->b.pitch == 1);
  return has_dtype && !problem->a.transposed && is_b_along_k;
}

bool dots_are_fastest(const GemmProblem *problem) {
  const GemmProblem *p = problem;
  // A dot product ends by adding up its lanes, and a short one costs little else.
  return dots_can_multiply(p) &&
         (p->n < FEW_COLUMNS || (p->m <= KERNELS[simd_level()].few_rows && p->k >= 4 * p->m));
}

const char *dots_name(SimdLevel level) {
  return KERNELS[level].name;
}

static int64_t block_rows(const GemmProblem *problem, int64_t start) {
  int64_t steps = BLOCK_BYTES / (int64_t)sizeof(float) / BLOCK_STEP / problem->k;
  int64_t rows = (steps ? steps : 1) * BLOCK_STEP, left = problem->m - start;
  return left < rows ? left : rows;
}

size_t dots_workspace(const GemmProblem *problem) {
  return problem->dtype == TYCHO_FLOAT32
             ? 0
             : (size_t)(block_rows(problem, 0) * (problem->k + PADDING)) * sizeof(float);
}

static void widen_block(float *block, const char *a, const GemmProblem *p, int64_t rows) {
  int64_t size = dtype_size(p->dtype);
  for (int64_t i = 0; i < rows; i++) {
    run_convert((Run){(char *)(block + i * (p->k + PADDING)), TYCHO_FLOAT32, sizeof(float), p->k},
                (Run){(char *)a + i * p->a.pitch * size, p->dtype, size, p->k});
  }
}

typedef struct Job {
  SimdLevel level;
  const GemmProblem *problem;
  const GemmTask *task;
  float *workspace;
  int64_t out_step;
  bool uses_bf16;
  bool divides_batch;  // among the threads, in place of each b
} Job;

static void multiply_matrix(const Job *job, int64_t position) {
  const GemmProblem *p = job->problem;
  const GemmTask *task = job->task;
  int64_t size = dtype_size(p->dtype), panels = (p->n + DOTS_PANEL - 1) / DOTS_PANEL;
  bool widens = p->dtype != TYCHO_FLOAT32 && !job->uses_bf16;
  int64_t per_element = job->uses_bf16 ? 2 : 1;
  Dots dots = {.b = (const char *)task->b + position * p->b.batch_stride * size,
               .b_dtype = job->uses_bf16 ? TYCHO_FLOAT32 : p->dtype,
               .n = p->n,
               .k = p->k / per_element,
               .out_pitch = p->out.pitch,
               .out_step = job->out_step,
               .a_pitch = widens ? (p->k + PADDING) * (int64_t)sizeof(float) : p->a.pitch * size,
               .b_pitch = p->b.pitch * size,
               .alpha = (float)task->alpha,
               .uses_bf16 = job->uses_bf16};
  for (int64_t row = 0; row < p->m; row += dots.m) {
    const char *a = (const char *)task->a + (position * p->a.batch_stride + row * p->a.pitch) * size;
    dots.m = block_rows(p, row);
    dots.a = widens ? (const char *)job->workspace : a;
    dots.out = (float *)task->out + position * p->out.batch_stride + row * p->out.pitch;
    if (widens) widen_block(job->workspace, a, p, dots.m);
    cpu_parallel(panels, job->divides_batch ? panels : GRAIN / (DOTS_PANEL * p->k * dots.m),
                 SIMD_AT(dots_panels, job->level), &dots);
  }
}

static void multiply_matrices(const void *job, int64_t begin, int64_t end) {
  for (int64_t position = begin; position < end; position++) multiply_matrix(job, position);
}

void dots_multiply(SimdLevel level, const GemmProblem *problem, const GemmTask *task, void *workspace) {
  GemmProblem p = *problem;
  GemmTask operands = *task;
  Job job = {level,         &p,
             &operands,     workspace,
             .out_step = 1, .uses_bf16 = level == SIMD_AVX512 && packed_prefers_bf16(problem)};
  // With very few columns it computes the transpose, so that the threads divide the larger operand.
  if (p.n < FEW_COLUMNS && p.n < p.m) {
    p.m = problem->n, p.a = problem->b, operands.a = task->b;
    p.n = problem->m, p.b = problem->a, operands.b = task->a;
    job.out_step = p.out.pitch, p.out.pitch = 1;
  }
  // The workspace serves one matrix at a time.
  job.divides_batch = p.batch >= cpu_threads() && p.batch > 1 && !dots_workspace(&p);
  cpu_parallel(p.batch, job.divides_batch ? BATCH_GRAIN / p.m / p.n / p.k : p.batch, multiply_matrices, &job);
}
