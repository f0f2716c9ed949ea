// concat and stack. Arrays whose rows are contiguous and need no cast are copied many at a time, and any
// other by a copy of its own.
#include <inttypes.h>

#include "ops/frame.h"
#include "tycho/indexed.h"

typedef struct Parts {
  const tycho_array *const *arrays;
  size_t count;
  int axis;
  bool stacks;  // the arrays lack that axis
} Parts;

// A part with the axis that it is joined along. The result may be `spare`.
static const View *part_at(const Parts *parts, size_t i, View *spare) {
  if (!parts->stacks) return &parts->arrays[i]->view;
  *spare = parts->arrays[i]->view;
  layout_insert_axis(&spare->layout, parts->axis, 1);
  return spare;
}

static tycho_status check_part(const Layout *part, const Layout *first, int axis) {
  if (shape_equal_beside(&part->shape, &first->shape, axis)) return TYCHO_OK;
  return FAIL(ARGUMENT, "the arrays must differ only along axis %d, got %s and %s", axis,
              shape_text(&first->shape).text, shape_text(&part->shape).text);
}

static tycho_dtype find_dtype(const Parts *parts) {
  CommonDtype common = {0};
  for (size_t i = 0; i < parts->count; i++) common_dtype_add(&common, parts->arrays[i]->view.layout.dtype);
  return common_dtype_result(&common);
}

static tycho_status find_shape(tycho_shape *shape, const Parts *parts) {
  const Layout *first = &parts->arrays[0]->view.layout;
  *shape = first->shape;
  shape->dims[parts->axis] = 0;
  for (size_t i = 0; i < parts->count; i++) {
    const View *part = &parts->arrays[i]->view;
    TRY(check_part(&part->layout, first, parts->axis));
    shape->dims[parts->axis] += part->layout.shape.dims[parts->axis];
    TRY(shape_check(shape, first->dtype));  // at each step, so that the sum cannot overflow
  }
  return TYCHO_OK;
}

// Where `part` goes in `whole`. Moves `start` past it.
static View next_place(const View *whole, int64_t *start, const View *part, int axis) {
  View place = *whole;
  layout_narrow(&place.layout, axis, *start, part->layout.shape.dims[axis]);
  *start += part->layout.shape.dims[axis];
  return place;
}

// An array that already lies in its place, as when a buffer is appended to, is safe.
static bool overwrites_a_part(const View *out, const Parts *parts) {
  int64_t start = 0;
  for (size_t i = 0; i < parts->count; i++) {
    View spare;
    const View *part = part_at(parts, i, &spare);
    View place = next_place(out, &start, part, parts->axis);
    if (views_overlap(out, part) && !layout_equal(&place.layout, &part->layout)) return true;
  }
  return false;
}

// Sees a view in device memory as contiguous rows, which begin at `axis` and lie `pitch` bytes apart. False
// if its strides do not allow that.
static bool find_pitch(int64_t *pitch, const View *view, int axis) {
  const Layout *layout = &view->layout;
  int64_t expected = 1, row_stride = 0;
  bool has_rows = false;
  for (int i = layout->shape.rank - 1; i >= 0; i--) {
    if (layout->shape.dims[i] == 1) continue;
    if (i < axis && !has_rows) expected = row_stride = layout->strides[i];
    has_rows = i < axis;
    if (layout->strides[i] != expected) return false;
    expected *= layout->shape.dims[i];
  }
  *pitch = row_stride * dtype_size(layout->dtype);
  return view->space == TYCHO_SPACE_DEVICE;
}

// Neighbouring pieces that wait for one launch. The first access is to their places.
typedef struct Batch {
  ConcatTask task;
  View places;
  Access accesses[1 + CONCAT_PIECES];
} Batch;

// An upper bound on the accesses that name one storage: the size of the fullest bucket of a hash table.
static size_t most_per_storage(const Access *accesses, size_t count) {
  uint8_t buckets[256] = {0}, most = 0;
  for (size_t i = 0; i < count; i++) {
    uint8_t size = ++buckets[target_hash((uintptr_t)accesses[i].storage) % sizeof buckets];
    if (size > most) most = size;
  }
  return most;
}

static tycho_status flush(const Op *op, Batch *batch) {
  if (batch->task.count == 0) return TYCHO_OK;
  size_t count = 1 + (size_t)batch->task.count;
  batch->accesses[0] = access_to(&batch->places, true);
  TRY(op_submit(op, &(Work){.accesses = batch->accesses,
                            .access_count = count,
                            .most_per_storage = most_per_storage(batch->accesses, count),
                            .task = &batch->task,
                            .kind = TASK_CONCAT}));
  batch->task.count = 0;
  return TYCHO_OK;
}

static tycho_status join(Op *op, const View *whole, const Parts *parts) {
  if (layout_count(&whole->layout) == 0) return TYCHO_OK;
  Batch batch;
  ConcatTask *task = &batch.task;
  task->count = 0;
  task->rows = 1;
  for (int axis = 0; axis < parts->axis; axis++) task->rows *= whole->layout.shape.dims[axis];
  bool has_rows = find_pitch(&task->dst_pitch, whole, parts->axis);
  int64_t start = 0, pitch = 0;
  for (size_t i = 0; i < parts->count; i++) {
    View spare;
    const View *part = part_at(parts, i, &spare);
    View place = next_place(whole, &start, part, parts->axis);
    int64_t bytes = (int64_t)layout_nbytes(&part->layout);
    if (bytes == 0) continue;
    if (has_rows && bytes <= INT32_MAX && part->layout.dtype == whole->layout.dtype &&
        part->layout.data != place.layout.data && find_pitch(&pitch, part, parts->axis)) {
      if (task->count == 0) {
        batch.places = place;
      } else {
        batch.places.layout.shape.dims[parts->axis] += place.layout.shape.dims[parts->axis];
      }
      task->pieces[task->count++] =
          (ConcatPiece){place.layout.data, part->layout.data, pitch, bytes / task->rows};
      batch.accesses[task->count] = access_to(&parts->arrays[i]->view, false);  // outlives `spare`
      if (task->count == CONCAT_PIECES) TRY(flush(op, &batch));
    } else {
      TRY(flush(op, &batch));
      TRY(copy_elements(op, &place, part));
    }
  }
  return flush(op, &batch);
}

static tycho_status give_joined(Op *op, const Parts *parts, const tycho_shape *shape) {
  bool given = op_result_is_given(op);
  View out, joined;
  TRY(op_result_as(op, &out, shape, find_dtype(parts)));
  if (!given || !overwrites_a_part(&out, parts)) return join(op, &out, parts);
  TRY(op_scratch(op, &joined, shape, out.layout.dtype));
  TRY(join(op, &joined, parts));
  return copy_elements(op, &out, &joined);
}

tycho_status run_concat(Op *op, const concat_arguments *arguments) {
  Parts parts = {.arrays = arguments->arrays.items, .count = arguments->arrays.count};
  tycho_shape shape;
  TRY(shape_axis(&parts.axis, &parts.arrays[0]->view.layout.shape, arguments->axis));
  TRY(find_shape(&shape, &parts));
  return give_joined(op, &parts, &shape);
}

tycho_status tycho_array_concat(tycho_stream *stream, tycho_array **out, const tycho_array *const *arrays,
                                size_t count, int64_t axis) {
  return call_concat(stream, &out, &(concat_arguments){{arrays, count}, axis});
}

tycho_status run_stack(Op *op, const stack_arguments *arguments) {
  Parts parts = {.arrays = arguments->arrays.items, .count = arguments->arrays.count, .stacks = true};
  Layout whole = parts.arrays[0]->view.layout;
  for (size_t i = 1; i < parts.count; i++) {
    const tycho_shape *shape = &parts.arrays[i]->view.layout.shape;
    if (shape_equal(shape, &whole.shape)) continue;
    return FAIL(ARGUMENT, "the arrays must have one shape, got %s and %s", shape_text(&whole.shape).text,
                shape_text(shape).text);
  }
  if (whole.shape.rank == TYCHO_MAX_RANK)
    return FAIL(ARGUMENT, "a shape has at most %d dimensions, but the result needs one more", TYCHO_MAX_RANK);
  int64_t rank = whole.shape.rank + 1, axis = arguments->axis;
  if (axis < -rank || axis >= rank)
    return FAIL(ARGUMENT, "axis %" PRId64 " is out of range for %" PRId64 " axes", axis, rank);
  parts.axis = (int)((axis + rank) % rank);
  layout_insert_axis(&whole, parts.axis, (int64_t)parts.count);
  TRY(shape_check(&whole.shape, whole.dtype));
  return give_joined(op, &parts, &whole.shape);
}

tycho_status tycho_array_stack(tycho_stream *stream, tycho_array **out, const tycho_array *const *arrays,
                               size_t count, int64_t axis) {
  return call_stack(stream, &out, &(stack_arguments){{arrays, count}, axis});
}
