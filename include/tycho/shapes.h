// Copies that extend, rotate, repeat or mask an array. `out` is as in ops.h, and the views are in array.h.
#ifndef TYCHO_SHAPES_H
#define TYCHO_SHAPES_H

#include "tycho/array.h"

// What lies past the ends of 1 2 3.
typedef enum tycho_pad_mode {
  TYCHO_PAD_CONSTANT,   // v v | 1 2 3 | v v
  TYCHO_PAD_EDGE,       // 1 1 | 1 2 3 | 3 3
  TYCHO_PAD_REFLECT,    // 3 2 | 1 2 3 | 2 1
  TYCHO_PAD_SYMMETRIC,  // 2 1 | 1 2 3 | 3 2
  TYCHO_PAD_WRAP,       // 2 3 | 1 2 3 | 1 2
} tycho_pad_mode;

typedef struct tycho_pad_options {
  int64_t before[TYCHO_MAX_RANK], after[TYCHO_MAX_RANK];  // how many elements each axis gains
  tycho_pad_mode mode;
  tycho_scalar value;  // for TYCHO_PAD_CONSTANT
} tycho_pad_options;

TYCHO_API tycho_status tycho_array_pad(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                       const tycho_pad_options *options);

// Moves elements `shift` places along each of `count` axes, and those that pass one end return at the other.
// If `axes` is NULL, the array rolls as if it were flat.
TYCHO_API tycho_status tycho_array_roll(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                        const int64_t *shift, const int64_t *axes, int count);

// Repeats the whole array along each axis. The shorter of its shape and `repeats` gets leading ones.
TYCHO_API tycho_status tycho_array_tile(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                        const tycho_shape *repeats);

// Each matrix with zeros above, or below, the diagonal that lies `k` above the main one.
TYCHO_API tycho_status tycho_array_tril(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                        int64_t k);
TYCHO_API tycho_status tycho_array_triu(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                        int64_t k);

#endif
