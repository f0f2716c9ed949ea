// Loading and storing one element of any dtype. These are the rules of `cast`, on every backend:
// floats round once, to nearest even; a float becomes an integer by truncation and saturation, NaN giving 0;
// integers wrap; anything but zero is true.
#ifndef TYCHO_BASE_ELEMENT_H
#define TYCHO_BASE_ELEMENT_H

#include "base/dtype.h"
#include "base/minifloat.h"

PORTABLE tycho_scalar scalar_float(double value) {
  tycho_scalar scalar = {TYCHO_SCALAR_FLOAT, {value}};
  return scalar;
}

PORTABLE tycho_scalar scalar_signed(int64_t value) {
  tycho_scalar scalar = {TYCHO_SCALAR_SIGNED, {0}};
  scalar.as.i = value;
  return scalar;
}

PORTABLE tycho_scalar scalar_unsigned(uint64_t value) {
  tycho_scalar scalar = {TYCHO_SCALAR_UNSIGNED, {0}};
  scalar.as.u = value;
  return scalar;
}

// For results. LuaJIT takes a NaN with some payloads for a pointer.
PORTABLE double without_payload(double value) {
  return value == value ? value : double_from_bits(DOUBLE_NAN_BITS);
}

PORTABLE double scalar_to_double(tycho_scalar value) {
  if (value.kind == TYCHO_SCALAR_FLOAT) return value.as.f;
  return value.kind == TYCHO_SCALAR_SIGNED ? (double)value.as.i : (double)value.as.u;
}

// These two are for integers.
PORTABLE bool scalar_is_negative(tycho_scalar value) {
  return value.kind == TYCHO_SCALAR_SIGNED && value.as.i < 0;
}

PORTABLE uint64_t scalar_magnitude(tycho_scalar value) {
  return scalar_is_negative(value) ? 0 - value.as.u : value.as.u;
}

// A double that rounds to any narrower float as `value` itself would: the bits of a long integer that do
// not fit are folded into one sticky bit, so that they cannot turn into a tie.
PORTABLE double scalar_for_narrowing(tycho_scalar value) {
  if (value.kind == TYCHO_SCALAR_FLOAT) return value.as.f;
  uint64_t magnitude = scalar_magnitude(value), low = 0xFFF;
  if (magnitude >> 53 && magnitude & low) magnitude = (magnitude & ~low) | 0x800;
  return scalar_is_negative(value) ? -(double)magnitude : (double)magnitude;
}

// The same from 32 bits, as a float. Rounding to odd is alike for both signs in two's complement.
PORTABLE float int32_for_narrowing(int32_t value) {
  int32_t low = value & 0xFF, rounded = (value - low) | (low ? 0x100 : 0);
  return (float)((uint32_t)value + (1U << 24) < 1U << 25 ? value : rounded);
}

// A float of type `Float` as an `Integer` whose range is [min, max].
#define SATURATED(Integer, Float, f, min, max) \
  ((f) >= (Float)(max)  ? (Integer)(max)       \
   : (f) > (Float)(min) ? (Integer)(f)         \
   : (f) < 0            ? (Integer)(min)       \
                        : (Integer)0)

// The result's low bits are the integer.
PORTABLE uint64_t scalar_to_integer(tycho_scalar value, int64_t min, uint64_t max) {
  if (value.kind != TYCHO_SCALAR_FLOAT) return value.as.u;
  double f = value.as.f;
  return min < 0 ? (uint64_t)SATURATED(int64_t, double, f, min, max) : SATURATED(uint64_t, double, f, 0, max);
}

PORTABLE tycho_scalar element_load(const void *p, tycho_dtype dtype) {
  switch (dtype) {
    case TYCHO_FLOAT64: return scalar_float(*(const double *)p);
    case TYCHO_FLOAT32: return scalar_float(*(const float *)p);
    case TYCHO_FLOAT16: return scalar_float(minifloat_decode(*(const uint16_t *)p, 5, 10));
    case TYCHO_BFLOAT16: return scalar_float(minifloat_decode(*(const uint16_t *)p, 8, 7));
    case TYCHO_FLOAT8_E4M3: return scalar_float(minifloat_decode(*(const uint8_t *)p, 4, 3));
    case TYCHO_FLOAT8_E5M2: return scalar_float(minifloat_decode(*(const uint8_t *)p, 5, 2));
    case TYCHO_INT8: return scalar_signed(*(const int8_t *)p);
    case TYCHO_INT16: return scalar_signed(*(const int16_t *)p);
    case TYCHO_INT32: return scalar_signed(*(const int32_t *)p);
    case TYCHO_INT64: return scalar_signed(*(const int64_t *)p);
    case TYCHO_UINT8: return scalar_unsigned(*(const uint8_t *)p);
    case TYCHO_UINT16: return scalar_unsigned(*(const uint16_t *)p);
    case TYCHO_UINT32: return scalar_unsigned(*(const uint32_t *)p);
    case TYCHO_UINT64: return scalar_unsigned(*(const uint64_t *)p);
    case TYCHO_BOOL: return scalar_unsigned(*(const uint8_t *)p != 0);
    default: return scalar_float(0);
  }
}

PORTABLE void element_store(void *p, tycho_dtype dtype, tycho_scalar v) {
  switch (dtype) {
    case TYCHO_FLOAT64: *(double *)p = scalar_to_double(v); break;
    case TYCHO_FLOAT32: *(float *)p = (float)scalar_for_narrowing(v); break;
    case TYCHO_FLOAT16: *(uint16_t *)p = (uint16_t)minifloat_encode(scalar_for_narrowing(v), 5, 10); break;
    case TYCHO_BFLOAT16: *(uint16_t *)p = (uint16_t)minifloat_encode(scalar_for_narrowing(v), 8, 7); break;
    case TYCHO_FLOAT8_E4M3: *(uint8_t *)p = (uint8_t)minifloat_encode(scalar_for_narrowing(v), 4, 3); break;
    case TYCHO_FLOAT8_E5M2: *(uint8_t *)p = (uint8_t)minifloat_encode(scalar_for_narrowing(v), 5, 2); break;
    case TYCHO_INT8: *(uint8_t *)p = (uint8_t)scalar_to_integer(v, INT8_MIN, INT8_MAX); break;
    case TYCHO_INT16: *(uint16_t *)p = (uint16_t)scalar_to_integer(v, INT16_MIN, INT16_MAX); break;
    case TYCHO_INT32: *(uint32_t *)p = (uint32_t)scalar_to_integer(v, INT32_MIN, INT32_MAX); break;
    case TYCHO_INT64: *(uint64_t *)p = scalar_to_integer(v, INT64_MIN, INT64_MAX); break;
    case TYCHO_UINT8: *(uint8_t *)p = (uint8_t)scalar_to_integer(v, 0, UINT8_MAX); break;
    case TYCHO_UINT16: *(uint16_t *)p = (uint16_t)scalar_to_integer(v, 0, UINT16_MAX); break;
    case TYCHO_UINT32: *(uint32_t *)p = (uint32_t)scalar_to_integer(v, 0, UINT32_MAX); break;
    case TYCHO_UINT64: *(uint64_t *)p = scalar_to_integer(v, 0, UINT64_MAX); break;
    case TYCHO_BOOL: *(uint8_t *)p = scalar_to_double(v) != 0; break;
    default: break;
  }
}

#endif
