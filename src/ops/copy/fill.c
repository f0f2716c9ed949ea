// Constants, ranges and random numbers.
#include "ops/op.h"
#include "tycho/ops.h"

static tycho_status launch_fill(const Launch *launch, const void *task) {
  return launch->backend->fill(launch->queue, task);
}

static tycho_status fill(tycho_stream *stream, const View *view, FillKind kind, uint64_t bits) {
  static const char *const NAMES[] = {
      [FILL_CONSTANT] = "fill", [FILL_RANGE] = "arange", [FILL_NORMAL] = "randn"};
  Op op;
  TRY(op_open(&op, stream, view->device));
  TRY(op_check_input(&op, view, "the array"));
  TRY(op_check_writable(view, "the array"));
  if (layout_count(&view->layout) == 0) return TYCHO_OK;
  FillTask task = {view->layout, kind, bits};
  if (kind == FILL_CONSTANT) layouts_sort_axes(&task.dst, 1);
  layouts_coalesce(&task.dst, 1);
  Access access = access_to(view, true);
  return submit(
      op.stream,
      &(Work){
          .accesses = &access, .access_count = 1, .launch = launch_fill, .task = &task, .name = NAMES[kind]});
}

tycho_status tycho_array_fill(tycho_stream *stream, tycho_array *array, tycho_scalar value) {
  REQUIRE(array);
  tycho_dtype dtype = array->view.layout.dtype;
  uint64_t bits = 0;
  TRY(tycho_scalar_store(&bits, dtype, value));
  for (int64_t width = 8 * dtype_size(dtype); width < 64; width *= 2) bits |= bits << width;
  return fill(stream, &array->view, FILL_CONSTANT, bits);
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
