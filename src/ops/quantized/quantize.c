// Between floats and a quantised array: quantize, dequantize and take.
#include <inttypes.h>
#include <string.h>

#include "ops/cast.h"
#include "ops/launch.h"
#include "ops/quantized/quantized.h"

static QuantizeTask describe(const QuantizedFormat *format, const View *rows, const View *floats) {
  const Layout *layout = &floats->layout;
  return (QuantizeTask){task_rows(format, rows), {layout->data, layout->strides[0], layout->dtype}};
}

// bfloat16 has the range of float32. The codes are rounded after the scale is, so its precision hardly
// counts.
static tycho_dtype scale_dtype_for(QuantizedLayout layout, tycho_dtype weight) {
  return layout.float8 || !layout.group ? TYCHO_FLOAT32 : weight == TYCHO_FLOAT16 ? weight : TYCHO_BFLOAT16;
}

static tycho_status choose_format(QuantizedFormat *format, const Layout *weight, const char *name,
                                  const tycho_quantize_options *options) {
  QuantizedLayout *layout = &format->layout;
  layout->float8 = strcmp(name, "float8") == 0;
  layout->bits = strcmp(name, "int4") == 0 ? 4 : layout->float8 || strcmp(name, "int8") == 0 ? 8 : 0;
  if (!layout->bits) return FAIL(ARGUMENT, "the format must be int4, int8 or float8, got '%.40s'", name);
  if (weight->dtype != TYCHO_FLOAT32 && !is_half(weight->dtype)) {
    return FAIL(ARGUMENT, "the weight must be float32, float16 or bfloat16, got %s; convert it with `cast`",
                tycho_dtype_name(weight->dtype));
  }
  int64_t group = options->group || layout->float8 ? options->group : QUANTIZED_BLOCK;
  bool is_whole_row = weight->shape.rank && group >= weight->shape.dims[weight->shape.rank - 1];
  if (group < 0 || (group % QUANTIZED_BLOCK && !is_whole_row))
    return FAIL(ARGUMENT, "group must be a multiple of 32 or the whole row, got %" PRId64, group);
  TRY(format_set_shape(format, &weight->shape, group % QUANTIZED_BLOCK ? 0 : group));
  layout->zero = layout->float8 ? 0 : 1 << (layout->bits - 1);
  layout->scale_dtype = scale_dtype_for(*layout, weight->dtype);
  format->dtype = weight->dtype;
  return format_set_settings(format, &options->settings);
}

static tycho_status quantize(Op *op, tycho_quantized **result, const QuantizedFormat *format, View weight) {
  View rows;
  TRY(op_check_input(op, &weight, "the weight"));
  TRY(allocate_rows(op, &rows, format, &weight.layout.shape));
  if (layout_count(&weight.layout)) {
    View folded = rows;
    TRY(fold_rows(op, &folded));
    TRY(fold_rows(op, &weight));
    QuantizeTask task = describe(format, &folded, &weight);
    TRY(op_launch(op, &(KernelCall){TASK_QUANTIZE, &task, {&weight}, {&folded}, .name = "quantize"}));
  }
  return quantized_create(result, format, &rows);
}

tycho_status tycho_array_quantize(tycho_stream *stream, tycho_quantized **result, const tycho_array *weight,
                                  const char *format, const tycho_quantize_options *options) {
  REQUIRE(result);
  REQUIRE(weight);
  REQUIRE(format);
  QuantizedFormat chosen = {0};
  TRY(choose_format(&chosen, &weight->view.layout, format, options ? options : &(tycho_quantize_options){0}));
  Op op;
  TRY(op_open(&op, stream, weight->view.device));
  return op_close(&op, NULL, quantize(&op, result, &chosen, weight->view));
}

// The kernels write contiguous rows of float32 or a half type.
static bool fold_target(View *out, const View *rows) {
  Layout *layout = &out->layout;
  int64_t k = layout->shape.dims[layout->shape.rank - 1];
  return (layout->dtype == TYCHO_FLOAT32 || is_half(layout->dtype)) && !views_overlap(out, rows) &&
         layout_reshape(layout, &(tycho_shape){2, {layout_count(layout) / k, k}}) &&
         (k == 1 || layout->strides[1] == 1);
}

tycho_status dequantize_into(Op *op, const View *out, const QuantizedFormat *format, const View *rows) {
  if (layout_count(&out->layout) == 0) return TYCHO_OK;
  View source = *rows, target = *out;
  TRY(fold_rows(op, &source));
  bool is_direct = fold_target(&target, &source);
  if (!is_direct)
    TRY(op_scratch(op, &target, &(tycho_shape){2, {source.layout.shape.dims[0], format->k}}, TYCHO_FLOAT32));
  QuantizeTask task = describe(format, &source, &target);
  TRY(op_launch(op, &(KernelCall){TASK_DEQUANTIZE, &task, {&source}, {&target}, .name = "dequantize"}));
  if (is_direct) return TYCHO_OK;
  layout_set_shape(&target.layout, &out->layout.shape);
  return copy_elements(op, out, &target);
}

static tycho_status dequantize(Op *op, const tycho_array *given, const QuantizedFormat *format,
                               const View *rows, tycho_dtype dtype) {
  View out;
  tycho_shape shape = with_last_axis(rows->layout.shape, format->k);
  TRY(op_check_input(op, rows, "the array"));
  TRY(op_output(op, &out, given, rows, &shape, dtype));
  return dequantize_into(op, &out, format, rows);
}

tycho_status tycho_quantized_dequantize(tycho_stream *stream, tycho_array **out, const tycho_quantized *array,
                                        tycho_dtype dtype) {
  REQUIRE(out);
  REQUIRE(array);
  if (!dtype) dtype = array->format.dtype;
  TRY(dtype_check(dtype));
  if (!is_wide_float(dtype))
    return FAIL(ARGUMENT, "dtype must be float64, float32, float16 or bfloat16, got %s",
                tycho_dtype_name(dtype));
  Op op;
  TRY(op_open(&op, stream, array->rows->view.device));
  return op_close(&op, out, dequantize(&op, *out, &array->format, &array->rows->view, dtype));
}

tycho_status tycho_quantized_take(tycho_stream *stream, tycho_array **out, const tycho_quantized *x,
                                  const tycho_indices *index, int64_t axis) {
  REQUIRE(out);
  int resolved = 0;
  tycho_array *rows = NULL;
  TRY(tycho_quantized_row_axis(&resolved, x, axis));
  TRY(tycho_array_take(stream, &rows, x->rows, index, resolved));
  tycho_status status = tycho_quantized_dequantize(stream, out, &(tycho_quantized){1, x->format, rows}, 0);
  tycho_array_release(rows);
  return status;
}
