// Walking layouts in short runs along the last axis, so that a switch on the dtype stays outside the loops.
#ifndef TYCHO_BACKEND_CPU_RUNS_H
#define TYCHO_BACKEND_CPU_RUNS_H

#include "base/layout.h"

#define RUN_CAPACITY 256

// So many elements are worth handing to another thread, for a few nanoseconds of work on each.
#define RUN_GRAIN 2048

PORTABLE int64_t least_of(int64_t a, int64_t b) {
  return a < b ? a : b;
}

// `length` elements, `stride` bytes apart.
typedef struct Run {
  char *data;
  tycho_dtype dtype;
  int64_t stride, length;
} Run;

static inline Run run_of(void *data, tycho_dtype dtype, int64_t length) {
  return (Run){data, dtype, dtype_size(dtype), length};
}

// The run that starts at a row-major position: up to the end of its row, and `capacity` elements at most.
Run run_at(const Layout *layout, int64_t position, int64_t capacity);

// The same, up to position `end` and RUN_CAPACITY elements at most.
static inline Run run_before(const Layout *layout, int64_t position, int64_t end) {
  return run_at(layout, position, end - position < RUN_CAPACITY ? end - position : RUN_CAPACITY);
}

void run_load(tycho_scalar *values, Run run);
void run_store(Run run, const tycho_scalar *values);

// Copies elements of the same size.
void run_copy(Run dst, Run src);

// Sets every element, by the rules of `cast`.
void run_set(Run dst, tycho_scalar value);

// Copies any number of elements by the rules of `cast`.
void run_convert(Run dst, Run src);

// `rows` runs like the first, `pitch` bytes apart.
typedef struct Plane {
  Run row;
  int64_t pitch, rows;
} Plane;

static inline Plane plane_transposed(Plane plane) {
  return (Plane){
      {plane.row.data, plane.row.dtype, plane.pitch, plane.rows}, plane.row.stride, plane.row.length};
}

// The same for planes of one shape.
void plane_convert(Plane dst, Plane src);

// The same between a run and a layout's elements from a row-major position on, which may span many rows.
void layout_read(Run dst, const Layout *layout, int64_t position);
void layout_write(const Layout *layout, int64_t position, Run src);

#endif
