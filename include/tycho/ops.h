// Operations on arrays. All are queued and return at once.
//
// Where there is an `out`, a NULL `*out` receives a new array; any other is checked and written.
#ifndef TYCHO_OPS_H
#define TYCHO_OPS_H

#include "tycho/array.h"

// An integer dtype refuses a value that it cannot hold.
TYCHO_API tycho_status tycho_array_fill(tycho_stream *stream, tycho_array *array, tycho_scalar value);

// 0, 1, 2, ... in row-major order. An integer dtype must be able to hold the last value.
TYCHO_API tycho_status tycho_array_fill_range(tycho_stream *stream, tycho_array *array);

// start, start + step, ... in row-major order. An integer dtype needs integers, and must be able to hold
// every value.
TYCHO_API tycho_status tycho_array_fill_steps(tycho_stream *stream, tycho_array *array, tycho_scalar start,
                                              tycho_scalar step);

// Evenly spaced values from `start` to `stop`, which is the last of them if `endpoint` is set. An integer
// dtype gets their floors.
TYCHO_API tycho_status tycho_array_fill_linspace(tycho_stream *stream, tycho_array *array, double start,
                                                 double stop, bool endpoint);

// Random values depend only on the seed and the row-major position. These are uniform in [0, 1).
TYCHO_API tycho_status tycho_array_fill_uniform(tycho_stream *stream, tycho_array *array, uint64_t seed);

// Integers in [low, high), all equally likely, for an integer dtype or bool. `high` may be the float 2^64.
TYCHO_API tycho_status tycho_array_fill_integers(tycho_stream *stream, tycho_array *array, tycho_scalar low,
                                                 tycho_scalar high, uint64_t seed);

// Standard normal values.
TYCHO_API tycho_status tycho_array_fill_normal(tycho_stream *stream, tycho_array *array, uint64_t seed);

// A row-major copy, converted to `dtype`.
TYCHO_API tycho_status tycho_array_cast(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                        tycho_dtype dtype);

// Shares the storage of a row-major `x` when `*out` is NULL, and copies otherwise.
TYCHO_API tycho_status tycho_array_contiguous(tycho_stream *stream, tycho_array **out, const tycho_array *x);

// A row-major copy in the given memory.
TYCHO_API tycho_status tycho_array_to(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                      tycho_device *device, tycho_space space);

#endif
