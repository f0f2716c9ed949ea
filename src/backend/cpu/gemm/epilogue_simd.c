// The epilogue of floats, in float64. The compiler vectorises the loops.
#include "backend/cpu/gemm/epilogue.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/simd/vectors.h"
#include "backend/gemm.h"

enum { BLOCK = 1024 };  // elements

// The usual epilogue of a half type only rounds the product.
static void round_product(const Layout *out, const Layout *product, int64_t begin, int64_t end) {
  while (begin < end) {
    Run sums = run_at(product, begin, end - begin);
    layout_write(out, begin, sums);
    begin += sums.length;
  }
}

// By itself a layout may have longer rows than it shares with the others.
static Layout coalesced(Layout layout) {
  if (layout.data) layouts_coalesce(&layout, 1);
  return layout;
}

static void add_term(double *sums, int64_t count, const Layout *term, int64_t position, double factor) {
  if (!term->data) return;
  double values[BLOCK];
  layout_read(run_of(values, TYCHO_FLOAT64, count), term, position);
  for (int64_t i = 0; i < count; i++) sums[i] += factor * values[i];
}

void SIMD(float_epilogue)(const void *context, int64_t begin, int64_t end) {
  const EpilogueTask *task = context;
  double scale = task->device_scale ? task->scale * *task->device_scale : task->scale, sums[BLOCK];
  Layout out = coalesced(task->out), product = coalesced(task->product), c = coalesced(task->c),
         bias = coalesced(task->bias);
  bool has_terms = c.data || bias.data || task->activation || scale != 1;
  if (!has_terms && product.data && is_half(out.dtype)) {
    round_product(&out, &product, begin, end);
    return;
  }
  for (int64_t position = begin; position < end; position += BLOCK) {
    int64_t count = end - position < BLOCK ? end - position : BLOCK;
    for (int64_t i = 0; i < count; i++) sums[i] = 0;
    add_term(sums, count, &product, position, 1);
    add_term(sums, count, &c, position, task->beta);
    add_term(sums, count, &bias, position, 1);
    for (int64_t i = 0; i < count && task->activation; i++) sums[i] = activate(task->activation, sums[i]);
    for (int64_t i = 0; i < count; i++) sums[i] = without_payload(scale * sums[i]);
    layout_write(&out, position, run_of(sums, TYCHO_FLOAT64, count));
  }
}
