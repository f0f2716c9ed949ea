// copy_indexed and take, which are one transfer of rows: see backend/indexed.h.
#include <inttypes.h>

#include "ops/frame.h"
#include "ops/indexing/index.h"

typedef struct Side {
  View array;
  Indices indices;
  int64_t length;  // of the indexed axis
  bool in_order;   // the array has the transfer's shape, so indices only say which pairs to skip
} Side;

typedef struct Transfer {
  Side dst, src;
  int axis;
  tycho_shape index_shape;
  tycho_shape shape;  // of what moves: an array's, with the index's axes in place of `axis`
  bool zero_skipped;
} Transfer;

static tycho_status open_side(Op *op, Side *side, const View *array, int axis, const tycho_indices *given,
                              const char *name, bool targets) {
  side->array = *array;
  side->length = array->layout.shape.dims[axis];
  side->in_order = given->kind == TYCHO_INDICES_NONE;
  return indices_open(op, &side->indices, given, name, side->length, targets);
}

static void set_plain(Side *side, const View *array) {
  *side = (Side){.array = *array, .indices = {.seen = true, .distinct = true}, .in_order = true};
}

// Keeps the layout where it is while the index's axes, which take the place of the indexed one, run.
static void spread(Layout *layout, const Transfer *transfer) {
  layout_remove_axis(layout, transfer->axis);
  for (int i = 0; i < transfer->index_shape.rank; i++)
    layout_insert_axis(layout, transfer->axis + i, transfer->index_shape.dims[i]);
}

static tycho_status find_shape(Transfer *transfer, const Indices *indices) {
  Layout moved = transfer->src.array.layout;
  transfer->index_shape = indices->entries.layout.shape;
  int rank = moved.shape.rank - 1 + transfer->index_shape.rank;
  if (rank > TYCHO_MAX_RANK)
    return FAIL(ARGUMENT, "a shape has at most %d dimensions, but the result needs %d", TYCHO_MAX_RANK, rank);
  spread(&moved, transfer);
  transfer->shape = moved.shape;
  return shape_check(&moved.shape, moved.dtype);
}

// The rows that the side can touch. Streams that work on other rows need not wait.
static View reach(const Side *side, int axis) {
  View rows = side->array;
  const Indices *indices = &side->indices;
  if (!side->in_order) layout_narrow(&rows.layout, axis, indices->first, indices->last - indices->first + 1);
  return rows;
}

static void describe_side(Layout *layout, Lookup *lookup, const Side *side, const Transfer *transfer) {
  *layout = side->array.layout;
  *lookup = (Lookup){.length = side->indices.given ? side->length : 1};
  if (side->indices.given) indices_describe(lookup, &side->indices);
  if (side->in_order) return;
  if (side->length > 1) lookup->row_step = layout->strides[transfer->axis] * dtype_size(layout->dtype);
  spread(layout, transfer);
}

static void describe(IndexedTask *task, const Transfer *transfer) {
  enum { ORDER, DST, SRC, PAIRS, LAYOUT_COUNT };
  Layout layouts[LAYOUT_COUNT];
  describe_side(&layouts[DST], &task->to, &transfer->dst, transfer);
  describe_side(&layouts[SRC], &task->from, &transfer->src, transfer);
  layouts[PAIRS] = (Layout){.dtype = TYCHO_UINT8, .shape = transfer->shape};
  task->pair_count = 1;
  for (int i = transfer->index_shape.rank - 1; i >= 0; i--) {
    layouts[PAIRS].strides[transfer->axis + i] = task->pair_count;
    task->pair_count *= transfer->index_shape.dims[i];
  }
  // The axes go in the order of dst's own strides, that of the indexed axis included.
  layouts[ORDER] = transfer->dst.array.layout;
  layouts_sort_axes(layouts, LAYOUT_COUNT);
  layouts_coalesce(&layouts[DST], LAYOUT_COUNT - DST);
  task->dst = layouts[DST];
  task->src = layouts[SRC];
  task->pairs = layouts[PAIRS];
  task->may_collide = !transfer->dst.indices.distinct && task->pair_count > 1;
  task->zero_skipped = transfer->zero_skipped;
}

static tycho_status submit_transfer(Op *op, const Transfer *transfer, bool may_fault) {
  const Side *dst = &transfer->dst, *src = &transfer->src;
  IndexedTask task;
  describe(&task, transfer);
  View written = reach(dst, transfer->axis), read = reach(src, transfer->axis);
  KernelCall call = {TASK_INDEXED, &task, {&read}, {&written}, .may_fault = may_fault};
  size_t count = 1;
  if (dst->indices.entries.storage) call.reads[count++] = &dst->indices.entries;
  if (src->indices.entries.storage) call.reads[count++] = &src->indices.entries;
  if (!dst->in_order && dst->indices.first != dst->indices.last)
    call.reads[count++] = &written;  // rows may stay
  return op_launch(op, &call);
}

// Within one array, rows at different positions are apart even where their byte ranges interleave.
static bool rows_may_overlap(const Transfer *transfer, const View *written) {
  const Side *dst = &transfer->dst, *src = &transfer->src;
  View read = reach(src, transfer->axis);
  if (!views_overlap(written, &read)) return false;
  if (dst->in_order || src->in_order || !layout_equal(&dst->array.layout, &src->array.layout)) return true;
  return dst->indices.first <= src->indices.last && src->indices.first <= dst->indices.last;
}

// Gathers the selected rows into scratch memory, which becomes the source. Bad entries are left for the
// second step to report.
__attribute__((noinline)) static tycho_status stage_source(Op *op, Transfer *transfer) {
  Side *src = &transfer->src;
  if (src->in_order) return pack(op, &src->array, src->array.layout.dtype);
  View staged;
  TRY(op_scratch(op, &staged, &transfer->shape, src->array.layout.dtype));
  Transfer gather = *transfer;
  set_plain(&gather.dst, &staged);
  TRY(submit_transfer(op, &gather, false));
  src->array = staged;
  src->in_order = true;
  return TYCHO_OK;
}

static tycho_status run_transfer(Op *op, Transfer *transfer) {
  Indices *to = &transfer->dst.indices, *from = &transfer->src.indices;
  if (shape_count(&transfer->shape) == 0) return TYCHO_OK;
  // A pair with a bad source beats nobody, so the host can pick the winners only if it has seen both indices.
  bool seen = to->seen && from->seen;
  if (seen) indices_drop_superseded(to);
  View written = reach(&transfer->dst, transfer->axis);
  TRY(indices_flatten(op, to, &written));
  TRY(indices_flatten(op, from, &written));
  if (rows_may_overlap(transfer, &written)) TRY(stage_source(op, transfer));
  return submit_transfer(op, transfer, !seen);
}

static tycho_status check_arrays(int *axis, const View *dst, const View *src, int64_t given_axis) {
  if (dst->layout.dtype != src->layout.dtype) {
    return FAIL(ARGUMENT, "the source is %s, but the destination is %s; convert it with `cast`",
                tycho_dtype_name(src->layout.dtype), tycho_dtype_name(dst->layout.dtype));
  }
  TRY(shape_axis(axis, &dst->layout.shape, given_axis));
  if (shape_equal_beside(&src->layout.shape, &dst->layout.shape, *axis)) return TYCHO_OK;
  return FAIL(ARGUMENT, "the destination %s and the source %s must differ only along axis %d",
              shape_text(&dst->layout.shape).text, shape_text(&src->layout.shape).text, *axis);
}

static tycho_status count_rows(int64_t *count, const Side *side, const char *name) {
  const tycho_shape *shape = &side->indices.entries.layout.shape;
  if (side->indices.given && shape->rank != 1)
    return FAIL(ARGUMENT, "%s must have one axis, got the shape %s", name, shape_text(shape).text);
  *count = side->indices.given ? shape->dims[0] : side->length;
  return TYCHO_OK;
}

static tycho_status check_counts(const Side *dst, const Side *src) {
  int64_t written = 0, read = 0;
  if (!dst->indices.given && !src->indices.given)
    return FAIL(ARGUMENT, "expected dst_index, src_index or both; `copy_from` copies without an index");
  TRY(count_rows(&written, dst, "dst_index"));
  TRY(count_rows(&read, src, "src_index"));
  if (written == read) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s has length %" PRId64 ", but %s has length %" PRId64,
              dst->indices.given ? "dst_index" : "the destination's axis", written,
              src->indices.given ? "src_index" : "the source's axis", read);
}

tycho_status run_copy_indexed(Op *op, const copy_indexed_arguments *arguments) {
  const View *dst = &arguments->dst->view, *src = &arguments->src->view;
  Transfer transfer;
  transfer.zero_skipped = false;
  TRY(check_arrays(&transfer.axis, dst, src, arguments->axis));
  TRY(open_side(op, &transfer.dst, dst, transfer.axis, &arguments->dst_index, "dst_index",
                !arguments->unique));
  TRY(open_side(op, &transfer.src, src, transfer.axis, &arguments->src_index, "src_index", false));
  TRY(check_counts(&transfer.dst, &transfer.src));
  Indices *to = &transfer.dst.indices;
  TRY(find_shape(&transfer, to->given ? to : &transfer.src.indices));
  if (arguments->unique) to->distinct = true;
  return run_transfer(op, &transfer);
}

tycho_status tycho_array_copy_indexed(tycho_stream *stream, tycho_array *dst, const tycho_array *src,
                                      const tycho_copy_indexed_options *options) {
  REQUIRE(options);
  return call_copy_indexed(stream, NULL,
                           &(copy_indexed_arguments){dst, src, options->axis, options->dst_index,
                                                     options->src_index, options->unique});
}

tycho_status run_take(Op *op, const take_arguments *arguments) {
  const View *x = &arguments->x->view;
  Transfer transfer;
  transfer.zero_skipped = !op_result_is_given(op);
  if (arguments->index.kind == TYCHO_INDICES_NONE) return FAIL(ARGUMENT, "take needs an index");
  TRY(shape_axis(&transfer.axis, &x->layout.shape, arguments->axis));
  TRY(open_side(op, &transfer.src, x, transfer.axis, &arguments->index, "the index", false));
  TRY(find_shape(&transfer, &transfer.src.indices));
  View out;
  TRY(op_result(op, &out, &transfer.shape));
  set_plain(&transfer.dst, &out);
  return run_transfer(op, &transfer);
}

tycho_status tycho_array_take(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                              const tycho_indices *index, int64_t axis) {
  REQUIRE(index);
  return call_take(stream, &out, &(take_arguments){x, *index, axis});
}

// `side` is the side of the transfer that has the index, and `other` lies in order.
static tycho_status transfer_selection(Op *op, Transfer *transfer, Side *side, const Selection *selection,
                                       const View *other, bool distinct) {
  int64_t length = selection->x.layout.shape.dims[selection->axis];
  Indices indices = {.given = true,
                     .distinct = distinct,
                     .wraps = selection->wraps,
                     .last = length - 1,
                     .entries = selection->index};
  *side = (Side){selection->x, indices, length, false};
  set_plain(side == &transfer->src ? &transfer->dst : &transfer->src, other);
  transfer->axis = selection->axis;
  transfer->index_shape = selection->index.layout.shape;
  transfer->shape = other->layout.shape;
  return run_transfer(op, transfer);
}

tycho_status selection_take(Op *op, const Selection *selection, const View *out, bool zero_skipped) {
  Transfer transfer;
  transfer.zero_skipped = zero_skipped;
  return transfer_selection(op, &transfer, &transfer.src, selection, out, false);
}

tycho_status selection_put(Op *op, const Selection *selection, const View *values, bool unique) {
  Transfer transfer;
  transfer.zero_skipped = false;
  return transfer_selection(op, &transfer, &transfer.dst, selection, values, unique);
}
