// Weights in 4 to 8 bits. A quantised array has a shape {..., k}, and each of its rows is stored as codes,
// with a scale for each group of columns: weight = scale * (code - zero) + offset, in float32.
//
// It never changes, but through its rows. `out` is as in ops.h.
#ifndef TYCHO_QUANTIZED_H
#define TYCHO_QUANTIZED_H

#include "tycho/gemm.h"
#include "tycho/indexed.h"

// How the array is used. They can change without a copy.
typedef struct tycho_quantized_settings {
  tycho_dtype dtype;  // float32, float16 or bfloat16: of what tycho_quantized_take gives
  // Lets a product with float8 weights round its activations to E4M3, with a scale for each of their rows.
  bool float8_activations;
  int64_t activation_group;  // 0, or 128 for a scale for each 128 columns
  double activation_scale;   // 0, or the one fixed scale
} tycho_quantized_settings;

typedef struct tycho_quantized_info {
  tycho_shape shape;
  const char *format;  // "int4", "int5", "int6", "int8" or "float8"
  int bits;
  int64_t group;  // columns; 0 for the whole row
  int zero;       // of unsigned codes, unless each group has its own
  bool has_zeros, has_offsets;
  tycho_dtype scale_dtype;  // int8 for scales that multiply a float16 for each 256 columns
  tycho_quantized_settings settings;
} tycho_quantized_info;

TYCHO_API tycho_quantized *tycho_quantized_retain(tycho_quantized *array);
TYCHO_API void tycho_quantized_release(tycho_quantized *array);
TYCHO_API tycho_quantized_info tycho_quantized_get_info(const tycho_quantized *array);

typedef struct tycho_quantize_options {
  // A multiple of 32, or TYCHO_WHOLE_ROW. 0 is 32 for integers, and the whole row for float8.
  int64_t group;
  tycho_quantized_settings settings;  // the dtype is by default the weight's
} tycho_quantize_options;

#define TYCHO_WHOLE_ROW INT64_MAX

// Rounds a float32, float16 or bfloat16 weight to "int4", "int8" or "float8". `options` may be NULL.
TYCHO_API tycho_status tycho_array_quantize(tycho_stream *stream, tycho_quantized **result,
                                            const tycho_array *weight, const char *format,
                                            const tycho_quantize_options *options);

// The weights as floats. TYCHO_DTYPE_NONE is the dtype of the settings.
TYCHO_API tycho_status tycho_quantized_dequantize(tycho_stream *stream, tycho_array **out,
                                                  const tycho_quantized *array, tycho_dtype dtype);

// The next four are their namesakes with quantised weights. The activations are float32, float16 or bfloat16,
// whatever the settings' dtype. A product reads the weights as they are if they are {n, k}, with trans_b.
TYCHO_API tycho_status tycho_quantized_matmul(tycho_stream *stream, tycho_array **out, const tycho_array *a,
                                              const tycho_quantized *b, const tycho_gemm_options *options,
                                              const tycho_gemm_terms *terms);
TYCHO_API tycho_status tycho_gemm_plan_run_quantized(tycho_stream *stream, tycho_array **out,
                                                     tycho_gemm_plan *plan, const tycho_array *a,
                                                     const tycho_quantized *b, const tycho_gemm_terms *terms);
TYCHO_API tycho_status tycho_quantized_linear_indexed(tycho_stream *stream, tycho_array **out,
                                                      const tycho_array *x, const tycho_quantized *weights,
                                                      const tycho_array *index, const tycho_array *scales);
TYCHO_API tycho_status tycho_quantized_take(tycho_stream *stream, tycho_array **out, const tycho_quantized *x,
                                            const tycho_indices *index, int64_t axis);

// The array's memory, as uint8 {..., bytes of a row}. It is borrowed. What a row holds may change in any
// release.
TYCHO_API const tycho_array *tycho_quantized_rows(const tycho_quantized *array);

// An array like `like` over other such rows. So any call on the leading axes of the rows slices, reorders or
// moves a quantised array. Rows must be contiguous and aligned to 16 bytes.
TYCHO_API tycho_status tycho_quantized_with_rows(tycho_quantized **result, const tycho_quantized *like,
                                                 const tycho_array *rows);

// The same memory with other settings.
TYCHO_API tycho_status tycho_quantized_with_settings(tycho_quantized **result, const tycho_quantized *array,
                                                     const tycho_quantized_settings *settings);

// Resolves an axis that may count from the end, and refuses the last.
TYCHO_API tycho_status tycho_quantized_row_axis(int *resolved, const tycho_quantized *array, int64_t axis);

// Join arrays along any axis but the last. Those of different layouts are widened without loss to one that
// holds them all. Integers cannot join float8.
TYCHO_API tycho_status tycho_quantized_concat(tycho_stream *stream, tycho_quantized **result,
                                              const tycho_quantized *const *arrays, size_t count,
                                              int64_t axis);
TYCHO_API tycho_status tycho_quantized_stack(tycho_stream *stream, tycho_quantized **result,
                                             const tycho_quantized *const *arrays, size_t count,
                                             int64_t axis);

#define TYCHO_MAX_DIGITS 4

// From an index to a distance in bits. The index is split into digits, the fastest first, whose sizes are
// powers of two. What remains of it steps by `rest`.
typedef struct tycho_bit_strides {
  int count;
  struct {
    int64_t size, stride;
  } digits[TYCHO_MAX_DIGITS];
  int64_t rest;
} tycho_bit_strides;

// Entry j of row r is the `bits` bits at start + rows(r) + columns(j) of the array's row-major, little-endian
// bytes. Rows are counted through all leading axes. An entry of 1, 2 or 4 bits starts at a multiple of that,
// and one of 8, 16 or 32 at a byte.
typedef struct tycho_bit_field {
  const tycho_array *array;  // NULL if the part is absent
  int bits;
  int64_t start;
  tycho_bit_strides rows, columns;
} tycho_bit_field;

// One number for each column, group or 256 columns. All zero is an absent one.
typedef struct tycho_quantized_field {
  const tycho_array *array;  // that broadcasts to {..., entries}; or else:
  tycho_bit_field parts[2];  // the low bits first
  tycho_dtype dtype;         // of the joined parts: uint8, int8 (two's complement of their width) or a float
  bool negated;              // only for a float
} tycho_quantized_field;

typedef struct tycho_quantized_description {
  tycho_shape shape;
  int64_t group;  // 16, a multiple of 32, or 0 for the whole row
  int bits;       // of the codes in a plain array; 0 is 8
  int64_t zero;   // unless there are `zeros`
  tycho_quantized_field codes, scales, zeros, offsets;
  // float16, for each 256 columns. With them the scales and offsets are integers, which they multiply.
  tycho_quantized_field span_scales, span_offsets;
  tycho_quantized_settings settings;  // the dtype is by default float32
} tycho_quantized_description;

// Builds an array, without loss, from bits in any layout. That is how a file's quantised weights are read.
TYCHO_API tycho_status tycho_quantized_pack(tycho_stream *stream, tycho_quantized **result,
                                            const tycho_quantized_description *description);

// New arrays: uint8 or float8_e4m3 codes {..., k}, and the others {..., groups}. Those that it lacks are
// NULL.
typedef struct tycho_quantized_parts {
  tycho_array *codes, *scales, *zeros, *offsets;
} tycho_quantized_parts;

// The inverse. Scales and offsets that were integers come multiplied, as float32.
TYCHO_API tycho_status tycho_quantized_unpack(tycho_stream *stream, tycho_quantized_parts *parts,
                                              const tycho_quantized *array);

#endif
