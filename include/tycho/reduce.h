// Operations along an axis. `out` is as in ops.h, and may overlap `x`. A negative axis counts from the end.
// `options` may be NULL.
#ifndef TYCHO_REDUCE_H
#define TYCHO_REDUCE_H

#include "tycho/array.h"

typedef struct tycho_reduce_options {
  bool has_axis;  // without one, the array is reduced as if it were flat
  int64_t axis;
  bool keepdims;
  const int64_t *axes;  // unless NULL, a list that takes the place of `axis`
  int axis_count;
} tycho_reduce_options;

// Floats keep their dtype, except that float8 gives float32. Unsigned integers give uint64, signed ones and
// bool int64, and these wrap.
TYCHO_API tycho_status tycho_array_sum(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                       const tycho_reduce_options *options);

// Floats give the dtype of their sum, and the others float64. The mean of no elements is NaN.
TYCHO_API tycho_status tycho_array_mean(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                        const tycho_reduce_options *options);

// The product, with the dtype of the sum.
TYCHO_API tycho_status tycho_array_prod(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                        const tycho_reduce_options *options);

// These four give the dtype of the mean. A variance divides by the count minus `correction`, and is NaN
// unless that is above 0.
TYCHO_API tycho_status tycho_array_var(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                       double correction, const tycho_reduce_options *options);
TYCHO_API tycho_status tycho_array_std(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                       double correction, const tycho_reduce_options *options);
TYCHO_API tycho_status tycho_array_logsumexp(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                             const tycho_reduce_options *options);

// sum(abs(x)^ord)^(1 / ord). 0 counts the nonzero elements, and an infinity gives the extreme magnitude.
TYCHO_API tycho_status tycho_array_vector_norm(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                               double ord, const tycho_reduce_options *options);

// The first gives int64, and the others bool. NaN is not zero.
TYCHO_API tycho_status tycho_array_count_nonzero(tycho_stream *stream, tycho_array **out,
                                                 const tycho_array *x, const tycho_reduce_options *options);
TYCHO_API tycho_status tycho_array_any(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                       const tycho_reduce_options *options);
TYCHO_API tycho_status tycho_array_all(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                       const tycho_reduce_options *options);

// The largest or smallest element, or NaN if there is one. These and the next two need an element.
TYCHO_API tycho_status tycho_array_max(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                       const tycho_reduce_options *options);
TYCHO_API tycho_status tycho_array_min(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                       const tycho_reduce_options *options);

// The int64 position of the first NaN, or else of the first largest or smallest element.
TYCHO_API tycho_status tycho_array_argmax(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                          const tycho_reduce_options *options);
TYCHO_API tycho_status tycho_array_argmin(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                          const tycho_reduce_options *options);

typedef struct tycho_scan_options {
  bool has_axis;  // without one, the array is flattened
  int64_t axis;
  bool include_initial;  // the result starts with 0 or 1, and is one longer
} tycho_scan_options;

// Running sums and products, with the dtype of the sum.
TYCHO_API tycho_status tycho_array_cumsum(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                          const tycho_scan_options *options);
TYCHO_API tycho_status tycho_array_cumprod(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                           const tycho_scan_options *options);

// exp(x) / sum(exp(x)) along the axis, and its logarithm, for float64, float32, float16 and bfloat16.
TYCHO_API tycho_status tycho_array_softmax(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                           int64_t axis);
TYCHO_API tycho_status tycho_array_log_softmax(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                               int64_t axis);

typedef struct tycho_topk_options {
  bool has_axis;  // without one, the last
  int64_t axis;
  bool smallest;
} tycho_topk_options;

// The `k` largest elements along the axis, from the largest down, and their int64 positions; or the smallest,
// from the smallest up. Equal elements keep their order, and NaN is the largest. `values` and `indices` are
// each an `out`, and must not overlap each other.
TYCHO_API tycho_status tycho_array_topk(tycho_stream *stream, tycho_array **values, tycho_array **indices,
                                        const tycho_array *x, int64_t k, const tycho_topk_options *options);

#endif
