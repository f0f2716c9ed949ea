// float16 and bfloat16 to and from float32.
#ifndef TYCHO_BACKEND_CPU_HALVES_H
#define TYCHO_BACKEND_CPU_HALVES_H

#include "base/dtype.h"
#include "base/minifloat.h"

enum {
  HALF_MAGNITUDE = 0x7FFF,
  FLOAT16_INFINITY = 0x7C00,
  FLOAT16_SMALLEST_NORMAL = 0x400,
  FLOAT16_DROPPED_BITS = 13,
  FLOAT16_REBIAS = (127 - 15) << 23,
};

PORTABLE int16_t half_infinity(tycho_dtype dtype) {
  return dtype == TYCHO_FLOAT16 ? FLOAT16_INFINITY : FLOAT_INFINITY_BITS >> 16;
}

PORTABLE float float16_widen(uint16_t code) {
  return minifloat_widen(code, 5, 10);
}

PORTABLE float bfloat16_widen(uint16_t code) {
  return minifloat_widen(code, 8, 7);
}

PORTABLE uint16_t float16_narrow(float value) {
  return (uint16_t)minifloat_narrow(value, 5, 10);
}

PORTABLE uint16_t bfloat16_narrow(float value) {
  return (uint16_t)minifloat_narrow(value, 8, 7);
}

#endif
