// Checking where a description says that its bits lie.
#include "ops/quantized/field.h"

#include <inttypes.h>

#include "ops/cast.h"

// No product of an index and a stride overflows it.
__extension__ typedef __int128 WideBits;

const tycho_array *field_array(const tycho_quantized_field *given) {
  return given->array ? given->array : given->parts[0].array;
}

static tycho_status check_distance(int64_t bits, int unit, const char *name) {
  if (bits >= 0 && bits % unit == 0) return TYCHO_OK;
  return FAIL(ARGUMENT,
              "the start and the strides of %s must be multiples of %d bits from 0 on, got %" PRId64, name,
              unit, bits);
}

// Digits of size 1 are left out.
static tycho_status read_strides(BitStrides *strides, const tycho_bit_strides *given, int unit,
                                 const char *name) {
  if (given->count < 0 || given->count > TYCHO_MAX_DIGITS)
    return FAIL(ARGUMENT, "an index of %s may have %d digits at most, got %d", name, TYCHO_MAX_DIGITS,
                given->count);
  *strides = (BitStrides){.rest = given->rest};
  for (int i = 0, used = 0; i < given->count; i++) {
    int64_t size = given->digits[i].size;
    if (size < 1 || size & (size - 1))
      return FAIL(ARGUMENT, "the size of a digit of %s must be a power of two, got %" PRId64, name, size);
    TRY(check_distance(given->digits[i].stride, unit, name));
    if (size == 1) continue;
    strides->widths[used] = __builtin_ctzll((uint64_t)size);
    strides->strides[used++] = given->digits[i].stride;
  }
  return check_distance(given->rest, unit, name);
}

// The furthest index below `count` is the last, or has one digit of that lowered and the faster ones full.
static WideBits furthest(const BitStrides *strides, int64_t count) {
  WideBits own = 0, full = 0;  // the most from the faster digits: up to those of the last index, and of any
  int64_t index = count - 1;
  for (int i = 0; i <= TYCHO_MAX_DIGITS; i++) {
    bool is_rest = i == TYCHO_MAX_DIGITS;
    int64_t mask = is_rest ? INT64_MAX : ((int64_t)1 << strides->widths[i]) - 1, digit = index & mask;
    WideBits stride = is_rest ? strides->rest : strides->strides[i];
    own = digit * stride + (digit && full - stride > own ? full - stride : own);
    if (is_rest || !(index >>= strides->widths[i])) break;
    full += mask * stride;
  }
  return own;
}

static tycho_status check_part(Op *op, FieldPart *part, View *view, const tycho_bit_field *given,
                               const char *name, const tycho_shape *shape) {
  int bits = given->bits, unit = bits < 8 ? bits : 8;
  if (bits < 1 || bits > 32 || bits & (bits - 1))
    return FAIL(ARGUMENT, "a part of %s must have 1, 2, 4, 8, 16 or 32 bits, got %d", name, bits);
  *view = given->array->view;
  TRY(op_check_input(op, view, name));
  TRY(check_distance(given->start, unit, name));
  TRY(read_strides(&part->rows, &given->rows, unit, name));
  TRY(read_strides(&part->columns, &given->columns, unit, name));
  part->bits = bits;
  part->start = given->start;
  int64_t entries = shape->dims[shape->rank - 1], count = shape_count(shape);
  if (!count) return TYCHO_OK;
  size_t nbytes = layout_nbytes(&view->layout);
  WideBits end =
      part->start + furthest(&part->rows, count / entries) + furthest(&part->columns, entries) + bits;
  if (end > 8 * (WideBits)nbytes) {
    return FAIL(ARGUMENT, "%s of the shape %s need %.0f bytes, but their array has %zu", name,
                shape_text(shape).text, ceil((double)end / 8), nbytes);
  }
  if (!layout_is_contiguous(&view->layout)) TRY(pack(op, view, view->layout.dtype));
  part->data = view->layout.data;
  return TYCHO_OK;
}

static tycho_status check_parts(Op *op, CheckedField *checked, const tycho_quantized_field *given,
                                const char *name, const tycho_shape *shape) {
  for (int i = 0; i < 2 && given->parts[i].array; i++) {
    TRY(check_part(op, &checked->field.parts[i], &checked->views[i], &given->parts[i], name, shape));
    checked->bits += given->parts[i].bits;
  }
  checked->dtype = given->dtype ? given->dtype : TYCHO_UINT8;
  TRY(dtype_check(checked->dtype));
  int width = 8 * (int)dtype_size(checked->dtype);
  if (dtype_is_float(checked->dtype) ? checked->bits == width : checked->bits <= width) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s have %d bits, which are no %s", name, checked->bits,
              tycho_dtype_name(checked->dtype));
}

// Of a wider integer, the low byte counts.
static tycho_status check_plain(Op *op, CheckedField *checked, const tycho_array *array, const char *name,
                                const tycho_shape *shape, int integer_bits) {
  View *view = &checked->views[0];
  *view = array->view;
  Layout *layout = &view->layout;
  tycho_dtype dtype = layout->dtype;
  int64_t width = 8 * dtype_size(dtype), entries = shape->dims[shape->rank - 1];
  checked->dtype = is_signed_integer(dtype) ? TYCHO_INT8 : is_unsigned_integer(dtype) ? TYCHO_UINT8 : dtype;
  checked->bits = dtype_is_integer(dtype) ? integer_bits : (int)width;
  TRY(op_check_input(op, view, name));
  if (!layout_broadcast(layout, shape)) {
    return FAIL(ARGUMENT, "%s must broadcast to %s, got %s", name, shape_text(shape).text,
                shape_text(&layout->shape).text);
  }
  if (!shape_count(shape)) return TYCHO_OK;
  TRY(reshape_or_pack(op, view, &(tycho_shape){2, {shape_count(shape) / entries, entries}}));
  checked->field.parts[0] = (FieldPart){layout->data,
                                        checked->bits,
                                        0,
                                        {.rest = layout->strides[0] * width},
                                        {.rest = layout->strides[1] * width}};
  return TYCHO_OK;
}

tycho_status field_check(Op *op, CheckedField *checked, const tycho_quantized_field *given, const char *name,
                         const tycho_shape *shape, int integer_bits) {
  *checked = (CheckedField){.bits = 0};
  if (given->array && given->parts[0].array)
    return FAIL(ARGUMENT, "%s must be an array or parts, got both", name);
  if (given->array) return check_plain(op, checked, given->array, name, shape, integer_bits);
  return given->parts[0].array ? check_parts(op, checked, given, name, shape) : TYCHO_OK;
}
