// concat and stack of quantised arrays, and the layout that holds them all.
#include <stdlib.h>

#include "ops/launch.h"
#include "ops/quantized/quantized.h"

static int greater(int a, int b) {
  return a > b ? a : b;
}

// The whole row, which is 0, gives the other group.
static int common_group(int a, int b) {
  while (b) {
    int rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

// Codes move to the greater zero if 8 bits hold them then. Otherwise each group gets a zero of its own.
static void join_codes(QuantizedLayout *joined, QuantizedLayout a, QuantizedLayout b) {
  int zero = greater(a.zero, b.zero), end = zero + greater((1 << a.bits) - a.zero, (1 << b.bits) - b.zero);
  joined->has_zeros = a.has_zeros || b.has_zeros || end > 256;
  joined->zero = joined->has_zeros ? 0 : zero;
  joined->bits = joined->has_zeros ? greater(a.bits, b.bits)
                 : end <= 16       ? 4
                 : end <= 32       ? 5
                 : end <= 64       ? 6
                                   : 8;
}

// The finer rounding serves both.
static void join_activations(QuantizedLayout *joined, QuantizedLayout a, QuantizedLayout b) {
  static const ActivationRounding FINEST_FIRST[] = {ROUND_NEVER, ROUND_BY_GROUP, ROUND_BY_TOKEN,
                                                    ROUND_STATIC};
  const ActivationRounding *rounding = FINEST_FIRST;
  while (*rounding != a.activations && *rounding != b.activations) rounding++;
  joined->activations = *rounding;
  joined->activation_scale = *rounding == ROUND_STATIC ? fmaxf(a.activation_scale, b.activation_scale) : 0;
}

static tycho_status join_format(QuantizedFormat *joined, const QuantizedFormat *other) {
  QuantizedLayout a = joined->layout, b = other->layout, *layout = &joined->layout;
  if (a.float8 != b.float8) return FAIL(UNSUPPORTED, "float8 weights cannot join integer ones");
  joined->dtype = dtype_promote(joined->dtype, other->dtype);
  layout->group = common_group(a.group, b.group);
  layout->scale_dtype = a.scale_dtype == b.scale_dtype ? a.scale_dtype : TYCHO_FLOAT32;
  layout->has_offsets = a.has_offsets || b.has_offsets;
  join_codes(layout, a, b);
  join_activations(layout, a, b);
  return TYCHO_OK;
}

static tycho_status widen(Op *op, tycho_array **result, const QuantizedFormat *format,
                          const tycho_quantized *array) {
  View rows, source = array->rows->view;
  TRY(op_check_input(op, &source, "an array"));
  TRY(allocate_rows(op, &rows, format, &source.layout.shape));
  if (layout_count(&rows.layout)) {
    View folded = rows;
    TRY(fold_rows(op, &folded));
    TRY(fold_rows(op, &source));
    WidenTask task = {task_rows(format, &folded), task_rows(&array->format, &source)};
    TRY(op_launch(op, &(KernelCall){TASK_WIDEN, &task, {&source}, {&folded}, .name = "widen"}));
  }
  return array_from_view(result, &rows);
}

static tycho_status rows_as(tycho_stream *stream, tycho_array **rows, const QuantizedFormat *format,
                            const tycho_quantized *array) {
  if (quantized_key(format->layout) == quantized_key(array->format.layout)) {
    *rows = tycho_array_retain(array->rows);
    return TYCHO_OK;
  }
  Op op;
  TRY(op_open(&op, stream, array->rows->view.device));
  return op_close(&op, NULL, widen(&op, rows, format, array));
}

// In the weights' own shapes, which messages about their rows would not show.
static tycho_status check_shapes(int *axis, const tycho_quantized *const *arrays, size_t count, int64_t given,
                                 bool stacks) {
  tycho_shape first = quantized_shape(arrays[0]);
  if (stacks) {
    int64_t place = given < 0 ? given + first.rank + 1 : given;
    if (place < 0 || place >= first.rank)
      return FAIL(ARGUMENT, "the new axis must come before the last of %s", shape_text(&first).text);
    *axis = (int)place;
  } else {
    TRY(tycho_quantized_row_axis(axis, arrays[0], given));
  }
  for (size_t i = 1; i < count; i++) {
    tycho_shape other = quantized_shape(arrays[i]);
    if (stacks ? shape_equal(&first, &other) : shape_equal_beside(&first, &other, *axis)) continue;
    return FAIL(ARGUMENT, "the arrays must %s, got %s and %s",
                stacks ? "have one shape" : "differ only along the axis", shape_text(&first).text,
                shape_text(&other).text);
  }
  return TYCHO_OK;
}

static tycho_status join(tycho_stream *stream, tycho_quantized **result, const tycho_quantized *const *arrays,
                         size_t count, int64_t given_axis, bool stacks) {
  REQUIRE(result);
  if (!count) return FAIL(ARGUMENT, "expected at least one array, got none");
  REQUIRE(arrays);
  for (size_t i = 0; i < count; i++) REQUIRE(arrays[i]);
  int axis = 0;
  TRY(check_shapes(&axis, arrays, count, given_axis, stacks));
  QuantizedFormat format = arrays[0]->format;
  for (size_t i = 1; i < count; i++) TRY(join_format(&format, &arrays[i]->format));

  tycho_array **rows = calloc(count + 1, sizeof(void *)), **joined = rows + count;
  if (!rows) return OUT_OF_HOST_MEMORY();
  tycho_status status = TYCHO_OK;
  for (size_t i = 0; !status && i < count; i++) status = rows_as(stream, &rows[i], &format, arrays[i]);
  if (!status) {
    status = (stacks ? tycho_array_stack : tycho_array_concat)(stream, joined,
                                                               (const tycho_array *const *)rows, count, axis);
  }
  if (!status) status = quantized_create(result, &format, &(*joined)->view);
  arrays_release(rows, count + 1);
  free(rows);
  return status;
}

tycho_status tycho_quantized_concat(tycho_stream *stream, tycho_quantized **result,
                                    const tycho_quantized *const *arrays, size_t count, int64_t axis) {
  return join(stream, result, arrays, count, axis, false);
}

tycho_status tycho_quantized_stack(tycho_stream *stream, tycho_quantized **result,
                                   const tycho_quantized *const *arrays, size_t count, int64_t axis) {
  return join(stream, result, arrays, count, axis, true);
}
