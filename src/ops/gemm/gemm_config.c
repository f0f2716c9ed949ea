// Which products exist, and what the library is asked to do for each.
//
// The rules of narrow products are those of the GPUs. They hold on every device, so that a script that passes
// on a CPU runs on a GPU too.
#include <inttypes.h>

#include "ops/gemm/gemm.h"

const char *tycho_compute_name(tycho_compute compute) {
  switch (compute) {
    case TYCHO_COMPUTE_FLOAT64: return "float64";
    case TYCHO_COMPUTE_FLOAT32: return "float32";
    case TYCHO_COMPUTE_TF32: return "tf32";
    case TYCHO_COMPUTE_INT32: return "int32";
    default: return NULL;
  }
}

const char *tycho_activation_name(tycho_activation activation) {
  switch (activation) {
    case TYCHO_ACTIVATION_RELU: return "relu";
    case TYCHO_ACTIVATION_GELU_TANH: return "gelu_tanh";
    default: return NULL;
  }
}

static tycho_status complete_operand_dtypes(tycho_gemm_config *config) {
  if (!config->dtype) config->dtype = TYCHO_FLOAT32;
  if (!config->b_dtype) config->b_dtype = config->dtype;
  tycho_dtype a = config->dtype, b = config->b_dtype;
  TRY(dtype_check(a));
  TRY(dtype_check(b));
  if (!is_wide_float(a) && !is_narrow(a)) {
    return FAIL(UNSUPPORTED, "a matrix product takes a float dtype or int8, got %s", tycho_dtype_name(a));
  }
  if (a != b && !(is_float8(a) && is_float8(b))) {
    return FAIL(UNSUPPORTED, "only the two float8 types can be mixed, got dtype %s and b_dtype %s",
                tycho_dtype_name(a), tycho_dtype_name(b));
  }
  if (a == TYCHO_FLOAT8_E5M2 && b == TYCHO_FLOAT8_E5M2) {
    return FAIL(UNSUPPORTED, "one operand of a float8 product must be float8_e4m3, got float8_e5m2 for both");
  }
  return TYCHO_OK;
}

static tycho_status complete_out_dtype(tycho_gemm_options *options, tycho_dtype dtype) {
  if (!options->out_dtype) options->out_dtype = is_narrow(dtype) ? gemm_sum_dtype(dtype) : dtype;
  tycho_dtype out = options->out_dtype;
  TRY(dtype_check(out));
  const char *expected = "float64, float32, float16 or bfloat16";
  bool allowed = is_wide_float(out);
  if (dtype == TYCHO_INT8) {
    expected = "int32";
    allowed = out == TYCHO_INT32;
  } else if (is_float8(dtype)) {
    expected = "float32, float16, bfloat16 or a float8 type";
    allowed = tycho_dtype_is_float(out) && out != TYCHO_FLOAT64;
  }
  if (allowed) return TYCHO_OK;
  return FAIL(UNSUPPORTED, "out_dtype must be %s for %s operands, got %s", expected, tycho_dtype_name(dtype),
              tycho_dtype_name(out));
}

static tycho_status complete_compute(tycho_gemm_options *options, tycho_dtype dtype) {
  tycho_compute usual = dtype == TYCHO_FLOAT64 ? TYCHO_COMPUTE_FLOAT64
                        : dtype == TYCHO_INT8  ? TYCHO_COMPUTE_INT32
                                               : TYCHO_COMPUTE_FLOAT32;
  if (!options->compute) options->compute = usual;
  const char *name = tycho_compute_name(options->compute);
  if (!name) return FAIL(ARGUMENT, "%d is no compute type", (int)options->compute);
  bool may_round = usual == TYCHO_COMPUTE_FLOAT32;
  if (options->compute == usual || (may_round && options->compute == TYCHO_COMPUTE_TF32)) return TYCHO_OK;
  return FAIL(UNSUPPORTED, "compute must be %s%s for %s operands, got %s", tycho_compute_name(usual),
              may_round ? " or tf32" : "", tycho_dtype_name(dtype), name);
}

static tycho_status check_activation(tycho_activation activation, tycho_dtype dtype) {
  if (activation && !tycho_activation_name(activation))
    return FAIL(ARGUMENT, "%d is no activation", (int)activation);
  if (dtype != TYCHO_INT8 || activation != TYCHO_ACTIVATION_GELU_TANH) return TYCHO_OK;
  return FAIL(UNSUPPORTED, "the activation must be relu or none for int8 operands, got gelu_tanh");
}

static tycho_status check_dimension(const char *name, int64_t value) {
  if (value < 0) return FAIL(ARGUMENT, "%s must not be negative, got %" PRId64, name, value);
  if (value > INT32_MAX) return FAIL(UNSUPPORTED, "%s must be below 2^31, got %" PRId64, name, value);
  return TYCHO_OK;
}

static tycho_status check_multiple(const char *name, int64_t value, int step, tycho_dtype dtype) {
  if (value % step == 0) return TYCHO_OK;
  return FAIL(UNSUPPORTED,
              "%s must be a multiple of %d for %s operands, got %" PRId64 "; pad them with zeros", name, step,
              tycho_dtype_name(dtype), value);
}

// Rows of a, b and a float32 result must be whole multiples of 16 bytes.
static tycho_status check_float8_rules(const tycho_gemm_config *config) {
  const char *name = tycho_dtype_name(config->dtype);
  // A single row is the same in memory either way.
  if (config->options.trans_a && config->m != 1) {
    return FAIL(UNSUPPORTED, "a must be stored as {m, k} for %s operands, got trans_a = true", name);
  }
  if (!config->options.trans_b) {
    return FAIL(UNSUPPORTED,
                "b must be stored as {n, k}, with trans_b = true, for %s operands, got trans_b = false",
                name);
  }
  TRY(check_multiple("k", config->k, 16, config->dtype));
  return check_multiple("n", config->n, 4, config->dtype);
}

// A sum of 2^17 products can pass int32, where some kernels wrap and others saturate.
static tycho_status check_int8_rules(const tycho_gemm_config *config) {
  if (config->k < 1 << 17) return check_multiple("k", config->k, 4, config->dtype);
  return FAIL(UNSUPPORTED,
              "k must be below 131072 for int8 operands, so that no sum passes int32, got %" PRId64
              "; multiply in parts, and add them through c",
              config->k);
}

tycho_status gemm_config_complete(tycho_gemm_config *config) {
  if (!config->batched) config->batch = 1;
  TRY(complete_operand_dtypes(config));
  TRY(complete_out_dtype(&config->options, config->dtype));
  TRY(complete_compute(&config->options, config->dtype));
  TRY(check_activation(config->options.activation, config->dtype));
  TRY(check_dimension("m", config->m));
  TRY(check_dimension("n", config->n));
  TRY(check_dimension("k", config->k));
  TRY(check_dimension("batch", config->batch));
  if (is_float8(config->dtype)) TRY(check_float8_rules(config));
  if (config->dtype == TYCHO_INT8) TRY(check_int8_rules(config));
  tycho_shape out = {3, {config->batch, config->m, config->n}};
  tycho_shape a = {3, {config->batch, config->m, config->k}}, b = {3, {config->batch, config->k, config->n}};
  TRY(shape_check(&a, config->dtype));
  TRY(shape_check(&b, config->b_dtype));
  return shape_check(&out, config->options.out_dtype);
}

bool gemm_has_product(const tycho_gemm_config *config) {
  return config->m && config->n && config->k && config->batch;
}

Route gemm_last_route(const tycho_gemm_config *config) {
  return is_narrow(config->dtype) ? ROUTE_PLAIN : ROUTE_WIDENED;
}

GemmProblem gemm_problem(const tycho_gemm_config *config, const VariantKey *key) {
  bool fused = key->route == ROUTE_FUSED, widened = key->route == ROUTE_WIDENED;
  tycho_dtype sums = gemm_sum_dtype(config->dtype);
  return (GemmProblem){
      .m = config->m,
      .n = config->n,
      .k = config->k,
      .batch = config->batch,
      .dtype = widened ? sums : config->dtype,
      .b_dtype = widened ? sums : config->b_dtype,
      .out_dtype = fused ? config->options.out_dtype : sums,
      .activation = fused ? config->options.activation : TYCHO_ACTIVATION_NONE,
      .tf32 = config->options.compute == TYCHO_COMPUTE_TF32,
      .has_c = key->has_c,
      .has_bias = fused && config->bias,
      .batch_invariant = key->batch_invariant,
      .a = key->a,
      .b = key->b,
      .c = key->c,
      .out = key->out,
  };
}
