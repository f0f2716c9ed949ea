// Arrays in device or pinned host memory, and the views that share their storage.
#ifndef TYCHO_ARRAY_H
#define TYCHO_ARRAY_H

#include "tycho/dtype.h"
#include "tycho/memory.h"

#define TYCHO_MAX_RANK 8

typedef struct tycho_shape {
  int rank;
  int64_t dims[TYCHO_MAX_RANK];
} tycho_shape;

typedef struct tycho_array_options {
  tycho_device *device;  // NULL: the stream's device, else the default one
  tycho_space space;
  bool raw;  // a uint8 array that copies from and to any dtype
} tycho_array_options;

// An uninitialised array, to be used first on `stream`. `options` may be NULL.
TYCHO_API tycho_status tycho_array_create(tycho_stream *stream, tycho_array **array, const tycho_shape *shape,
                                          tycho_dtype dtype, const tycho_array_options *options);

typedef struct tycho_wrap_options {
  tycho_device *device;  // NULL: the owner's device, else the default one
  tycho_space space;     // TYCHO_SPACE_HOST: memory that is pinned for the device
  // In elements, one for each axis, and of any sign. NULL: row-major.
  const int64_t *strides;
  // Refused unless the axes nest: ordered by stride, each must step past all that the smaller ones span.
  bool writable;
  // An array whose storage contains the memory. The result then shares that storage and its ordering.
  const tycho_array *owner;
  // Without an owner: called once, from a later Tycho call on any thread, when no array and no queued work
  // uses the memory. Not called if wrapping fails.
  void (*release)(void *context);
  void *context;
} tycho_wrap_options;

// An array over memory that is owned elsewhere, with its first element at `data`. Unchecked. `options` may be
// NULL.
TYCHO_API tycho_status tycho_array_wrap(tycho_array **array, void *data, const tycho_shape *shape,
                                        tycho_dtype dtype, const tycho_wrap_options *options);

TYCHO_API tycho_array *tycho_array_retain(tycho_array *array);
TYCHO_API void tycho_array_release(tycho_array *array);

// Keeps pointer and contents within capacity; past it, moves to new, uninitialised storage.
TYCHO_API tycho_status tycho_array_resize(tycho_stream *stream, tycho_array *array, const tycho_shape *shape);

// Blocks until the work that reads or writes the array has ended.
TYCHO_API tycho_status tycho_array_synchronize(const tycho_array *array);

// Grows whenever Tycho reads the array's allocation, through any view of it, or queues work that does.
TYCHO_API uint64_t tycho_array_read_count(const tycho_array *array);

// The same for writes. It also grows when the host waits in order to write.
TYCHO_API uint64_t tycho_array_write_count(const tycho_array *array);

TYCHO_API void *tycho_array_data(const tycho_array *array);
TYCHO_API const tycho_shape *tycho_array_shape(const tycho_array *array);
TYCHO_API const int64_t *tycho_array_strides(const tycho_array *array);  // in elements
TYCHO_API tycho_status tycho_array_dim(int64_t *length, const tycho_array *array, int64_t axis);
TYCHO_API tycho_dtype tycho_array_dtype(const tycho_array *array);
TYCHO_API tycho_device *tycho_array_device(const tycho_array *array);
TYCHO_API tycho_space tycho_array_space(const tycho_array *array);
TYCHO_API int64_t tycho_array_count(const tycho_array *array);
TYCHO_API size_t tycho_array_nbytes(const tycho_array *array);
TYCHO_API size_t tycho_array_capacity(const tycho_array *array);  // 0 unless the array owns its storage
TYCHO_API bool tycho_array_is_contiguous(const tycho_array *array);
TYCHO_API bool tycho_array_is_writable(const tycho_array *array);
TYCHO_API bool tycho_array_is_raw(const tycho_array *array);
TYCHO_API bool tycho_array_is_owner(const tycho_array *array);

// NumPy's `start:stop:step`, so bounds are clamped: INT64_MAX and INT64_MIN lie past the two ends.
TYCHO_API tycho_status tycho_array_slice(tycho_array **view, const tycho_array *array, int64_t axis,
                                         int64_t start, int64_t stop, int64_t step);

// One position of an axis, without that axis.
TYCHO_API tycho_status tycho_array_select(tycho_array **view, const tycho_array *array, int64_t axis,
                                          int64_t position);

// One dimension may be -1. Fails where it would have to copy.
TYCHO_API tycho_status tycho_array_reshape(tycho_array **view, const tycho_array *array,
                                           const tycho_shape *shape);

TYCHO_API tycho_status tycho_array_permute(tycho_array **view, const tycho_array *array, const int64_t *axes,
                                           int axis_count);

// Swaps the last two axes.
TYCHO_API tycho_status tycho_array_transpose(tycho_array **view, const tycho_array *array);

// Swaps any two axes.
TYCHO_API tycho_status tycho_array_swap_axes(tycho_array **view, const tycho_array *array, int64_t first,
                                             int64_t second);

// Reverses the listed axes, or with NULL all of them.
TYCHO_API tycho_status tycho_array_flip(tycho_array **view, const tycho_array *array, const int64_t *axes,
                                        int axis_count);

// Drops the listed axes, which must have length 1, or with NULL all that have it.
TYCHO_API tycho_status tycho_array_squeeze(tycho_array **view, const tycho_array *array, const int64_t *axes,
                                           int axis_count);

// Adds axes of length 1. The list gives their places in the result.
TYCHO_API tycho_status tycho_array_expand_dims(tycho_array **view, const tycho_array *array,
                                               const int64_t *axes, int axis_count);

// A read-only view that repeats elements to reach `shape`, by NumPy's rule.
TYCHO_API tycho_status tycho_array_broadcast_to(tycho_array **view, const tycho_array *array,
                                                const tycho_shape *shape);

// Replaces two axes by a last one, which has the elements whose position along `second` exceeds that along
// `first` by `offset`.
TYCHO_API tycho_status tycho_array_diagonal(tycho_array **view, const tycho_array *array, int64_t offset,
                                            int64_t first, int64_t second);

// A read-only view of the first bytes. A NULL shape and TYCHO_DTYPE_NONE keep the array's own.
TYCHO_API tycho_status tycho_array_view(tycho_array **view, const tycho_array *array,
                                        const tycho_shape *shape, tycho_dtype dtype);

#endif
