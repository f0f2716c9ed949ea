// The floats narrower than 32 bits, converted in software and rounded once, to nearest even.
#ifndef TYCHO_BASE_MINIFLOAT_H
#define TYCHO_BASE_MINIFLOAT_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/portable.h"

// A format is given by its exponent and mantissa bits. Of the four in use only e4m3 has no infinity: it
// spends the top exponent on finite values, and keeps a single code for NaN.
PORTABLE bool minifloat_has_infinity(int exponent_bits) {
  return exponent_bits != 4;
}

PORTABLE uint64_t double_to_bits(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

PORTABLE double double_from_bits(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

#define DOUBLE_INFINITY_BITS 0x7FF0000000000000U
#define DOUBLE_NAN_BITS 0x7FF8000000000000U

PORTABLE double minifloat_decode(uint32_t code, int exponent_bits, int mantissa_bits) {
  int width = exponent_bits + mantissa_bits, bias = (1 << (exponent_bits - 1)) - 1;
  uint32_t all_ones = (1U << width) - 1, infinity = all_ones >> mantissa_bits << mantissa_bits;
  uint32_t magnitude = code & all_ones;
  uint64_t bits;
  if (magnitude >= (minifloat_has_infinity(exponent_bits) ? infinity : all_ones)) {
    bits = magnitude == infinity ? DOUBLE_INFINITY_BITS : DOUBLE_NAN_BITS;
  } else if (magnitude >> mantissa_bits) {
    bits = ((uint64_t)magnitude << (52 - mantissa_bits)) + ((uint64_t)(1023 - bias) << 52);
  } else {
    double smallest = double_from_bits((uint64_t)(1024 - bias - mantissa_bits) << 52);
    bits = double_to_bits(magnitude * smallest);
  }
  return double_from_bits(bits | (uint64_t)(code >> width) << 63);
}

// Overflow gives infinity, or the largest finite value in a format without one.
PORTABLE uint32_t minifloat_encode(double value, int exponent_bits, int mantissa_bits) {
  int width = exponent_bits + mantissa_bits, bias = (1 << (exponent_bits - 1)) - 1;
  uint32_t all_ones = (1U << width) - 1, infinity = all_ones >> mantissa_bits << mantissa_bits;
  uint64_t bits = double_to_bits(value), magnitude = bits << 1 >> 1;
  uint32_t sign = (uint32_t)(bits >> 63) << width;
  if (magnitude > DOUBLE_INFINITY_BITS) return all_ones;

  int exponent = (int)(magnitude >> 52) - 1023 + bias;
  int dropped = 52 - mantissa_bits + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 53) return sign;
  uint64_t one = 1, mantissa = (magnitude & ((one << 52) - 1)) | one << 52;
  uint64_t rounded = (mantissa + (one << (dropped - 1)) - 1 + (mantissa >> dropped & 1)) >> dropped;
  // The leading bit of `rounded`, and any carry out of it, add to the exponent field.
  uint64_t code = rounded + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << mantissa_bits);
  uint32_t largest = minifloat_has_infinity(exponent_bits) ? infinity : all_ones - 1;
  return sign | (code < largest ? (uint32_t)code : largest);
}

// The same conversions to and from float32. They have no branch, so that loops over them vectorise.

enum { FLOAT_INFINITY_BITS = 0x7F800000, FLOAT_NAN_BITS = 0x7FC00000, FLOAT_MAGNITUDE = 0x7FFFFFFF };

PORTABLE int32_t float_to_bits(float value) {
  int32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

PORTABLE float float_from_bits(int32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

PORTABLE int32_t choose_bits(bool condition, int32_t yes, int32_t no) {
  return no ^ ((yes ^ no) & -(int32_t)condition);
}

// The greatest code without a sign that is no NaN.
PORTABLE int32_t minifloat_last_code(int exponent_bits, int mantissa_bits) {
  int32_t end = 1 << (exponent_bits + mantissa_bits);
  return minifloat_has_infinity(exponent_bits) ? end - (1 << mantissa_bits) : end - 2;
}

PORTABLE float minifloat_widen(uint32_t code, int exponent_bits, int mantissa_bits) {
  int width = exponent_bits + mantissa_bits, rebias = 128 - (1 << (exponent_bits - 1));
  int32_t magnitude = (int32_t)code & ((1 << width) - 1),
          last = minifloat_last_code(exponent_bits, mantissa_bits);
  int32_t bits = (magnitude << (23 - mantissa_bits)) + (rebias << 23);
  if (rebias) {
    float smallest = float_from_bits((rebias + 1 - mantissa_bits) << 23);
    bits = choose_bits(magnitude < 1 << mantissa_bits, float_to_bits((float)magnitude * smallest), bits);
    if (minifloat_has_infinity(exponent_bits))
      bits = choose_bits(magnitude == last, FLOAT_INFINITY_BITS, bits);
  }
  return float_from_bits(choose_bits(magnitude > last, FLOAT_NAN_BITS, bits) |
                         (int32_t)(code >> width << 31));
}

PORTABLE uint32_t minifloat_narrow(float value, int exponent_bits, int mantissa_bits) {
  int width = exponent_bits + mantissa_bits, rebias = 128 - (1 << (exponent_bits - 1)),
      dropped = 23 - mantissa_bits;
  int32_t bits = float_to_bits(value) & FLOAT_MAGNITUDE,
          last = minifloat_last_code(exponent_bits, mantissa_bits);
  uint32_t rebiased = (uint32_t)(bits - (rebias << 23));
  int32_t code = (int32_t)((rebiased + (1U << (dropped - 1)) - 1 + (rebiased >> dropped & 1)) >> dropped);
  if (rebias) {
    // A step of float32 at this power of two is one of a subnormal, so the addition does the rounding.
    int32_t power = (rebias + 1 + dropped) << 23;
    int32_t subnormal = float_to_bits(float_from_bits(bits) + float_from_bits(power)) - power;
    code = choose_bits(bits < (rebias + 1) << 23, subnormal, choose_bits(code < last, code, last));
  }
  code |= (int32_t)((uint32_t)float_to_bits(value) >> 31 << width);
  return (uint32_t)choose_bits(bits > FLOAT_INFINITY_BITS, (1 << width) - 1, code);
}

// Rounds to odd: the result rounds to any narrower float as `value` itself would.
PORTABLE float float_for_narrowing(double value) {
  float nearest = (float)value;
  int32_t truncated = float_to_bits(nearest) - (fabs((double)nearest) > fabs(value));
  return float_from_bits(truncated | ((double)nearest != value));
}

#endif
