// Comparing an array with a reference.
#include "tycho/compare.h"

#include <math.h>

#include "ops/launch.h"
#include "tycho/graph.h"

static tycho_status check_tolerance(double tolerance, const char *name) {
  if (isfinite(tolerance) && tolerance >= 0) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s must be finite and not negative, got %g", name, without_payload(tolerance));
}

// Broadcasting would let a test pass on {n} against {n, 1}, so only a single value repeats.
static tycho_status check_shapes(const tycho_shape *a, const tycho_shape *b) {
  if (b->rank == 0 || shape_equal(a, b)) return TYCHO_OK;
  return FAIL(ARGUMENT, "the reference must have the array's shape, %s, got %s", shape_text(a).text,
              shape_text(b).text);
}

static tycho_status submit_compare(const Op *op, const View *out, const View *a, const View *b,
                                   const tycho_compare_options *options) {
  Layout layouts[] = {a->layout, b->layout};
  layout_broadcast(&layouts[1], &a->layout.shape);  // the shapes are checked, so it cannot fail
  layouts_coalesce(layouts, 2);
  CompareTask task = {layouts[0], layouts[1], *options, (tycho_comparison *)out->layout.data};
  return op_launch(op, &(KernelCall){TASK_COMPARE, &task, {a, b}, {out}, .name = "compare"});
}

static tycho_status compare(const Op *op, tycho_comparison *result, const View *a, const View *b,
                            const tycho_compare_options *options) {
  TRY(check_tolerance(options->atol, "atol"));
  TRY(check_tolerance(options->rtol, "rtol"));
  TRY(op_check_input(op, a, "the array"));
  TRY(op_check_input(op, b, "the reference"));
  TRY(check_shapes(&a->layout.shape, &b->layout.shape));
  if (layout_count(&a->layout) == 0) {
    *result = (tycho_comparison){.ok = true, .cosine = 1, .worst = -1};
    return TYCHO_OK;
  }
  // The kernel writes to pinned memory, which spares a copy.
  View out = {.layout.dtype = TYCHO_UINT8, .device = op->stream->device, .space = TYCHO_SPACE_HOST};
  tycho_shape bytes = shape_flat(sizeof *result);
  TRY(view_allocate(NULL, &out, &bytes, false));
  tycho_status status = submit_compare(op, &out, a, b, options);
  if (!status) status = view_wait(&out, false);
  if (!status) *result = *(const tycho_comparison *)out.layout.data;
  storage_release(out.storage);
  return status;
}

tycho_status tycho_array_compare(tycho_stream *stream, tycho_comparison *result, const tycho_array *a,
                                 const tycho_array *b, const tycho_compare_options *options) {
  static const tycho_compare_options DEFAULTS = {.atol = TYCHO_DEFAULT_ATOL, .rtol = TYCHO_DEFAULT_RTOL};
  REQUIRE(result);
  REQUIRE(a);
  REQUIRE(b);
  TRY(tycho_capture_refuse("reading a comparison"));
  Op op;
  TRY(op_open(&op, stream, (a->view.space == TYCHO_SPACE_DEVICE ? a : b)->view.device));
  return op_close(&op, NULL, compare(&op, result, &a->view, &b->view, options ? options : &DEFAULTS));
}
