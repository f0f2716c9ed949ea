// Each column of a product may go through a copy, a norm, RoPE and a scatter, in that order. A step joins if
// it reads its columns from where the latest of the earlier ones stored them.
#include "graph/product_heads.h"

#include "graph/product_strips.h"

typedef enum Stage { STAGE_PRODUCT, STAGE_COPY, STAGE_NORM, STAGE_ROPE, STAGE_SCATTER, STAGES } Stage;

enum { RANGES = STAGES * PRODUCT_MAX_RANGES };
_Static_assert(PRODUCT_MAX_SCATTERS == PRODUCT_MAX_RANGES, "every stage has as many places");

// The ranges are numbered by stage first. An unused one is empty.
static ColumnRange range_at(const FusedProduct *product, int number) {
  int slot = number % PRODUCT_MAX_RANGES;
  switch ((Stage)(number / PRODUCT_MAX_RANGES)) {
    case STAGE_PRODUCT: return slot ? (ColumnRange){0} : (ColumnRange){product->out, 0, product->n};
    case STAGE_COPY: return product->copies[slot];
    case STAGE_NORM: return product->head_norms[slot].range;
    case STAGE_ROPE: return product->ropes[slot];
    default: return (ColumnRange){{0}, product->scatters[slot].begin, product->scatters[slot].end};
  }
}

// Whether `wanted.out` holds the latest values of its columns, and none of them has reached that stage.
static bool is_latest(const FusedProduct *product, ColumnRange wanted, Stage stage) {
  int64_t size = dtype_size(product->dtype);
  for (int column = wanted.begin, end = 0; column < wanted.end; column = end) {
    int number = RANGES - 1;
    ColumnRange latest = range_at(product, number);
    for (end = wanted.end; !range_has(&latest, column); latest = range_at(product, --number)) {
      if (latest.begin > column && latest.begin < end) end = latest.begin;
    }
    if (latest.end < end) end = latest.end;
    Strip part = {wanted.out.data + (column - wanted.begin) * size, wanted.out.pitch};
    if (number >= (int)stage * PRODUCT_MAX_RANGES ||
        column_in(product, latest.out, part) != column - latest.begin)
      return false;
  }
  return true;
}

// Finds the columns that a step reads as `source`. Returns a free slot of its stage, or -1.
static int find_columns(ColumnRange *source, const FusedProduct *product, const Layout *layout, Stage stage) {
  int first = (int)stage * PRODUCT_MAX_RANGES, slot = 0;
  while (slot < PRODUCT_MAX_RANGES && range_at(product, first + slot).end) slot++;
  if (slot == PRODUCT_MAX_RANGES || !as_strip(&source->out, product, *layout)) return -1;
  int64_t width = layout_count(layout) / product->m;
  for (int number = 0; number < first; number++) {
    ColumnRange holder = range_at(product, number);
    int64_t offset = column_in(product, holder.out, source->out);
    if (offset < 0 || offset >= holder.end - holder.begin || width > product->n - holder.begin - offset)
      continue;
    source->begin = holder.begin + (int)offset;
    source->end = source->begin + (int)width;
    if (is_latest(product, *source, stage)) return slot;
  }
  return -1;
}

// All heads have one size, and start at multiples of it.
static bool take_heads(FusedProduct *product, ColumnRange range, int64_t size) {
  if (range.begin % size || range.end % size || (product->head_size && product->head_size != size))
    return false;
  product->head_size = (int)size;
  return true;
}

// A norm starts with such a copy when the heads of several rows are not evenly spaced.
static bool join_copy(FusedProduct *product, StepAccess *step, const CopyTask *task) {
  ColumnRange source;
  int slot = find_columns(&source, product, &task->src, STAGE_COPY);
  if (slot < 0 || task->dst_on_host || product->m == 1 || source.end - source.begin == product->n)
    return false;
  ColumnRange *copy = &product->copies[slot];
  *copy = source;
  if (!as_strip(&copy->out, product, task->dst)) return false;
  *step = passing_on(product, copy->out, source.out, source.end - source.begin);
  return true;
}

static bool join_norm(FusedProduct *product, StepAccess *step, const NormTask *task) {
  ColumnRange source;
  int slot = find_columns(&source, product, &task->x, STAGE_NORM);
  if (slot < 0 || !take_heads(product, source, task->x.shape.dims[1])) return false;
  ColumnRange range = source;
  if (!as_strip(&range.out, product, task->out)) return false;
  *step = fuse_norm(&product->head_norms[slot], product, task, range, source.out);
  return true;
}

static bool have_same_angles(const RopeTask *a, const RopeTask *b) {
  return layout_equal(&a->positions, &b->positions) && a->sequence_length == b->sequence_length &&
         a->frequencies == b->frequencies && a->theta == b->theta && a->pairs == b->pairs &&
         a->interleaved == b->interleaved;
}

static bool join_rope(FusedProduct *product, StepAccess *step, const RopeTask *task) {
  ColumnRange source;
  int slot = find_columns(&source, product, &task->x, STAGE_ROPE);
  if (slot < 0 || task->x.shape.dims[0] != product->m || !take_heads(product, source, task->x.shape.dims[2]))
    return false;
  if (slot == 0) product->angles = *task;
  ColumnRange *rope = &product->ropes[slot];
  *rope = source;
  if (!have_same_angles(&product->angles, task) || !as_strip(&rope->out, product, task->out)) return false;
  *step = passing_on(product, rope->out, source.out, source.end - source.begin);
  step->reads[0] = layout_extent(&task->positions);
  step->reads[1] = span(task->frequencies, task->pairs * (int64_t)sizeof(float));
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

static bool join_scatter(FusedProduct *product, StepAccess *step, const IndexedTask *task,
                         IndexFault *fault) {
  ColumnRange source;
  int slot = scatters_rows(product, task) ? find_columns(&source, product, &task->src, STAGE_SCATTER) : -1;
  if (slot < 0) return false;
  const Lookup *to = &task->to;
  int64_t bytes = (source.end - source.begin) * dtype_size(product->dtype);
  product->scatters[slot] = (Scatter){task->dst.data, source.begin, source.end, fault};
  product->lookups[slot] = *to;
  *step = (StepAccess){.written = span(task->dst.data, (to->length - 1) * to->row_step + bytes)};
  if (to->entries)
    step->reads[0] = span(to->entries, (product->m - 1) * to->entry_step + dtype_size(to->dtype));
  return true;
}

bool product_join_heads(FusedProduct *product, StepAccess *access, const Step *step) {
  switch (step->kind) {
    case TASK_COPY: return join_copy(product, access, step->task);
    case TASK_NORM: return join_norm(product, access, step->task);
    case TASK_ROPE: return join_rope(product, access, step->task);
    case TASK_INDEXED: return join_scatter(product, access, step->task, step->fault);
    default: return false;
  }
}
