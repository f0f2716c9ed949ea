// linear_indexed as a grouped product: the pairs are sorted by expert, and each expert multiplies its rows
// in blocks, so its weights are read once for many rows.
#include "backend/cpu/gemm/linear_indexed.h"

#include <stdlib.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/gemm/gemm_dots.h"
#include "backend/cpu/gemm/packed.h"
#include "backend/cpu/gemm/quantized.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/runtime/parallel.h"

enum { BLOCK_ROWS = 192, ALIGNMENT = 64, GRAIN = 1 << 14 };

typedef struct Pair {
  int32_t expert, number;
} Pair;

// Offsets into the workspace, which starts with the sorted pairs.
typedef struct Offsets {
  size_t rows, sums, products, library, end;
} Offsets;

typedef struct Job {
  LinearIndexedTask task;
  QuantizedLayout quantized;
  char *workspace;
  IndexFault *fault;
  Offsets offsets;
  Layout products;  // {pairs, n}: the result, or the float32 terms of its sums
} Job;

static GemmProblem block_problem(const LinearIndexedTask *task, int64_t rows) {
  const Layout *weights = &task->weights;
  int64_t n = weights->shape.dims[1], k = task->x.shape.dims[2];
  return (GemmProblem){.m = rows,
                       .n = n,
                       .k = k,
                       .batch = 1,
                       .dtype = task->x.dtype,
                       .b_dtype = task->x.dtype,
                       .out_dtype = TYCHO_FLOAT32,
                       .batch_invariant = task->batch_invariant,
                       .a = {.pitch = k},
                       .b = {.pitch = weights->strides[1], .transposed = true},
                       .out = {.pitch = n}};
}

static FusedProduct quantized_product(const GemmProblem *p, const GemmTask *task, QuantizedLayout layout) {
  return (FusedProduct){.out = {task->out, p->n},
                        .a = {(char *)task->a, p->k},
                        .b = {(char *)task->b, p->b.pitch},
                        .m = (int)p->m,
                        .n = (int)p->n,
                        .k = (int)p->k,
                        .alpha = 1,
                        .dtype = p->dtype,
                        .wide = true,
                        .quantized = layout};
}

static size_t aligned(int64_t bytes) {
  return ((size_t)bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static Offsets find_offsets(const LinearIndexedTask *task, QuantizedLayout layout) {
  int64_t pairs = layout_count(&task->index), size = dtype_size(task->x.dtype);
  GemmProblem block = block_problem(task, least_of(pairs, BLOCK_ROWS));
  Offsets offsets = {.rows = aligned(pairs * (int64_t)sizeof(Pair))};
  offsets.sums = offsets.rows + aligned(block.m * block.k * size);
  offsets.products = offsets.sums + aligned(block.m * block.n * (int64_t)sizeof(float));
  offsets.library =
      offsets.products + aligned(task->scales.data ? pairs * block.n * (int64_t)sizeof(float) : 0);
  FusedProduct quantized = quantized_product(&block, &(GemmTask){0}, layout);
  offsets.end = offsets.library + (layout.bits ? quantized_workspace(&quantized) : dots_workspace(&block));
  return offsets;
}

static int compare_pairs(const void *first, const void *second) {
  const Pair *a = first, *b = second;
  if (a->expert != b->expert) return a->expert < b->expert ? -1 : 1;
  return (a->number > b->number) - (a->number < b->number);
}

static char *row_of(const Layout *matrix, int64_t row) {
  return matrix->data + row * matrix->strides[0] * dtype_size(matrix->dtype);
}

// The pairs have one expert.
static void multiply_block(const Job *job, const Pair *pairs, int64_t count) {
  const LinearIndexedTask *task = &job->task;
  GemmProblem p = block_problem(task, count);
  int64_t size = dtype_size(p.dtype);
  char *rows = job->workspace + job->offsets.rows;
  float *sums = (float *)(job->workspace + job->offsets.sums);
  for (int64_t i = 0; i < count; i++)
    memcpy(rows + i * p.k * size, pair_row(&task->x, pairs[i].number), (size_t)(p.k * size));
  const char *weights =
      task->weights.data + pairs->expert * task->weights.strides[0] * dtype_size(task->weights.dtype);
  GemmTask product = {.out = sums, .a = rows, .b = weights, .alpha = 1};
  if (job->quantized.bits) {
    FusedProduct quantized = quantized_product(&p, &product, job->quantized);
    quantized_multiply(&quantized, job->workspace + job->offsets.library);
  } else if (dots_are_fastest(&p)) {
    dots_multiply(simd_level(), &p, &product, job->workspace + job->offsets.library);
  } else {
    SIMD_CHOOSE(packed_multiply)(&p, &product, packed_prefers_bf16(&p));
  }
  for (int64_t i = 0; i < count; i++) {
    run_convert(run_of(row_of(&job->products, pairs[i].number), job->products.dtype, p.n),
                run_of(sums + i * p.n, TYCHO_FLOAT32, p.n));
  }
}

static void sum_choices(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  tycho_dtype dtype = job->task.out.dtype;
  int64_t top = job->task.index.shape.dims[1], n = job->products.shape.dims[1], size = dtype_size(dtype);
  for (int64_t row = begin; row < end; row++) {
    for (int64_t start = 0; start < n; start += RUN_CAPACITY) {
      int64_t length = least_of(RUN_CAPACITY, n - start);
      float sums[RUN_CAPACITY] = {0};
      for (int64_t pair = row * top; pair < (row + 1) * top; pair++) {
        const float *terms = (const float *)row_of(&job->products, pair) + start;
        float scale = pair_scale(&job->task, pair);
        for (int64_t i = 0; i < length; i++) sums[i] += scale * terms[i];
      }
      run_convert(run_of(row_of(&job->task.out, row) + start * size, dtype, length),
                  run_of(sums, TYCHO_FLOAT32, length));
    }
  }
}

static void multiply(const void *arguments) {
  const Job *job = arguments;
  const int64_t *dims = job->task.index.shape.dims, count = dims[0] * dims[1];
  Pair *pairs = (Pair *)job->workspace;
  for (int32_t i = 0; i < count; i++) pairs[i] = (Pair){(int32_t)pair_expert(&job->task, i, job->fault), i};
  qsort(pairs, (size_t)count, sizeof *pairs, compare_pairs);
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && end - begin < BLOCK_ROWS && pairs[end].expert == pairs[begin].expert) end++;
    multiply_block(job, pairs + begin, end - begin);
  }
  if (job->task.scales.data)
    cpu_parallel(dims[0], GRAIN / dims[1] / job->products.shape.dims[1], sum_choices, job);
}

size_t indexed_workspace(const LinearIndexedTask *task, QuantizedLayout layout) {
  return find_offsets(task, layout).end;
}

tycho_status indexed_enqueue(Queue queue, const LinearIndexedTask *task, QuantizedLayout layout,
                             void *workspace, IndexFault *fault) {
  Job job = {*task, layout, workspace, fault, find_offsets(task, layout), task->out};
  if (task->scales.data) {
    tycho_shape shape = task->out.shape;
    shape.dims[0] = layout_count(&task->index);
    job.products.dtype = TYCHO_FLOAT32;
    layout_set_shape(&job.products, &shape);
    job.products.data = job.workspace + job.offsets.products;
  }
  return cpu_enqueue(queue, multiply, &job, sizeof job);
}

size_t cpu_linear_indexed_workspace(const LinearIndexedTask *task) {
  return indexed_workspace(task, (QuantizedLayout){0});
}

tycho_status cpu_linear_indexed(Queue queue, const LinearIndexedTask *task, void *workspace,
                                IndexFault *fault) {
  return indexed_enqueue(queue, task, (QuantizedLayout){0}, workspace, fault);
}
