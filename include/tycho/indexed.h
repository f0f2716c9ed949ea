// Copies through indices, and concatenation. `out` is as in ops.h.
#ifndef TYCHO_INDEXED_H
#define TYCHO_INDEXED_H

#include "tycho/elementwise.h"

// Checks row-major values and uploads them on `stream`, for reuse. They are consumed on return. A NULL
// `device` is the stream's, else the default one.
TYCHO_API tycho_status tycho_index_create(tycho_stream *stream, tycho_index **index, const int64_t *values,
                                          const tycho_shape *shape, tycho_device *device);

TYCHO_API tycho_index *tycho_index_retain(tycho_index *index);
TYCHO_API void tycho_index_release(tycho_index *index);

TYCHO_API tycho_device *tycho_index_device(const tycho_index *index);
TYCHO_API int64_t tycho_index_count(const tycho_index *index);

typedef enum tycho_indices_kind {
  TYCHO_INDICES_NONE = 0,
  TYCHO_INDICES_VALUES,  // row-major, in ordinary memory that is free for reuse when the call returns
  TYCHO_INDICES_INDEX,
  TYCHO_INDICES_ARRAY,  // of any integer dtype
} tycho_indices_kind;

// Positions along an axis, in any of their forms. One that is negative or past the end fails the call. In an
// array, which the host does not read, it fails every read of the result, and the stream's next synchronize.
typedef struct tycho_indices {
  tycho_indices_kind kind;
  union {
    struct {
      const int64_t *data;
      tycho_shape shape;
    } values;
    const tycho_index *index;
    const tycho_array *array;
  } as;
} tycho_indices;

typedef struct tycho_copy_indexed_options {
  int64_t axis;
  tycho_indices dst_index, src_index;  // of one axis each; one of the two may be left out
  bool unique;                         // a promise that dst_index has no duplicates
} tycho_copy_indexed_options;

// dst[:, dst_index, :] = src[:, src_index, :], as if `src` and the indices were read first. Of several rows
// with one target, the last wins.
TYCHO_API tycho_status tycho_array_copy_indexed(tycho_stream *stream, tycho_array *dst,
                                                const tycho_array *src,
                                                const tycho_copy_indexed_options *options);

// x[:, index, :], with the axes of `index` in place of `axis`. In a new array, skipped rows are zero.
TYCHO_API tycho_status tycho_array_take(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                        const tycho_indices *index, int64_t axis);

// The next three pick one element of `x` for each entry of `index`, an integer array of the same rank. The
// entry gives the position along `axis`, and its own position gives the others. An entry that is out of range
// fails the stream's next wait.

// The picked elements, and zeros for entries out of range. On the other axes the two arrays broadcast
// together.
TYCHO_API tycho_status tycho_array_take_along_axis(tycho_stream *stream, tycho_array **out,
                                                   const tycho_array *x, const tycho_array *index,
                                                   int64_t axis);

// Sets the picked elements. On the other axes `index` broadcasts to `x`, and `values` broadcasts to the
// result of that, and is cast to the dtype of `x`. Of several values with one target the last wins, unless
// `unique` promises that there are none.
TYCHO_API tycho_status tycho_array_put_along_axis(tycho_stream *stream, tycho_array *x,
                                                  const tycho_array *index, const tycho_operand *values,
                                                  int64_t axis, bool unique);

// Adds every value to its element instead. A GPU adds floats in no fixed order.
TYCHO_API tycho_status tycho_array_scatter_add(tycho_stream *stream, tycho_array *x, const tycho_array *index,
                                               const tycho_operand *values, int64_t axis);

// x[:, i, j, ...]: integer arrays for `count` neighbouring axes from `axis` on, whose broadcast shape takes
// the place of those axes. Here a negative entry counts from the end.
TYCHO_API tycho_status tycho_array_take_nd(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                           const tycho_array *const *indices, size_t count, int64_t axis);

// x[:, i, j, ...] = values, which broadcast and are cast. Of several values with one target, the last wins.
TYCHO_API tycho_status tycho_array_put_nd(tycho_stream *stream, tycho_array *x,
                                          const tycho_array *const *indices, size_t count,
                                          const tycho_operand *values, int64_t axis);

// Joins one or more arrays that differ only in the length of `axis`. Their dtypes are promoted.
TYCHO_API tycho_status tycho_array_concat(tycho_stream *stream, tycho_array **out,
                                          const tycho_array *const *arrays, size_t count, int64_t axis);

// The same for arrays of one shape, along a new axis.
TYCHO_API tycho_status tycho_array_stack(tycho_stream *stream, tycho_array **out,
                                         const tycho_array *const *arrays, size_t count, int64_t axis);

#endif
