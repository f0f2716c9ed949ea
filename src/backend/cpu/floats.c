// Widening half types.
#include "backend/cpu/floats.h"

#include "backend/cpu/ops/runs.h"

const float *floats_from(float *buffer, const char *data, tycho_dtype dtype, int64_t count) {
  if (dtype == TYCHO_FLOAT32) return (const float *)data;
  run_convert((Run){(char *)buffer, TYCHO_FLOAT32, sizeof *buffer, count},
              (Run){(char *)data, dtype, dtype_size(dtype), count});
  return buffer;
}
