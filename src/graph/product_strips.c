// The arrays of a step, as strips of a fused product.
#include "graph/product_strips.h"

Extent span(const void *data, int64_t bytes) {
  return (Extent){(uintptr_t)data, data ? (uintptr_t)data + (uintptr_t)bytes : 0};
}

Extent strip_extent(Strip strip, int64_t rows, int64_t width, int64_t size) {
  return span(strip.data, ((rows - 1) * strip.pitch + width) * size);
}

Extent rows_extent(const FusedProduct *product, Strip strip, int64_t width) {
  return strip_extent(strip, product->m, width, dtype_size(product->dtype));
}

bool reshape_to_rows(Layout *layout, int64_t rows) {
  int64_t count = layout_count(layout);
  return count % rows == 0 && layout_reshape(layout, &(tycho_shape){2, {rows, count / rows}});
}

bool as_strip(Strip *strip, const FusedProduct *product, Layout layout) {
  if (!layout.data || layout.dtype != product->dtype || !reshape_to_rows(&layout, product->m)) return false;
  *strip = (Strip){layout.data, product->m > 1 ? layout.strides[0] : 0};
  return strip->pitch >= 0 && (layout.shape.dims[1] == 1 || layout.strides[1] == 1);
}

int64_t column_in(const FusedProduct *product, Strip whole, Strip part) {
  if (!whole.data || (product->m > 1 && whole.pitch != part.pitch)) return -1;
  intptr_t bytes = (intptr_t)part.data - (intptr_t)whole.data;
  intptr_t size = is_half(product->dtype) ? 2 : (intptr_t)sizeof(float);
  return bytes % size ? -1 : bytes / size;
}

bool is_same_strip(const FusedProduct *product, Strip a, Strip b) {
  return column_in(product, a, b) == 0;
}

StepAccess passing_on(const FusedProduct *product, Strip out, Strip operand, int64_t width) {
  return (StepAccess){.written = rows_extent(product, out, width),
                      .in_place = is_same_strip(product, operand, out)};
}

StepAccess fuse_norm(FusedNorm *fused, const FusedProduct *product, const NormTask *norm, ColumnRange range,
                     Strip operand) {
  int64_t bytes = norm->x.shape.dims[1] * dtype_size(product->dtype);
  *fused = (FusedNorm){range, norm->weight, norm->bias, norm->eps, norm->centered, norm->plus_one};
  StepAccess access = passing_on(product, range.out, operand, range.end - range.begin);
  access.reads[0] = span(norm->weight, bytes);
  access.reads[1] = span(norm->bias, bytes);
  return access;
}
