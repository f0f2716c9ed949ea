// The inner loops of the CPU kernels, one for each dtype.
#include "backend/cpu/ops/runs.h"

#include <string.h>

#include "backend/cpu/ops/convert.h"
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

PORTABLE void copy_elements(Run dst, Run src, int64_t size) {
  if (src.stride == 0 && dst.stride == size) {
    uint64_t element = 0, ones = UINT64_MAX / (UINT64_MAX >> (64 - 8 * size));
    memcpy(&element, src.data, (size_t)size);
    SIMD_CHOOSE(repeat_pattern)(dst.data, (size_t)(dst.length * size), element * ones);
    return;
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < dst.length; i++)
    memcpy(dst.data + i * dst.stride, src.data + i * src.stride, (size_t)size);
}

void run_copy(Run dst, Run src) {
  int64_t size = dtype_size(dst.dtype);
  if (dst.length == 0) return;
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

void run_set(Run dst, tycho_scalar value) {
  _Alignas(uint64_t) char element[sizeof(uint64_t)];
  element_store(element, dst.dtype, value);
  run_copy(dst, (Run){.data = element, .stride = 0});
}

static bool is_contiguous(Run run) {
  return run.stride == dtype_size(run.dtype);
}

static Run run_part(Run run, int64_t start, int64_t length) {
  return (Run){run.data + start * run.stride, run.dtype, run.stride, length};
}

// A side that is not contiguous passes through a buffer.
static void convert_strided(Run dst, Run src) {
  uint64_t gathered[RUN_CAPACITY], converted[RUN_CAPACITY];
  Run from = is_contiguous(src) ? src : run_of(gathered, src.dtype, src.length);
  Run to = is_contiguous(dst) ? dst : run_of(converted, dst.dtype, dst.length);
  if (from.data != src.data) run_copy(from, src);
  SIMD_CHOOSE(convert_contiguous)(to.data, to.dtype, from.data, from.dtype, to.length);
  if (to.data != dst.data) run_copy(dst, to);
}

void run_convert(Run dst, Run src) {
  if (dst.dtype == src.dtype) {
    run_copy(dst, src);
  } else if (is_contiguous(dst) && is_contiguous(src)) {
    SIMD_CHOOSE(convert_contiguous)(dst.data, dst.dtype, src.data, src.dtype, dst.length);
  } else if (src.stride == 0 && dst.length > 1) {
    uint64_t element;
    SIMD_CHOOSE(convert_contiguous)(&element, dst.dtype, src.data, src.dtype, 1);
    run_copy(dst, (Run){.data = (char *)&element, .stride = 0});
  } else {
    for (int64_t start = 0; start < dst.length; start += RUN_CAPACITY) {
      int64_t count = dst.length - start < RUN_CAPACITY ? dst.length - start : RUN_CAPACITY;
      convert_strided(run_part(dst, start, count), run_part(src, start, count));
    }
  }
}

static Run plane_row(Plane plane, int64_t row) {
  plane.row.data += row * plane.pitch;
  return plane.row;
}

void plane_convert(Plane dst, Plane src) {
  enum { SHORT_ROW = 12 };
  if (dst.row.length < SHORT_ROW && dst.row.length < dst.rows) {
    dst = plane_transposed(dst);
    src = plane_transposed(src);
  }
  if (dst.row.dtype == src.row.dtype && is_contiguous(dst.row) && is_contiguous(src.row)) {
    size_t bytes = (size_t)(dst.row.length * dst.row.stride);
    for (int64_t i = 0; i < dst.rows; i++) memcpy(plane_row(dst, i).data, plane_row(src, i).data, bytes);
    return;
  }
  for (int64_t i = 0; i < dst.rows; i++) {
    run_convert(plane_row(dst, i), plane_row(src, i));
  }
}

// As many of `count` elements from `position` on as one plane can describe.
static Plane plane_at(const Layout *layout, int64_t position, int64_t count) {
  Plane plane = {run_at(layout, position, count), 0, 1};
  int last = layout->shape.rank - 1;
  if (last == 0 || plane.row.length < layout->shape.dims[last]) return plane;
  int64_t height = layout->shape.dims[last - 1], left = height - position / plane.row.length % height;
  plane.rows = count / plane.row.length < left ? count / plane.row.length : left;
  plane.pitch = layout->strides[last - 1] * dtype_size(layout->dtype);
  return plane;
}

static void move_positions(Run run, const Layout *layout, int64_t position, bool writes) {
  for (int64_t done = 0; done < run.length;) {
    Plane strided = plane_at(layout, position + done, run.length - done);
    Plane flat = {run_part(run, done, strided.row.length), strided.row.length * run.stride, strided.rows};
    plane_convert(writes ? strided : flat, writes ? flat : strided);
    done += strided.rows * strided.row.length;
  }
}

void layout_read(Run dst, const Layout *layout, int64_t position) {
  move_positions(dst, layout, position, false);
}

void layout_write(const Layout *layout, int64_t position, Run src) {
  move_positions(src, layout, position, true);
}
