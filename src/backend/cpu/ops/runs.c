// The inner loops of the CPU kernels, one for each dtype.
#include "backend/cpu/ops/runs.h"

#include <string.h>

#include "backend/cpu/halves.h"
#include "base/element.h"

Run run_at(const Layout *layout, int64_t position, int64_t capacity) {
  int last = layout->shape.rank - 1;
  int64_t left = layout->shape.dims[last] - position % layout->shape.dims[last];
  return (Run){
      .data = layout_address(layout, position),
      .dtype = layout->dtype,
      .stride = layout->strides[last] * dtype_size(layout->dtype),
      .length = left < capacity ? left : capacity,
  };
}

void run_load(tycho_scalar *values, Run run) {
#define LOAD(constant, ...)                                                                                 \
  case constant:                                                                                            \
    for (int64_t i = 0; i < run.length; i++) values[i] = element_load(run.data + i * run.stride, constant); \
    break;
  switch (run.dtype) {
    FOR_EACH_DTYPE(LOAD)
    default: break;
  }
}

void run_store(Run run, const tycho_scalar *values) {
#define STORE(constant, ...)                                                                                \
  case constant:                                                                                            \
    for (int64_t i = 0; i < run.length; i++) element_store(run.data + i * run.stride, constant, values[i]); \
    break;
  switch (run.dtype) {
    FOR_EACH_DTYPE(STORE)
    default: break;
  }
}

PORTABLE void copy_elements(Run dst, Run src, size_t size) {
  for (int64_t i = 0; i < dst.length; i++) memcpy(dst.data + i * dst.stride, src.data + i * src.stride, size);
}

void run_copy(Run dst, Run src) {
  int64_t size = dtype_size(dst.dtype);
  if (dst.stride == size && src.stride == size) {
    memcpy(dst.data, src.data, (size_t)(dst.length * size));
    return;
  }
  switch (size) {
    case 1: copy_elements(dst, src, 1); break;
    case 2: copy_elements(dst, src, 2); break;
    case 4: copy_elements(dst, src, 4); break;
    default: copy_elements(dst, src, 8); break;
  }
}

static bool is_packed(Run run, tycho_dtype dtype) {
  return run.dtype == dtype && run.stride == dtype_size(dtype);
}

// False if the runs are not neighbours of float32 on one side and of a half type on the other.
static bool convert_halves(Run dst, Run src) {
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define CONVERT(to, To, from, From, function)                                                             \
  if (is_packed(dst, to) && is_packed(src, from)) {                                                       \
    for (int64_t i = 0; i < dst.length; i++) ((To *)dst.data)[i] = function(((const From *)src.data)[i]); \
    return true;                                                                                          \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  CONVERT(TYCHO_FLOAT32, float, TYCHO_FLOAT16, uint16_t, float16_widen)
  CONVERT(TYCHO_FLOAT32, float, TYCHO_BFLOAT16, uint16_t, bfloat16_widen)
  CONVERT(TYCHO_FLOAT16, uint16_t, TYCHO_FLOAT32, float, float16_narrow)
  CONVERT(TYCHO_BFLOAT16, uint16_t, TYCHO_FLOAT32, float, bfloat16_narrow)
  return false;
}

void run_convert(Run dst, Run src) {
  if (dst.dtype == src.dtype) {
    run_copy(dst, src);
    return;
  }
  if (convert_halves(dst, src)) return;
  for (int64_t start = 0, length = dst.length; start < length; start += RUN_CAPACITY) {
    tycho_scalar values[RUN_CAPACITY];
    int64_t count = length - start < RUN_CAPACITY ? length - start : RUN_CAPACITY;
    run_load(values, (Run){src.data + start * src.stride, src.dtype, src.stride, count});
    run_store((Run){dst.data + start * dst.stride, dst.dtype, dst.stride, count}, values);
  }
}
