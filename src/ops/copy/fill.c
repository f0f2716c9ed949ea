// Constants, evenly spaced values and random numbers.
#include "ops/copy/fill.h"

#include "base/wide.h"
#include "ops/frame.h"
#include "tycho/ops.h"

static tycho_status launch_fill(const Op *op, const View *view, FillTask *task, const char *name) {
  if (layout_count(&view->layout) == 0) return TYCHO_OK;
  task->dst = view->layout;
  if (task->kind == FILL_CONSTANT) layouts_sort_axes(&task->dst, 1);
  layouts_coalesce(&task->dst, 1);
  return op_launch(op, &(KernelCall){TASK_FILL, task, .writes = {view}, .name = name});
}

tycho_status fill_pattern(uint64_t *pattern, tycho_dtype dtype, tycho_scalar value) {
  *pattern = 0;
  TRY(tycho_scalar_store(pattern, dtype, value));
  for (int64_t width = 8 * dtype_size(dtype); width < 64; width *= 2) *pattern |= *pattern << width;
  return TYCHO_OK;
}

tycho_status fill_constant(const Op *op, const View *view, tycho_scalar value) {
  FillTask task = {.kind = FILL_CONSTANT};
  TRY(fill_pattern(&task.as.pattern, view->layout.dtype, value));
  return launch_fill(op, view, &task, "fill");
}

tycho_status operand_view(Op *op, View *view, const tycho_operand *operand, tycho_dtype dtype) {
  if (operand->array) {
    *view = operand->array->view;
    return view->layout.dtype == dtype ? TYCHO_OK : pack(op, view, dtype);
  }
  TRY(op_scratch(op, view, &(tycho_shape){0}, dtype));
  return fill_constant(op, view, operand->scalar);
}

tycho_status run_fill(Op *op, const fill_arguments *arguments) {
  return fill_constant(op, &arguments->x->view, arguments->value);
}

tycho_status tycho_array_fill(tycho_stream *stream, tycho_array *array, tycho_scalar value) {
  REQUIRE(array);
  return call_fill(stream, NULL, &(fill_arguments){array, value});
}

static tycho_status fill(tycho_stream *stream, const tycho_array *array, FillTask *task, const char *name) {
  Op op;
  TRY(op_open(&op, stream, array->view.device));
  TRY(op_check_input(&op, &array->view, "the array"));
  TRY(op_check_writable(&array->view, "the array"));
  return launch_fill(&op, &array->view, task, name);
}

static tycho_status to_integer(WideInteger *integer, tycho_scalar value, const char *name,
                               tycho_dtype dtype) {
  if (scalar_to_wide(integer, value)) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s must be an integer of at most 64 bits for %s, got %s", name,
              tycho_dtype_name(dtype), scalar_text(value).text);
}

static tycho_status check_holds(tycho_dtype dtype, WideInteger first, WideInteger last) {
  if (dtype_holds(dtype, first) && dtype_holds(dtype, last)) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s cannot hold the values from %.20g to %.20g", tycho_dtype_name(dtype),
              (double)first, (double)last);
}

tycho_status tycho_array_fill_steps(tycho_stream *stream, tycho_array *array, tycho_scalar start,
                                    tycho_scalar step) {
  REQUIRE(array);
  tycho_dtype dtype = array->view.layout.dtype;
  if (dtype_is_float(dtype)) {
    FillTask task = {.kind = FILL_STEPS,
                     .as.steps = {scalar_to_double(start), scalar_to_double(step), .last = -1}};
    if (isfinite(task.as.steps.start) && isfinite(task.as.steps.step))
      return fill(stream, array, &task, "arange");
    return FAIL(ARGUMENT, "start and step must be finite");
  }
  WideInteger first = 0, stride = 0;
  int64_t count = layout_count(&array->view.layout);
  TRY(to_integer(&first, start, "start", dtype));
  TRY(to_integer(&stride, step, "step", dtype));
  if (count) TRY(check_holds(dtype, first, first + (count - 1) * stride));
  FillTask task = {.kind = FILL_INTEGER_STEPS, .as.integer_steps = {(uint64_t)first, (uint64_t)stride}};
  return fill(stream, array, &task, "arange");
}

tycho_status tycho_array_fill_range(tycho_stream *stream, tycho_array *array) {
  return tycho_array_fill_steps(stream, array, scalar_signed(0), scalar_signed(1));
}

tycho_status tycho_array_fill_linspace(tycho_stream *stream, tycho_array *array, double start, double stop,
                                       bool endpoint) {
  REQUIRE(array);
  tycho_dtype dtype = array->view.layout.dtype;
  if (!isfinite(stop - start)) return FAIL(ARGUMENT, "start, stop and their difference must be finite");
  int64_t count = layout_count(&array->view.layout), gaps = count - endpoint;
  FillTask task = {.kind = FILL_STEPS,
                   .as.steps = {.start = start,
                                .step = gaps > 0 ? (stop - start) / (double)gaps : 0,
                                .last = gaps > 0 ? (double)gaps : -1,
                                .stop = stop,
                                .floors = !dtype_is_float(dtype)}};
  if (task.as.steps.floors && count) {
    uint64_t element = 0;
    TRY(tycho_scalar_store(&element, dtype, scalar_float(fill_step(&task, 0))));
    TRY(tycho_scalar_store(&element, dtype, scalar_float(fill_step(&task, (double)(count - 1)))));
  }
  return fill(stream, array, &task, "linspace");
}

static tycho_status check_float(const tycho_array *array, const char *distribution) {
  REQUIRE(array);
  tycho_dtype dtype = array->view.layout.dtype;
  if (dtype_is_float(dtype)) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s random numbers need a float dtype, got %s", distribution,
              tycho_dtype_name(dtype));
}

tycho_status tycho_array_fill_uniform(tycho_stream *stream, tycho_array *array, uint64_t seed) {
  TRY(check_float(array, "uniform"));
  double below_one = 1 - ldexp(1, -dtype_traits(array->view.layout.dtype).precision);
  return fill(stream, array, &(FillTask){.kind = FILL_UNIFORM, .seed = seed, .as.below_one = below_one},
              "rand");
}

tycho_status tycho_array_fill_normal(tycho_stream *stream, tycho_array *array, uint64_t seed) {
  TRY(check_float(array, "normal"));
  return fill(stream, array, &(FillTask){.kind = FILL_NORMAL, .seed = seed}, "randn");
}

tycho_status tycho_array_fill_integers(tycho_stream *stream, tycho_array *array, tycho_scalar low,
                                       tycho_scalar high, uint64_t seed) {
  REQUIRE(array);
  tycho_dtype dtype = array->view.layout.dtype;
  if (dtype_is_float(dtype))
    return FAIL(ARGUMENT, "random integers need an integer dtype or bool, got %s", tycho_dtype_name(dtype));
  WideInteger first = 0, end = 0;
  TRY(to_integer(&first, low, "low", dtype));
  TRY(to_integer(&end, high, "high", dtype));
  if (first >= end)
    return FAIL(ARGUMENT, "low must be below high, got %s and %s", scalar_text(low).text,
                scalar_text(high).text);
  TRY(check_holds(dtype, first, end - 1));
  uint64_t span = (uint64_t)(end - first);
  WideInteger draws = (WideInteger)1 << (span_is_narrow(span) ? 32 : 64);
  FillTask task = {.kind = FILL_RANDOM_INTEGERS,
                   .seed = seed,
                   .as.random_integers = {(uint64_t)first, span, (uint64_t)(draws % (end - first))}};
  return fill(stream, array, &task, "randint");
}
