// Matrix products: out = activation(alpha * op(a) * op(b) + beta * c + bias).
//
// A NULL `*out` receives a new array; any other is checked and written.
#ifndef TYCHO_GEMM_H
#define TYCHO_GEMM_H

#include "tycho/array.h"

typedef enum tycho_compute {
  TYCHO_COMPUTE_DEFAULT = 0,  // float64 for float64, int32 for int8, otherwise float32
  TYCHO_COMPUTE_FLOAT64,
  TYCHO_COMPUTE_FLOAT32,
  TYCHO_COMPUTE_TF32,  // lets operands and GELU's tanh be rounded to 10 bits of mantissa
  TYCHO_COMPUTE_INT32,
} tycho_compute;

typedef enum tycho_activation {
  TYCHO_ACTIVATION_NONE = 0,
  TYCHO_ACTIVATION_RELU,
  TYCHO_ACTIVATION_GELU_TANH,
} tycho_activation;

// "tf32", "gelu_tanh" and so on. NULL for 0, and for a value past the last.
TYCHO_API const char *tycho_compute_name(tycho_compute compute);
TYCHO_API const char *tycho_activation_name(tycho_activation activation);

// What a product does besides multiplying. All zero is the plain product.
typedef struct tycho_gemm_options {
  tycho_dtype out_dtype;  // by default float32 for float8, int32 for int8, else that of the operands
  tycho_compute compute;
  tycho_activation activation;
  bool trans_a, trans_b;
} tycho_gemm_options;

typedef struct tycho_gemm_config {
  int64_t m, n, k;
  tycho_dtype dtype;    // of a and b; float32 by default
  tycho_dtype b_dtype;  // of b, where one float8 type meets the other
  int64_t batch;
  bool batched;  // out is [batch, m, n]; an input without the batch axis is shared
  bool bias;
  tycho_gemm_options options;
} tycho_gemm_config;

// A factor: `value`, times the one float32 element of `array` if there is one. The device reads that element
// when the product runs.
typedef struct tycho_gemm_scale {
  double value;
  const tycho_array *array;
} tycho_gemm_scale;

// Start from TYCHO_GEMM_SCALES_INIT.
typedef struct tycho_gemm_scales {
  tycho_gemm_scale a, b;  // multiply the product, as alpha does
  tycho_gemm_scale out;   // multiplies a float8 result after the activation, before it is rounded
} tycho_gemm_scales;

// clang-format off
#define TYCHO_GEMM_SCALES_INIT {{1.0, NULL}, {1.0, NULL}, {1.0, NULL}}
// clang-format on

// What can change from run to run. Start from TYCHO_GEMM_TERMS_INIT.
typedef struct tycho_gemm_terms {
  double alpha, beta;  // beta counts only with c. For int8 both must be int32 values
  const tycho_array *c, *bias;
  const tycho_gemm_scales *scales;  // only for float8 operands; may be NULL
} tycho_gemm_terms;

#define TYCHO_GEMM_TERMS_INIT \
  { 1.0, 1.0, NULL, NULL, NULL }

typedef struct tycho_gemm_algorithm {
  int id;  // its position among the plan's algorithms; -1 for one that serves only another layout
  char name[128];
  size_t workspace;
  double time_ms;  // what tycho_gemm_plan_autotune measured; 0 if it has not
} tycho_gemm_algorithm;

typedef struct tycho_gemm_info {
  tycho_gemm_config config;  // with the defaults filled in
  const char *library;
  tycho_gemm_algorithm algorithm;  // of the latest run; before one, for aligned row-major operands
  bool fused;                      // the library's kernel computes the whole formula
  bool tuned;                      // the plan's choice of algorithm was measured, or loaded from a file
  uint64_t heuristic_queries;
} tycho_gemm_info;

#define TYCHO_GEMM_MAX_ALGORITHMS 16

// Float8 and int8 products have rules for their sizes and layout, the same on every device. Breaking one
// gives TYCHO_ERROR_UNSUPPORTED.
TYCHO_API tycho_status tycho_gemm_plan_create(tycho_gemm_plan **plan, tycho_device *device,
                                              const tycho_gemm_config *config);
TYCHO_API tycho_gemm_plan *tycho_gemm_plan_retain(tycho_gemm_plan *plan);
TYCHO_API void tycho_gemm_plan_release(tycho_gemm_plan *plan);
TYCHO_API tycho_device *tycho_gemm_plan_device(const tycho_gemm_plan *plan);

// `terms` may be NULL.
TYCHO_API tycho_status tycho_gemm_plan_run(tycho_stream *stream, tycho_array **out, tycho_gemm_plan *plan,
                                           const tycho_array *a, const tycho_array *b,
                                           const tycho_gemm_terms *terms);

TYCHO_API tycho_status tycho_gemm_plan_info(tycho_gemm_info *info, tycho_gemm_plan *plan);

// The candidates for aligned row-major operands, the default first.
TYCHO_API tycho_status tycho_gemm_plan_algorithms(tycho_gemm_algorithm *algorithms, int capacity, int *count,
                                                  tycho_gemm_plan *plan);

// Runs the candidate `id` on every layout that it supports. -1 leaves the choice to the library again.
TYCHO_API tycho_status tycho_gemm_plan_set_algorithm(tycho_gemm_plan *plan, int64_t id);

// NumPy's matmul, through a bounded cache of plans. `options` and `terms` may be NULL.
TYCHO_API tycho_status tycho_array_matmul(tycho_stream *stream, tycho_array **out, const tycho_array *a,
                                          const tycho_array *b, const tycho_gemm_options *options,
                                          const tycho_gemm_terms *terms);

// Multiplies each row of `x` by the transposes of the matrices of `weights`, {experts, n, k}, that its
// entries of `index`, {..., top}, pick. `x` is {..., k} or {..., top, k}, and the result {..., top, n}.
// `scales` may be NULL. Otherwise it has the shape of `index`, and the result is the weighted sum, {..., n}.
TYCHO_API tycho_status tycho_array_linear_indexed(tycho_stream *stream, tycho_array **out,
                                                  const tycho_array *x, const tycho_array *weights,
                                                  const tycho_array *index, const tycho_array *scales);

#endif
