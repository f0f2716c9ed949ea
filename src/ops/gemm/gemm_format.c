// Describing a matrix as the libraries take it.
#include "ops/gemm/gemm.h"

// Kernels distinguish alignments up to 16 bytes, and heuristics prefer 256. Other values would only add
// variants.
int32_t alignment_of(const void *data) {
  uintptr_t bits = (uintptr_t)data | GEMM_USUAL_ALIGNMENT, lowest = bits & (0 - bits);
  return (int32_t)(lowest == GEMM_USUAL_ALIGNMENT || lowest < 16 ? lowest : 16);
}

bool matrix_format(MatrixFormat *format, const Layout *layout) {
  const int64_t *dims = layout->shape.dims, *strides = layout->strides;
  *format =
      (MatrixFormat){.batch_stride = dims[0] > 1 ? strides[0] : 0, .alignment = alignment_of(layout->data)};
  for (; format->transposed < 2; format->transposed++) {
    int outer = 1 + format->transposed, inner = 2 - format->transposed;
    format->pitch = dims[outer] > 1 ? strides[outer] : dims[inner];
    if ((dims[inner] == 1 || strides[inner] == 1) && format->pitch >= dims[inner]) {
      return format->pitch <= INT32_MAX && format->batch_stride >= 0;
    }
  }
  return false;
}
