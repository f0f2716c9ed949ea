// A step can join a product if each of its rows comes from that row of the product's latest result, and each
// of its columns from the two that one thread holds.
#include "backend/cuda/gemm/gemv_join.h"

enum { HALF_BYTES = 2, VECTOR_BYTES = GEMV_LANES * HALF_BYTES };

static Extent span(const void *data, int64_t bytes) {
  return (Extent){(uintptr_t)data, data ? (uintptr_t)data + (uintptr_t)bytes : 0};
}

static Extent strip_extent(Strip strip, int64_t rows, int64_t width, int64_t size) {
  return span(strip.data, ((rows - 1) * strip.pitch + width) * size);
}

static Extent rows_extent(const FusedProduct *gemv, Strip strip, int64_t width) {
  return strip_extent(strip, gemv->m, width, HALF_BYTES);
}

static bool reshape_to_rows(Layout *layout, int64_t rows) {
  int64_t count = layout_count(layout);
  return count % rows == 0 && layout_reshape(layout, &(tycho_shape){2, {rows, count / rows}});
}

// Views a layout as one contiguous row for each row of the product.
static bool as_strip(Strip *strip, const FusedProduct *gemv, Layout layout) {
  if (!layout.data || layout.dtype != gemv->dtype || !reshape_to_rows(&layout, gemv->m)) return false;
  *strip = (Strip){layout.data, gemv->m > 1 ? layout.strides[0] : 0};
  return strip->pitch >= 0 && (layout.shape.dims[1] == 1 || layout.strides[1] == 1);
}

// The column of `whole` at which `part` starts, or a negative number.
static int64_t column_in(const FusedProduct *gemv, Strip whole, Strip part) {
  if (!whole.data || (gemv->m > 1 && whole.pitch != part.pitch)) return -1;
  intptr_t bytes = (intptr_t)part.data - (intptr_t)whole.data;
  return bytes % HALF_BYTES ? -1 : bytes / HALF_BYTES;
}

static bool is_same(const FusedProduct *gemv, Strip a, Strip b) {
  return column_in(gemv, a, b) == 0;
}

static bool has_vector_rows(const Layout *layout) {
  return layout->strides[1] == 1 && layout->strides[0] % GEMV_LANES == 0 &&
         (uintptr_t)layout->data % VECTOR_BYTES == 0;
}

// Every block reads all of `x`, so the norm cannot be in place.
bool gemv_may_follow(const NormTask *norm) {
  int64_t rows = norm->x.shape.dims[0], width = norm->x.shape.dims[1];
  bool fits = rows <= GEMV_MAX_ROWS && width % GEMV_LANES == 0 && (rows + 2) * width <= GEMV_MAX_STAGED;
  bool aligned = has_vector_rows(&norm->x) && has_vector_rows(&norm->out) &&
                 ((uintptr_t)norm->weight | (uintptr_t)norm->bias) % VECTOR_BYTES == 0;
  return norm->x.dtype != TYCHO_FLOAT32 && fits && aligned && norm->x.data != norm->out.data;
}

StepAccess gemv_norm_access(const NormTask *norm) {
  int64_t bytes = norm->x.shape.dims[1] * HALF_BYTES;
  return (StepAccess){.written = layout_extent(&norm->out),
                      .inputs = {layout_extent(&norm->x)},
                      .constants = {span(norm->weight, bytes), span(norm->bias, bytes)}};
}

StepAccess gemv_access(const FusedProduct *gemv) {
  int64_t size = gemv->wide ? (int64_t)sizeof(float) : HALF_BYTES;
  Extent a = gemv->norm.x.data ? (Extent){0} : rows_extent(gemv, gemv->a, gemv->k);
  return (StepAccess){
      .written = strip_extent(gemv->out, gemv->m, gemv->n, size),
      .inputs = {a, strip_extent(gemv->c, gemv->m, gemv->n, size)},
      .constants = {strip_extent(gemv->b, gemv->n, gemv->k, HALF_BYTES), span(gemv->bias, gemv->n * size)},
  };
}

bool gemv_join_norm(FusedProduct *gemv, const NormTask *norm) {
  Strip normed;
  gemv->norm.weight = norm->weight;
  gemv->norm.bias = norm->bias;
  gemv->norm.eps = norm->eps;
  gemv->norm.centered = norm->centered;
  gemv->norm.plus_one = norm->plus_one;
  return norm->x.shape.dims[0] == gemv->m && norm->x.shape.dims[1] == gemv->k &&
         as_strip(&normed, gemv, norm->out) && is_same(gemv, normed, gemv->a) &&
         as_strip(&gemv->norm.x, gemv, norm->x);
}

static StepAccess passing_on(const FusedProduct *gemv, Strip out, Strip operand, int64_t width) {
  return (StepAccess){.written = rows_extent(gemv, out, width), .in_place = is_same(gemv, out, operand)};
}

static bool join_activation(FusedProduct *gemv, StepAccess *step, const Strip *strips, int64_t width,
                            tycho_elementwise operation) {
  bool gates = 2 * width == gemv->n && width % GEMV_LANES == 0;
  if (gemv->activation.out.data || !is_same(gemv, gemv->out, strips[1]) || (width != gemv->n && !gates))
    return false;
  gemv->activation.out = strips[0];
  gemv->activation.operation = operation;
  gemv->activation.gates = gates;
  if (gates) gemv->distance = (int)width;
  *step = passing_on(gemv, strips[0], strips[1], width);
  return true;
}

static bool join_binary(FusedProduct *gemv, StepAccess *step, const Strip *strips, int64_t width,
                        bool multiplies) {
  Strip latest = gemv->activation.out.data ? gemv->activation.out : gemv->out;
  int own = is_same(gemv, latest, strips[1]) ? 1 : 2;
  Strip other = strips[3 - own];
  if (!is_same(gemv, latest, strips[own])) return false;
  gemv->binary.out = strips[0];
  gemv->binary.multiplies = multiplies;
  *step = passing_on(gemv, strips[0], latest, width);
  if (gemv->activation.gates) return width == gemv->distance && column_in(gemv, gemv->out, other) == width;
  gemv->binary.other = other;
  step->inputs[0] = rows_extent(gemv, other, width);
  return width == gemv->n;
}

static bool join_elementwise(FusedProduct *gemv, StepAccess *step, const ElementwiseTask *task) {
  bool multiplies = task->operation == TYCHO_ELEMENTWISE_MUL;
  bool binary = multiplies || task->operation == TYCHO_ELEMENTWISE_ADD;
  if (gemv->binary.out.data || gemv->rope.out.data || gemv->scatters[0].data) return false;
  if (task->mixed || (!binary && !is_fused_activation(task->operation))) return false;
  Layout layouts[ELEMENTWISE_SLOTS];
  Strip strips[ELEMENTWISE_SLOTS];
  elementwise_layouts(layouts, task);
  for (int slot = 0; slot <= (binary ? 2 : 1); slot++) {
    if (!as_strip(&strips[slot], gemv, layouts[slot])) return false;
  }
  int64_t width = task->count / gemv->m;
  return binary ? join_binary(gemv, step, strips, width, multiplies)
                : join_activation(gemv, step, strips, width, task->operation);
}

static bool has_elementwise(const FusedProduct *gemv) {
  return gemv->activation.out.data || gemv->binary.out.data;
}

static bool join_rope(FusedProduct *gemv, StepAccess *step, const RopeTask *task) {
  const int64_t *dims = task->x.shape.dims;
  int64_t width = dims[1] * dims[2], pairs = task->pairs;
  bool in_halves = !task->interleaved && 2 * pairs == dims[2];
  Strip x;
  if (has_elementwise(gemv) || gemv->rope.out.data || gemv->scatters[0].data) return false;
  if (!in_halves || pairs % GEMV_LANES || dims[0] != gemv->m || width > gemv->n) return false;
  if (!as_strip(&x, gemv, task->x) || !is_same(gemv, gemv->out, x)) return false;
  if (!as_strip(&gemv->rope.out, gemv, task->out)) return false;
  gemv->rope.width = (int)width;
  gemv->distance = (int)pairs;
  gemv->angles = *task;
  *step = passing_on(gemv, gemv->rope.out, x, width);
  step->constants[0] = layout_extent(&task->positions);
  step->constants[1] = span(task->frequencies, pairs * (int64_t)sizeof(float));
  return true;
}

// Whether row i of the source goes, as it is, to where entry i of the target's index says.
static bool scatters_rows(const FusedProduct *gemv, const IndexedTask *task) {
  Layout pairs = task->pairs;
  Strip target;
  if (task->pair_count != gemv->m || task->may_collide || task->zero_skipped || task->to.wraps) return false;
  if (task->from.entries || task->from.entry_step) return false;
  if (task->to.length == 0 || task->to.entry_step < 0 || task->to.row_step < 0) return false;
  if (!as_strip(&target, gemv, task->dst) || target.pitch || !reshape_to_rows(&pairs, gemv->m)) return false;
  return (gemv->m == 1 || pairs.strides[0] == 1) && (pairs.shape.dims[1] == 1 || pairs.strides[1] == 0);
}

// The first of `width` columns that a thread still holds as they are in `source`, or -1.
static int64_t find_columns(const FusedProduct *gemv, Strip source, int64_t width) {
  int64_t turned = column_in(gemv, gemv->rope.out, source), plain = column_in(gemv, gemv->out, source);
  if (turned >= 0 && turned <= gemv->rope.width - width) return turned;
  return plain >= gemv->rope.width && plain <= gemv->n - width ? plain : -1;
}

static bool join_scatter(FusedProduct *gemv, StepAccess *step, const IndexedTask *task, IndexFault *fault) {
  int slot = 0;
  while (slot < PRODUCT_MAX_SCATTERS && gemv->scatters[slot].data) slot++;
  Strip source;
  if (slot == PRODUCT_MAX_SCATTERS || has_elementwise(gemv)) return false;
  if (!scatters_rows(gemv, task) || !as_strip(&source, gemv, task->src)) return false;
  int64_t width = layout_count(&task->src) / gemv->m, begin = find_columns(gemv, source, width);
  if (begin < 0) return false;
  for (const Scatter *other = gemv->scatters; other < gemv->scatters + slot; other++) {
    if (begin < other->end && other->begin < begin + width) return false;
  }
  const Lookup *to = &task->to;
  gemv->scatters[slot] = (Scatter){task->dst.data, (int)begin, (int)(begin + width), fault};
  gemv->lookups[slot] = *to;
  *step = (StepAccess){.written = span(task->dst.data, (to->length - 1) * to->row_step + width * HALF_BYTES)};
  if (to->entries)
    step->constants[0] = span(to->entries, (gemv->m - 1) * to->entry_step + dtype_size(to->dtype));
  return true;
}

bool gemv_join(FusedProduct *gemv, StepAccess *step, const Offer *offer) {
  if (gemv->wide) return false;
  switch (offer->kind) {
    case TASK_ELEMENTWISE: return join_elementwise(gemv, step, offer->task);
    case TASK_ROPE: return join_rope(gemv, step, offer->task);
    case TASK_INDEXED: return join_scatter(gemv, step, offer->task, offer->fault);
    default: return false;
  }
}
