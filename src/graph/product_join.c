// A step can join a product if each of its rows comes from that row of the product's latest result. These are
// the steps on whole rows, and product_heads.c has the others.
#include "graph/product_join.h"

#include "graph/product_heads.h"
#include "graph/product_strips.h"

static Extent weights_extent(const FusedProduct *product) {
  if (!is_quantized(product))
    return strip_extent(product->b, product->n, product->k, dtype_size(product->dtype));
  return strip_extent(product->b, product->n, quantized_planes(product->quantized, product->k).row_bytes, 1);
}

StepAccess product_access(const FusedProduct *product) {
  int64_t size = product->wide ? (int64_t)sizeof(float) : dtype_size(product->dtype);
  const LinearIndexedTask *indexed = &product->indexed;
  if (is_indexed(product)) {
    return (StepAccess){.written = layout_extent(&indexed->out),
                        .reads = {layout_extent(&indexed->x), layout_extent(&indexed->weights),
                                  layout_extent(&indexed->index), layout_extent(&indexed->scales)}};
  }
  Extent a = product->norm.x.data ? (Extent){0} : rows_extent(product, product->a, product->k);
  return (StepAccess){
      .written = strip_extent(product->out, product->m, product->n, size),
      .reads = {a, strip_extent(product->c, product->m, product->n, size), weights_extent(product),
                span(product->bias, product->n * size)},
  };
}

// Every block reads all of `x`, so the norm cannot be in place.
bool product_join_norm(FusedProduct *product, StepAccess *step, const NormTask *norm) {
  Strip normed;
  int64_t bytes = product->k * dtype_size(product->dtype);
  product->norm.weight = norm->weight;
  product->norm.bias = norm->bias;
  product->norm.eps = norm->eps;
  product->norm.centered = norm->centered;
  product->norm.plus_one = norm->plus_one;
  *step =
      (StepAccess){.written = layout_extent(&norm->out),
                   .reads = {layout_extent(&norm->x), span(norm->weight, bytes), span(norm->bias, bytes)}};
  return !is_indexed(product) && norm->x.shape.dims[0] == product->m && norm->x.shape.dims[1] == product->k &&
         norm->x.data != norm->out.data && as_strip(&normed, product, norm->out) &&
         is_same_strip(product, normed, product->a) && as_strip(&product->norm.x, product, norm->x);
}

static bool as_strips(Strip strips[ELEMENTWISE_SLOTS], const FusedProduct *product,
                      const ElementwiseTask *task, int operands) {
  Layout layouts[ELEMENTWISE_SLOTS];
  if (task->mixed) return false;
  elementwise_layouts(layouts, task);
  for (int slot = 0; slot <= operands; slot++) {
    if (!as_strip(&strips[slot], product, layouts[slot])) return false;
  }
  return true;
}

// Neither step can be in place either.
bool product_join_residual(FusedProduct *product, StepAccess steps[2], const NormTask *norm,
                           const ElementwiseTask *sum) {
  Strip normed, strips[ELEMENTWISE_SLOTS];
  int k = product->k;
  if (norm->x.shape.dims[0] != product->m || norm->x.shape.dims[1] != k ||
      sum->count != (int64_t)product->m * k)
    return false;
  if (sum->operation != TYCHO_ELEMENTWISE_ADD || !as_strips(strips, product, sum, 2)) return false;
  if (!as_strip(&product->residual.y, product, norm->x) || !as_strip(&normed, product, norm->out))
    return false;
  int own = is_same_strip(product, normed, strips[1]) ? 1 : 2;
  if (!is_same_strip(product, normed, strips[own]) || !is_same_strip(product, strips[0], product->norm.x))
    return false;
  product->residual.other = strips[3 - own];
  steps[0] = fuse_norm(&product->residual.norm, product, norm, (ColumnRange){normed, 0, k}, (Strip){0});
  steps[0].reads[2] = layout_extent(&norm->x);
  steps[1] = (StepAccess){.written = rows_extent(product, strips[0], k),
                          .reads = {rows_extent(product, strips[3 - own], k)}};
  return !extents_overlap(steps[0].written, steps[0].reads[2]) &&
         !extents_overlap(steps[1].written, steps[1].reads[0]);
}

static Strip latest_rows(const FusedProduct *product) {
  Strip steps[] = {product->binary.out, product->activation.out, product->result_norm.range.out};
  for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
    if (steps[i].data) return steps[i];
  }
  return product->out;
}

static bool join_activation(FusedProduct *product, StepAccess *step, const Strip *strips, int64_t width,
                            tycho_elementwise operation) {
  bool gates = 2 * width == product->n;
  if (has_row_steps(product) || !is_same_strip(product, product->out, strips[1]) ||
      (width != product->n && !gates))
    return false;
  product->activation.out = strips[0];
  product->activation.operation = operation;
  product->activation.gates = gates;
  *step = passing_on(product, strips[0], strips[1], width);
  return true;
}

static bool join_binary(FusedProduct *product, StepAccess *step, const Strip *strips, int64_t width,
                        bool multiplies) {
  Strip latest = latest_rows(product);
  int own = is_same_strip(product, latest, strips[1]) ? 1 : 2;
  Strip other = strips[3 - own];
  if (!is_same_strip(product, latest, strips[own])) return false;
  product->binary.out = strips[0];
  product->binary.multiplies = multiplies;
  *step = passing_on(product, strips[0], latest, width);
  if (product->activation.gates)
    return 2 * width == product->n && column_in(product, product->out, other) == width;
  product->binary.other = other;
  step->reads[0] = rows_extent(product, other, width);
  return width == product->n;
}

static bool join_elementwise(FusedProduct *product, StepAccess *step, const ElementwiseTask *task) {
  bool multiplies = task->operation == TYCHO_ELEMENTWISE_MUL;
  bool binary = multiplies || task->operation == TYCHO_ELEMENTWISE_ADD;
  if (product->binary.out.data || has_head_steps(product)) return false;
  Strip strips[ELEMENTWISE_SLOTS];
  if (!(binary || is_fused_activation(task->operation)) || !as_strips(strips, product, task, binary ? 2 : 1))
    return false;
  int64_t width = task->count / product->m;
  return binary ? join_binary(product, step, strips, width, multiplies)
                : join_activation(product, step, strips, width, task->operation);
}

static bool join_row_norm(FusedProduct *product, StepAccess *step, const NormTask *norm) {
  Strip x, out;
  FusedNorm *place = product->binary.out.data ? &product->final_norm : &product->result_norm;
  if (has_head_steps(product) || product->activation.out.data || place->range.out.data) return false;
  if (!as_strip(&x, product, norm->x) || !is_same_strip(product, latest_rows(product), x)) return false;
  if (!as_strip(&out, product, norm->out)) return false;
  *step = fuse_norm(place, product, norm, (ColumnRange){out, 0, product->n}, x);
  return true;
}

static bool takes_whole_rows(const FusedProduct *product, const NormTask *norm) {
  return norm->x.shape.dims[0] == product->m && norm->x.shape.dims[1] == product->n;
}

bool product_join(FusedProduct *product, StepAccess *access, const Step *step) {
  if (product->wide) return false;
  if (step->kind == TASK_ELEMENTWISE) return join_elementwise(product, access, step->task);
  if (step->kind == TASK_NORM && takes_whole_rows(product, step->task))
    return join_row_norm(product, access, step->task);
  return !has_row_steps(product) && !is_indexed(product) && product_join_heads(product, access, step);
}
