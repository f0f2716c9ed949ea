// Neighbouring elements of float32, float16 or bfloat16, as floats.
#ifndef TYCHO_BACKEND_CPU_FLOATS_H
#define TYCHO_BACKEND_CPU_FLOATS_H

#include "base/element.h"

PORTABLE float float_at(const char *data, tycho_dtype dtype, int64_t i) {
  return (float)element_load(data + i * dtype_size(dtype), dtype).as.f;
}

PORTABLE void float_set(char *data, tycho_dtype dtype, int64_t i, double value) {
  element_store(data + i * dtype_size(dtype), dtype, scalar_float(without_payload(value)));
}

#endif
