// Constants, ranges and random numbers.
#include "ops/copy/fill.h"

#include "ops/frame.h"
#include "tycho/ops.h"

static tycho_status launch_fill(const Op *op, const View *view, FillKind kind, uint64_t bits) {
  static const char *const NAMES[] = {
      [FILL_CONSTANT] = "fill", [FILL_RANGE] = "arange", [FILL_NORMAL] = "randn"};
  if (layout_count(&view->layout) == 0) return TYCHO_OK;
  FillTask task = {view->layout, kind, bits};
  if (kind == FILL_CONSTANT) layouts_sort_axes(&task.dst, 1);
  layouts_coalesce(&task.dst, 1);
  return op_launch(op, &(KernelCall){TASK_FILL, &task, .writes = {view}, .name = NAMES[kind]});
}

tycho_status fill_constant(const Op *op, const View *view, tycho_scalar value) {
  tycho_dtype dtype = view->layout.dtype;
  uint64_t bits = 0;
  TRY(tycho_scalar_store(&bits, dtype, value));
  for (int64_t width = 8 * dtype_size(dtype); width < 64; width *= 2) bits |= bits << width;
  return launch_fill(op, view, FILL_CONSTANT, bits);
}

tycho_status run_fill(Op *op, const fill_arguments *arguments) {
  return fill_constant(op, &arguments->x->view, arguments->value);
}

tycho_status tycho_array_fill(tycho_stream *stream, tycho_array *array, tycho_scalar value) {
  REQUIRE(array);
  return call_fill(stream, NULL, &(fill_arguments){array, value});
}

static tycho_status fill(tycho_stream *stream, const View *view, FillKind kind, uint64_t bits) {
  Op op;
  TRY(op_open(&op, stream, view->device));
  TRY(op_check_input(&op, view, "the array"));
  TRY(op_check_writable(view, "the array"));
  return launch_fill(&op, view, kind, bits);
}

tycho_status tycho_array_fill_range(tycho_stream *stream, tycho_array *array) {
  REQUIRE(array);
  int64_t count = layout_count(&array->view.layout);
  uint64_t last = 0;
  if (count) TRY(tycho_scalar_store(&last, array->view.layout.dtype, scalar_signed(count - 1)));
  return fill(stream, &array->view, FILL_RANGE, 0);
}

tycho_status tycho_array_fill_normal(tycho_stream *stream, tycho_array *array, uint64_t seed) {
  REQUIRE(array);
  tycho_dtype dtype = array->view.layout.dtype;
  if (!tycho_dtype_is_float(dtype)) {
    return FAIL(ARGUMENT, "normal random numbers need a float dtype, got %s", tycho_dtype_name(dtype));
  }
  return fill(stream, &array->view, FILL_NORMAL, seed);
}
