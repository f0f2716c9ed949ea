// Building a quantised array from a description of bit fields, and taking one apart.
#include <inttypes.h>

#include "ops/launch.h"
#include "ops/quantized/field.h"
#include "ops/quantized/quantized.h"

static const char *const FIELD_NAMES[FIELD_COUNT] = {"the codes",   "the scales",      "the zeros",
                                                     "the offsets", "the span_scales", "the span_offsets"};

typedef struct Packing {
  const tycho_quantized_description *description;
  const tycho_quantized_field *given[FIELD_COUNT];
  CheckedField fields[FIELD_COUNT];
  QuantizedFormat format;
} Packing;

static bool has_field(const Packing *packing, int which) {
  return field_array(packing->given[which]);
}

static tycho_status refuse_dtype(const Packing *packing, int which, const char *expected) {
  return FAIL(ARGUMENT, "%s must be %s, got %s", FIELD_NAMES[which], expected,
              tycho_dtype_name(packing->fields[which].dtype));
}

static uint32_t sign_of(const CheckedField *checked) {
  return checked->dtype == TYCHO_INT8 ? 1U << (checked->bits - 1) : 0;
}

// Signed codes are stored with a bias, which their zeros get too.
static tycho_status choose_codes(Packing *packing) {
  CheckedField *codes = &packing->fields[FIELD_CODES], *zeros = &packing->fields[FIELD_ZEROS];
  QuantizedLayout *layout = &packing->format.layout;
  int64_t zero = packing->description->zero;
  layout->float8 = codes->dtype == TYCHO_FLOAT8_E4M3;
  layout->bits = codes->bits <= 4 ? 4 : codes->bits == 7 ? 8 : codes->bits;
  layout->has_zeros = zeros->dtype;
  if (layout->float8 && (zero || layout->has_zeros || has_field(packing, FIELD_OFFSETS)))
    return FAIL(UNSUPPORTED, "float8 codes can have no zero and no offsets");
  if (layout->float8) return TYCHO_OK;
  if (codes->dtype != TYCHO_UINT8 && codes->dtype != TYCHO_INT8)
    return refuse_dtype(packing, FIELD_CODES, "uint8, int8 or float8_e4m3");
  int64_t bias = codes->field.flip = sign_of(codes);
  if (layout->has_zeros) {
    if (zero) return FAIL(ARGUMENT, "expected zero or zeros, got both");
    if (zeros->dtype != codes->dtype)
      return refuse_dtype(packing, FIELD_ZEROS, "signed just if the codes are");
    zeros->field.flip = sign_of(zeros);
    zeros->field.add = (uint32_t)bias - sign_of(zeros);
    return TYCHO_OK;
  }
  if (zero < -bias || zero > 255 - bias)
    return FAIL(ARGUMENT, "zero must be from %" PRId64 " to %" PRId64 ", got %" PRId64, -bias, 255 - bias,
                zero);
  layout->zero = (int)(zero + bias);
  return TYCHO_OK;
}

// For the scales or the offsets, and the field of spans that goes with them.
static tycho_status check_nested(Packing *packing, int which, int of_spans) {
  CheckedField *checked = &packing->fields[which];
  if (!checked->dtype != !has_field(packing, of_spans))
    return FAIL(ARGUMENT, "with span_scales, the offsets and the span_offsets must come together");
  if (!checked->dtype) return TYCHO_OK;
  if (packing->fields[of_spans].dtype != TYCHO_FLOAT16) return refuse_dtype(packing, of_spans, "float16");
  if (checked->dtype != TYCHO_INT8 && (checked->dtype != TYCHO_UINT8 || checked->bits == 8))
    return refuse_dtype(packing, which, "int8, or unsigned with up to 7 bits, to go with span_scales");
  checked->field.flip = sign_of(checked);
  checked->field.add = 0 - sign_of(checked);
  return TYCHO_OK;
}

static tycho_status choose_scales(Packing *packing) {
  QuantizedLayout *layout = &packing->format.layout;
  tycho_dtype dtype = packing->fields[FIELD_SCALES].dtype, of_offsets = packing->fields[FIELD_OFFSETS].dtype;
  bool is_nested = has_field(packing, FIELD_SPAN_SCALES);
  layout->has_offsets = of_offsets;
  layout->scale_dtype = is_nested ? TYCHO_INT8 : dtype;
  if (is_nested) {
    if (!layout->group || QUANTIZED_SPAN % layout->group)
      return FAIL(UNSUPPORTED, "with span_scales, group must divide %d and fit in a row", QUANTIZED_SPAN);
    TRY(check_nested(packing, FIELD_SCALES, FIELD_SPAN_SCALES));
    return check_nested(packing, FIELD_OFFSETS, FIELD_SPAN_OFFSETS);
  }
  if (has_field(packing, FIELD_SPAN_OFFSETS)) return FAIL(ARGUMENT, "span_offsets need span_scales");
  if (dtype != TYCHO_FLOAT32 && !is_half(dtype))
    return refuse_dtype(packing, FIELD_SCALES, "float32, float16 or bfloat16, unless there are span_scales");
  return of_offsets && of_offsets != dtype ? refuse_dtype(packing, FIELD_OFFSETS, "of the scales' dtype")
                                           : TYCHO_OK;
}

static tycho_status negate_fields(Packing *packing) {
  for (int which = 0; which < FIELD_COUNT; which++) {
    CheckedField *checked = &packing->fields[which];
    if (!packing->given[which]->negated || !checked->dtype) continue;
    if (!dtype_is_float(checked->dtype)) return refuse_dtype(packing, which, "floats to be negated");
    checked->field.flip = 1U << (checked->bits - 1);
  }
  return TYCHO_OK;
}

static tycho_status check_fields(Op *op, Packing *packing) {
  const tycho_quantized_description *description = packing->description;
  QuantizedFormat *format = &packing->format;
  int code_bits = description->bits ? description->bits : 8;
  if (code_bits < 1 || code_bits > 8) return FAIL(ARGUMENT, "bits must be from 1 to 8, got %d", code_bits);
  TRY(format_set_shape(format, &description->shape, description->group));
  for (int which = 0; which < FIELD_COUNT; which++) {
    int entries = which == FIELD_CODES        ? format->k
                  : which < FIELD_SPAN_SCALES ? quantized_real_groups(format->layout, format->k)
                                              : quantized_spans(format->k);
    tycho_shape shape = with_last_axis(description->shape, entries);
    TRY(field_check(op, &packing->fields[which], packing->given[which], FIELD_NAMES[which], &shape,
                    which == FIELD_CODES ? code_bits : 8));
  }
  int bits = packing->fields[FIELD_CODES].bits;
  if (description->bits && bits != code_bits)
    return FAIL(ARGUMENT, "bits is %d, but the codes have %d", code_bits, bits);
  TRY(choose_codes(packing));
  TRY(choose_scales(packing));
  TRY(negate_fields(packing));
  format->dtype = TYCHO_FLOAT32;
  return format_set_settings(format, &description->settings);
}

static int64_t even_stride(const int64_t distances[QUANTIZED_BLOCK]) {
  for (int i = 1; i < QUANTIZED_BLOCK; i++) {
    if (i % 8 && distances[i] - distances[i - 1] != distances[1]) return 0;
  }
  return distances[1];
}

static tycho_status launch_pack(Op *op, const Packing *packing, View rows) {
  TRY(fold_rows(op, &rows));
  PackTask task = {.rows = task_rows(&packing->format, &rows)};
  Access accesses[2 * FIELD_COUNT + 1];
  size_t count = 0;
  for (int which = 0; which < FIELD_COUNT; which++) {
    const CheckedField *checked = &packing->fields[which];
    task.fields[which] = checked->field;
    task.fields[which].mask = which == FIELD_ZEROS ? UINT8_MAX : UINT32_MAX;
    for (int i = 0; i < 2 && checked->field.parts[i].bits; i++)
      accesses[count++] = access_to(&checked->views[i], false);
  }
  accesses[count++] = access_to(&rows, true);
  for (int i = 0; i < 2; i++) {
    for (int column = 0; column < QUANTIZED_BLOCK && column < packing->format.k; column++)
      task.distances[i][column] = bit_distance(&task.fields[FIELD_CODES].parts[i].columns, column);
    task.strides[i] = even_stride(task.distances[i]);
  }
  return op_submit(
      op,
      &(Work){.accesses = accesses, .access_count = count, .task = &task, .kind = TASK_PACK, .name = "pack"});
}

static tycho_status pack_array(Op *op, tycho_quantized **result, Packing *packing) {
  View rows;
  TRY(check_fields(op, packing));
  TRY(allocate_rows(op, &rows, &packing->format, &packing->description->shape));
  if (layout_count(&rows.layout)) TRY(launch_pack(op, packing, rows));
  return quantized_create(result, &packing->format, &rows);
}

tycho_status tycho_quantized_pack(tycho_stream *stream, tycho_quantized **result,
                                  const tycho_quantized_description *description) {
  REQUIRE(result);
  REQUIRE(description);
  const tycho_quantized_description *d = description;
  Packing packing = {
      d, .given = {&d->codes, &d->scales, &d->zeros, &d->offsets, &d->span_scales, &d->span_offsets}};
  for (int which = FIELD_CODES; which <= FIELD_SCALES; which++) {
    if (!has_field(&packing, which)) return FAIL(ARGUMENT, "%s are missing", FIELD_NAMES[which]);
  }
  Op op;
  TRY(op_open(&op, stream, field_array(&d->codes)->view.device));
  return op_close(&op, NULL, pack_array(&op, result, &packing));
}

// The op's outputs are the codes, the scales, and then the zeros and the offsets that the layout has.
static tycho_status unpack(Op *op, const tycho_quantized *array) {
  QuantizedLayout q = array->format.layout;
  View rows = array->rows->view, like = rows, codes, scales, zeros = {0}, offsets = {0};
  tycho_shape shape = quantized_shape(array),
              groups = with_last_axis(shape, quantized_real_groups(q, array->format.k));
  tycho_dtype dtype = quantized_is_nested(q) ? TYCHO_FLOAT32 : q.scale_dtype;
  like.raw = false;
  TRY(op_check_input(op, &rows, "the array"));
  TRY(op_output(op, &codes, NULL, &like, &shape, q.float8 ? TYCHO_FLOAT8_E4M3 : TYCHO_UINT8));
  TRY(op_output(op, &scales, NULL, &like, &groups, dtype));
  if (q.has_zeros) TRY(op_output(op, &zeros, NULL, &like, &groups, TYCHO_UINT8));
  if (q.has_offsets) TRY(op_output(op, &offsets, NULL, &like, &groups, dtype));
  if (!shape_count(&shape)) return TYCHO_OK;
  TRY(fold_rows(op, &rows));
  UnpackTask task = {task_rows(&array->format, &rows), codes.layout.data, scales.layout.data,
                     zeros.layout.data, offsets.layout.data};
  KernelCall call = {TASK_UNPACK, &task, {&rows}, {&codes, &scales}, .name = "unpack"};
  if (q.has_zeros) call.writes[2] = &zeros;
  if (q.has_offsets) call.writes[2 + q.has_zeros] = &offsets;
  return op_launch(op, &call);
}

tycho_status tycho_quantized_unpack(tycho_stream *stream, tycho_quantized_parts *parts,
                                    const tycho_quantized *array) {
  REQUIRE(parts);
  REQUIRE(array);
  tycho_quantized_parts made = {0};
  tycho_array **outputs[] = {&made.codes, &made.scales,
                             array->format.layout.has_zeros ? &made.zeros : &made.offsets, &made.offsets};
  Op op;
  TRY(op_open(&op, stream, array->rows->view.device));
  TRY(op_close_all(&op, outputs, unpack(&op, array)));
  *parts = made;
  return TYCHO_OK;
}
