// A step can join a product if each of its rows comes from that row of the product's latest result, and each
// of its columns from the two that one thread holds.
#include "graph/product_join.h"

static Extent span(const void *data, int64_t bytes) {
  return (Extent){(uintptr_t)data, data ? (uintptr_t)data + (uintptr_t)bytes : 0};
}

static Extent strip_extent(Strip strip, int64_t rows, int64_t width, int64_t size) {
  return span(strip.data, ((rows - 1) * strip.pitch + width) * size);
}

static Extent rows_extent(const FusedProduct *product, Strip strip, int64_t width) {
  return strip_extent(strip, product->m, width, dtype_size(product->dtype));
}

static bool reshape_to_rows(Layout *layout, int64_t rows) {
  int64_t count = layout_count(layout);
  return count % rows == 0 && layout_reshape(layout, &(tycho_shape){2, {rows, count / rows}});
}

// Views a layout as one contiguous row for each row of the product.
static bool as_strip(Strip *strip, const FusedProduct *product, Layout layout) {
  if (!layout.data || layout.dtype != product->dtype || !reshape_to_rows(&layout, product->m)) return false;
  *strip = (Strip){layout.data, product->m > 1 ? layout.strides[0] : 0};
  return strip->pitch >= 0 && (layout.shape.dims[1] == 1 || layout.strides[1] == 1);
}

// The column of `whole` at which `part` starts, or a negative number.
static int64_t column_in(const FusedProduct *product, Strip whole, Strip part) {
  if (!whole.data || (product->m > 1 && whole.pitch != part.pitch)) return -1;
  intptr_t bytes = (intptr_t)part.data - (intptr_t)whole.data;
  return bytes % dtype_size(product->dtype) ? -1 : bytes / dtype_size(product->dtype);
}

static bool is_same(const FusedProduct *product, Strip a, Strip b) {
  return column_in(product, a, b) == 0;
}

StepAccess product_access(const FusedProduct *product) {
  int64_t size = product->wide ? (int64_t)sizeof(float) : dtype_size(product->dtype);
  Extent a = product->norm.x.data ? (Extent){0} : rows_extent(product, product->a, product->k);
  return (StepAccess){
      .written = strip_extent(product->out, product->m, product->n, size),
      .reads = {a, strip_extent(product->c, product->m, product->n, size),
                strip_extent(product->b, product->n, product->k, dtype_size(product->dtype)),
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
  return norm->x.shape.dims[0] == product->m && norm->x.shape.dims[1] == product->k &&
         norm->x.data != norm->out.data && as_strip(&normed, product, norm->out) &&
         is_same(product, normed, product->a) && as_strip(&product->norm.x, product, norm->x);
}

static StepAccess passing_on(const FusedProduct *product, Strip out, Strip operand, int64_t width) {
  return (StepAccess){.written = rows_extent(product, out, width),
                      .in_place = is_same(product, out, operand)};
}

static bool join_activation(FusedProduct *product, StepAccess *step, const Strip *strips, int64_t width,
                            tycho_elementwise operation) {
  bool gates = 2 * width == product->n;
  if (product->activation.out.data || !is_same(product, product->out, strips[1]) ||
      (width != product->n && !gates))
    return false;
  product->activation.out = strips[0];
  product->activation.operation = operation;
  product->activation.gates = gates;
  if (gates) product->distance = (int)width;
  *step = passing_on(product, strips[0], strips[1], width);
  return true;
}

static bool join_binary(FusedProduct *product, StepAccess *step, const Strip *strips, int64_t width,
                        bool multiplies) {
  Strip latest = product->activation.out.data ? product->activation.out : product->out;
  int own = is_same(product, latest, strips[1]) ? 1 : 2;
  Strip other = strips[3 - own];
  if (!is_same(product, latest, strips[own])) return false;
  product->binary.out = strips[0];
  product->binary.multiplies = multiplies;
  *step = passing_on(product, strips[0], latest, width);
  if (product->activation.gates)
    return width == product->distance && column_in(product, product->out, other) == width;
  product->binary.other = other;
  step->reads[0] = rows_extent(product, other, width);
  return width == product->n;
}

static bool join_elementwise(FusedProduct *product, StepAccess *step, const ElementwiseTask *task) {
  bool multiplies = task->operation == TYCHO_ELEMENTWISE_MUL;
  bool binary = multiplies || task->operation == TYCHO_ELEMENTWISE_ADD;
  if (product->binary.out.data || product->rope.out.data || product->scatters[0].data) return false;
  if (task->mixed || (!binary && !is_fused_activation(task->operation))) return false;
  Layout layouts[ELEMENTWISE_SLOTS];
  Strip strips[ELEMENTWISE_SLOTS];
  elementwise_layouts(layouts, task);
  for (int slot = 0; slot <= (binary ? 2 : 1); slot++) {
    if (!as_strip(&strips[slot], product, layouts[slot])) return false;
  }
  int64_t width = task->count / product->m;
  return binary ? join_binary(product, step, strips, width, multiplies)
                : join_activation(product, step, strips, width, task->operation);
}

static bool has_elementwise(const FusedProduct *product) {
  return product->activation.out.data || product->binary.out.data;
}

static bool join_rope(FusedProduct *product, StepAccess *step, const RopeTask *task) {
  const int64_t *dims = task->x.shape.dims;
  int64_t width = dims[1] * dims[2], pairs = task->pairs;
  bool in_halves = !task->interleaved && 2 * pairs == dims[2];
  Strip x;
  if (has_elementwise(product) || product->rope.out.data || product->scatters[0].data) return false;
  if (!in_halves || dims[0] != product->m || width > product->n) return false;
  if (!as_strip(&x, product, task->x) || !is_same(product, product->out, x)) return false;
  if (!as_strip(&product->rope.out, product, task->out)) return false;
  product->rope.width = (int)width;
  product->distance = (int)pairs;
  product->angles = *task;
  *step = passing_on(product, product->rope.out, x, width);
  step->reads[0] = layout_extent(&task->positions);
  step->reads[1] = span(task->frequencies, pairs * (int64_t)sizeof(float));
  return true;
}

// Whether row i of the source goes, as it is, to where entry i of the target's index says.
static bool scatters_rows(const FusedProduct *product, const IndexedTask *task) {
  Layout pairs = task->pairs;
  Strip target;
  if (task->pair_count != product->m || task->may_collide || task->zero_skipped || task->to.wraps)
    return false;
  if (task->from.entries || task->from.entry_step) return false;
  if (task->to.length == 0 || task->to.entry_step < 0 || task->to.row_step < 0) return false;
  if (!as_strip(&target, product, task->dst) || target.pitch || !reshape_to_rows(&pairs, product->m))
    return false;
  return (product->m == 1 || pairs.strides[0] == 1) && (pairs.shape.dims[1] == 1 || pairs.strides[1] == 0);
}

// The first of `width` columns that a thread still holds as they are in `source`, or -1.
static int64_t find_columns(const FusedProduct *product, Strip source, int64_t width) {
  int64_t turned = column_in(product, product->rope.out, source),
          plain = column_in(product, product->out, source);
  if (turned >= 0 && turned <= product->rope.width - width) return turned;
  return plain >= product->rope.width && plain <= product->n - width ? plain : -1;
}

static bool join_scatter(FusedProduct *product, StepAccess *step, const IndexedTask *task,
                         IndexFault *fault) {
  int slot = 0;
  while (slot < PRODUCT_MAX_SCATTERS && product->scatters[slot].data) slot++;
  Strip source;
  if (slot == PRODUCT_MAX_SCATTERS || has_elementwise(product)) return false;
  if (!scatters_rows(product, task) || !as_strip(&source, product, task->src)) return false;
  int64_t width = layout_count(&task->src) / product->m, begin = find_columns(product, source, width);
  if (begin < 0) return false;
  for (const Scatter *other = product->scatters; other < product->scatters + slot; other++) {
    if (begin < other->end && other->begin < begin + width) return false;
  }
  const Lookup *to = &task->to;
  product->scatters[slot] = (Scatter){task->dst.data, (int)begin, (int)(begin + width), fault};
  product->lookups[slot] = *to;
  *step = (StepAccess){
      .written = span(task->dst.data, (to->length - 1) * to->row_step + width * dtype_size(product->dtype))};
  if (to->entries)
    step->reads[0] = span(to->entries, (product->m - 1) * to->entry_step + dtype_size(to->dtype));
  return true;
}

bool product_join(FusedProduct *product, StepAccess *access, const Step *step) {
  if (product->wide) return false;
  switch (step->kind) {
    case TASK_ELEMENTWISE: return join_elementwise(product, access, step->task);
    case TASK_ROPE: return join_rope(product, access, step->task);
    case TASK_INDEXED: return join_scatter(product, access, step->task, step->fault);
    default: return false;
  }
}
