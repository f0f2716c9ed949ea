// The life of a quantised array, its settings, and its rows.
#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

#include "ops/cast.h"
#include "ops/quantized/quantized.h"

enum { ACTIVATION_GROUP = 128 };

tycho_status quantized_create(tycho_quantized **result, const QuantizedFormat *format, const View *rows) {
  tycho_quantized *array = malloc(sizeof *array);
  if (!array) return OUT_OF_HOST_MEMORY();
  *array = (tycho_quantized){1, *format, NULL};
  tycho_status status = array_from_view(&array->rows, rows);
  if (status) free(array);
  if (!status) *result = array;
  return status;
}

tycho_quantized *tycho_quantized_retain(tycho_quantized *array) {
  if (array) references_add(&array->references);
  return array;
}

void tycho_quantized_release(tycho_quantized *array) {
  if (!array || !references_drop(&array->references)) return;
  tycho_array_release(array->rows);
  free(array);
}

tycho_shape with_last_axis(tycho_shape shape, int64_t length) {
  shape.dims[shape.rank - 1] = length;
  return shape;
}

tycho_shape quantized_shape(const tycho_quantized *array) {
  return with_last_axis(array->rows->view.layout.shape, array->format.k);
}

tycho_quantized_info tycho_quantized_get_info(const tycho_quantized *array) {
  static const char *const NAMES[] = {[4] = "int4", [5] = "int5", [6] = "int6", [8] = "int8"};
  if (!array) return (tycho_quantized_info){0};
  QuantizedLayout q = array->format.layout;
  return (tycho_quantized_info){
      .shape = quantized_shape(array),
      .format = q.float8 ? "float8" : NAMES[q.bits],
      .bits = q.bits,
      .group = q.group,
      .zero = q.zero,
      .has_zeros = q.has_zeros,
      .has_offsets = q.has_offsets,
      .scale_dtype = q.scale_dtype,
      .settings = {array->format.dtype, q.activations != ROUND_NEVER,
                   q.activations == ROUND_BY_GROUP ? ACTIVATION_GROUP : 0, q.activation_scale}};
}

const tycho_array *tycho_quantized_rows(const tycho_quantized *array) {
  return array ? array->rows : NULL;
}

// One group that is longer than the row becomes the whole row, which more kernels take.
tycho_status format_set_shape(QuantizedFormat *format, const tycho_shape *shape, int64_t group) {
  TRY(shape_check(shape, TYCHO_FLOAT32));
  if (shape->rank == 0) return FAIL(ARGUMENT, "the weights must have the shape {..., k}, got {}");
  int64_t k = shape->dims[shape->rank - 1];
  if (k > QUANTIZED_MAX_COLUMNS)
    return FAIL(UNSUPPORTED, "a quantised row may have 2^28 columns at most, got %" PRId64, k);
  bool is_usual = group == QUANTIZED_BLOCK / 2 || group % QUANTIZED_BLOCK == 0;
  if (group < 0 || (!is_usual && group < k))
    return FAIL(ARGUMENT, "group must be 16, a multiple of 32 or the whole row, got %" PRId64, group);
  bool is_kept = is_usual && (group <= k || group <= QUANTIZED_BLOCK);
  format->k = (int)k;
  format->layout.group = is_kept ? (int)group : 0;
  return TYCHO_OK;
}

static tycho_status choose_rounding(ActivationRounding *rounding, QuantizedLayout layout,
                                    const tycho_quantized_settings *settings) {
  int64_t group = settings->activation_group;
  double scale = settings->activation_scale;
  *rounding = ROUND_NEVER;
  if (!settings->float8_activations && !group && scale == 0) return TYCHO_OK;
  if (!settings->float8_activations)
    return FAIL(ARGUMENT, "activation_group and activation_scale are for float8 activations");
  if (!layout.float8)
    return FAIL(UNSUPPORTED, "float8 activations need float8 weights, got int%d", layout.bits);
  if (group && group != ACTIVATION_GROUP)
    return FAIL(UNSUPPORTED, "activation_group must be %d, got %" PRId64, ACTIVATION_GROUP, group);
  if (scale != 0 && !(scale >= FLT_MIN && scale <= FLT_MAX))
    return FAIL(ARGUMENT, "activation_scale must be a positive float32, got %g", scale);
  if (group && scale != 0) return FAIL(ARGUMENT, "expected activation_group or activation_scale, got both");
  *rounding = group ? ROUND_BY_GROUP : scale != 0 ? ROUND_STATIC : ROUND_BY_TOKEN;
  return TYCHO_OK;
}

tycho_status format_set_settings(QuantizedFormat *format, const tycho_quantized_settings *settings) {
  if (settings->dtype) format->dtype = settings->dtype;
  TRY(dtype_check(format->dtype));
  if (format->dtype != TYCHO_FLOAT32 && !is_half(format->dtype))
    return FAIL(ARGUMENT, "dtype must be float32, float16 or bfloat16, got %s",
                tycho_dtype_name(format->dtype));
  TRY(choose_rounding(&format->layout.activations, format->layout, settings));
  format->layout.activation_scale = (float)settings->activation_scale;
  return TYCHO_OK;
}

tycho_status tycho_quantized_with_settings(tycho_quantized **result, const tycho_quantized *array,
                                           const tycho_quantized_settings *settings) {
  REQUIRE(result);
  REQUIRE(array);
  REQUIRE(settings);
  QuantizedFormat format = array->format;
  TRY(format_set_settings(&format, settings));
  return quantized_create(result, &format, &array->rows->view);
}

static int64_t row_bytes(const QuantizedFormat *format) {
  return quantized_planes(format->layout, format->k).row_bytes;
}

static bool has_aligned_rows(const Layout *layout) {
  int last = layout->shape.rank - 1;
  uintptr_t bits = (uintptr_t)layout->data;
  for (int axis = 0; axis < last; axis++) {
    if (layout->shape.dims[axis] > 1) bits |= (uintptr_t)layout->strides[axis];
  }
  return layout_count(layout) == 0 || (layout->strides[last] == 1 && bits % QUANTIZED_ALIGNMENT == 0);
}

tycho_status tycho_quantized_with_rows(tycho_quantized **result, const tycho_quantized *like,
                                       const tycho_array *rows) {
  REQUIRE(result);
  REQUIRE(like);
  REQUIRE(rows);
  const Layout *layout = &rows->view.layout;
  int64_t bytes = row_bytes(&like->format);
  if (layout->dtype != TYCHO_UINT8 || !layout->shape.rank ||
      layout->shape.dims[layout->shape.rank - 1] != bytes) {
    return FAIL(ARGUMENT, "the rows must be uint8 {..., %" PRId64 "}, got %s %s", bytes,
                tycho_dtype_name(layout->dtype), shape_text(&layout->shape).text);
  }
  tycho_shape shape = with_last_axis(layout->shape, like->format.k);
  TRY(shape_check(&shape, TYCHO_FLOAT32));
  if (rows->view.space != TYCHO_SPACE_DEVICE)
    return FAIL(ARGUMENT, "the rows are a host array; move them to the device with `to`");
  if (!has_aligned_rows(layout))
    return FAIL(ARGUMENT, "each row must be contiguous and aligned to 16 bytes; copy them with `clone`");
  return quantized_create(result, &like->format, &rows->view);
}

tycho_status tycho_quantized_row_axis(int *resolved, const tycho_quantized *array, int64_t axis) {
  REQUIRE(resolved);
  REQUIRE(array);
  tycho_shape shape = quantized_shape(array);
  TRY(shape_axis(resolved, &shape, axis));
  if (*resolved < shape.rank - 1) return TYCHO_OK;
  return FAIL(UNSUPPORTED, "the last axis of a quantised array stays whole; use another, or `dequantize` it");
}

tycho_status allocate_rows(Op *op, View *rows, const QuantizedFormat *format, const tycho_shape *shape) {
  tycho_shape bytes = with_last_axis(*shape, row_bytes(format));
  return op_scratch(op, rows, &bytes, TYCHO_UINT8);
}

tycho_status fold_rows(Op *op, View *view) {
  Layout *layout = &view->layout;
  int64_t width = layout->shape.dims[layout->shape.rank - 1];
  TRY(reshape_or_pack(op, view, &(tycho_shape){2, {layout_count(layout) / width, width}}));
  return width == 1 || layout->strides[1] == 1 ? TYCHO_OK : pack(op, view, layout->dtype);
}

QuantizedRows task_rows(const QuantizedFormat *format, const View *rows) {
  const Layout *layout = &rows->layout;
  int64_t count = layout->shape.dims[0], pitch = count > 1 ? layout->strides[0] : layout->shape.dims[1];
  return (QuantizedRows){layout->data, count, pitch, format->k, format->layout};
}
