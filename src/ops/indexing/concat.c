// Concatenation: one copy for each array, into its part of the result.
#include "ops/frame.h"
#include "tycho/indexed.h"

typedef struct Parts {
  const tycho_array *const *arrays;
  size_t count;
  int axis;
} Parts;

static tycho_status check_part(const Layout *part, const Layout *first, int axis) {
  TRY(op_check_same_dtype(first->dtype, part->dtype));
  if (shape_equal_beside(&part->shape, &first->shape, axis)) return TYCHO_OK;
  return FAIL(ARGUMENT, "the arrays must differ only along axis %d, got %s and %s", axis,
              shape_text(&first->shape).text, shape_text(&part->shape).text);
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
    const View *part = &parts->arrays[i]->view;
    View place = next_place(out, &start, part, parts->axis);
    if (views_overlap(out, part) && !layout_equal(&place.layout, &part->layout)) return true;
  }
  return false;
}

static tycho_status join(Op *op, const View *whole, const Parts *parts) {
  int64_t start = 0;
  for (size_t i = 0; i < parts->count; i++) {
    const View *part = &parts->arrays[i]->view;
    View place = next_place(whole, &start, part, parts->axis);
    TRY(copy_elements(op, &place, part));
  }
  return TYCHO_OK;
}

tycho_status run_concat(Op *op, const concat_arguments *arguments) {
  Parts parts = {.arrays = arguments->arrays.items, .count = arguments->arrays.count};
  const Layout *first = &parts.arrays[0]->view.layout;
  bool given = op_result_is_given(op);
  tycho_shape shape;
  View out, joined;
  TRY(shape_axis(&parts.axis, &first->shape, arguments->axis));
  TRY(find_shape(&shape, &parts));
  TRY(op_result(op, &out, &shape));
  if (!given || !overwrites_a_part(&out, &parts)) return join(op, &out, &parts);
  TRY(op_scratch(op, &joined, &shape, first->dtype));
  TRY(join(op, &joined, &parts));
  return copy_elements(op, &out, &joined);
}

tycho_status tycho_array_concat(tycho_stream *stream, tycho_array **out, const tycho_array *const *arrays,
                                size_t count, int64_t axis) {
  return call_concat(stream, &out, &(concat_arguments){{arrays, count}, axis});
}
