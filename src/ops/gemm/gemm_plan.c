// A plan's life, and its descriptors for each layout of operands.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ops/gemm/gemm.h"

// Another route can come to the same kind of product, with fewer terms or none.
static bool has_usual_dtypes(const tycho_gemm_plan *plan, const VariantKey *key) {
  GemmProblem usual = gemm_problem(&plan->config, &plan->usual), other = gemm_problem(&plan->config, key);
  return usual.dtype == other.dtype && usual.out_dtype == other.out_dtype;
}

// A choice was made for one number of rows, so a batch-invariant product ignores it.
static tycho_status choose_algorithm(tycho_gemm_plan *plan, Variant *variant) {
  const Backend *backend = plan->device->backend;
  if (plan->chosen >= 0 && !variant->key.batch_invariant && has_usual_dtypes(plan, &variant->key)) {
    variant->algorithm = plan->candidates[plan->chosen];
    bool usual = memcmp(&variant->key, &plan->usual, sizeof plan->usual) == 0;
    if (usual || backend->gemm_accepts(variant->gemm, &variant->algorithm)) return TYCHO_OK;
  }
  int count = 0;
  plan->heuristic_queries++;
  return backend->gemm_algorithms(variant->gemm, &variant->algorithm, 1, &count);
}

void variant_release(Variant *variant) {
  if (!references_drop(&variant->references)) return;
  if (variant->gemm) variant->backend->gemm_destroy(variant->gemm);
  free(variant);
}

void gemm_plan_drop_variants(tycho_gemm_plan *plan) {
  plan->latest_is_usual = false;
  while (plan->variant_count) variant_release(plan->variants[--plan->variant_count]);
}

// Appends a variant. One that the library refuses is kept too, so that it is asked only once, but this first
// time the failure has the library's own reason.
static tycho_status add_variant(tycho_gemm_plan *plan, const VariantKey *key) {
  Variant *variant = malloc(sizeof *variant);
  if (!variant) return OUT_OF_HOST_MEMORY();
  const Backend *backend = plan->device->backend;
  *variant = (Variant){
      .key = *key, .problem = gemm_problem(&plan->config, key), .references = 1, .backend = backend};
  tycho_status status = backend->gemm_create(&variant->gemm, plan->device->index, &variant->problem);
  if (!status) status = choose_algorithm(plan, variant);
  if (status && variant->gemm) {
    backend->gemm_destroy(variant->gemm);
    variant->gemm = NULL;
  }
  if (status && status != TYCHO_ERROR_UNSUPPORTED) {
    free(variant);
    return status;
  }
  if (plan->variant_count == MAX_VARIANTS) variant_release(plan->variants[--plan->variant_count]);
  plan->variants[plan->variant_count++] = variant;
  return status;
}

__attribute__((noinline)) static tycho_status find_variant(const Variant **variant, tycho_gemm_plan *plan,
                                                           const VariantKey *key) {
  int at = 0;
  while (at < plan->variant_count && memcmp(&plan->variants[at]->key, key, sizeof *key) != 0) at++;
  if (at == plan->variant_count) {
    TRY(add_variant(plan, key));
    at = plan->variant_count - 1;
  }
  Variant *found = plan->variants[at];
  for (; at > 0; at--) plan->variants[at] = plan->variants[at - 1];
  *variant = plan->variants[0] = found;
  if (found->gemm) return TYCHO_OK;
  return FAIL(UNSUPPORTED, "%s has no kernel for this product", plan->device->backend->gemm_library);
}

tycho_status gemm_plan_variant(const Variant **variant, tycho_gemm_plan *plan, const VariantKey *key) {
  if (key == &plan->usual && plan->latest_is_usual) {
    *variant = plan->variants[0];
    return TYCHO_OK;
  }
  tycho_status status = find_variant(variant, plan, key);
  plan->latest_is_usual = !status && key == &plan->usual;
  return status;
}

static void describe_usual(Layout *layout, MatrixFormat *format, const tycho_gemm_config *config,
                           int64_t rows, int64_t columns, bool transposed) {
  layout_set_shape(
      layout, &(tycho_shape){3, {config->batch, transposed ? columns : rows, transposed ? rows : columns}});
  Layout matrices = *layout;
  if (transposed) layout_swap_axes(&matrices, 1, 2);
  matrix_format(format, &matrices);
  if (!config->batched) layout_remove_axis(layout, 0);
}

// A narrow operand, which the library reads along k. One that is stored otherwise is copied to that form.
static MatrixFormat along_k(const tycho_gemm_config *config, int64_t lines, bool transposed) {
  return (MatrixFormat){config->k, config->batch > 1 ? lines * config->k : 0, transposed,
                        GEMM_USUAL_ALIGNMENT};
}

static void describe_usual_operands(tycho_gemm_plan *plan) {
  const tycho_gemm_config *config = &plan->config;
  UsualOperand *operands = plan->usual_operands;
  Layout *out = &operands[USUAL_OUT].layout, *a = &operands[USUAL_A].layout, *b = &operands[USUAL_B].layout,
         *bias = &operands[USUAL_BIAS].layout;
  a->dtype = config->dtype;
  b->dtype = config->b_dtype;
  out->dtype = bias->dtype = config->options.out_dtype;
  describe_usual(a, &plan->usual.a, config, config->m, config->k, config->options.trans_a);
  describe_usual(b, &plan->usual.b, config, config->k, config->n, config->options.trans_b);
  describe_usual(out, &plan->usual.out, config, config->m, config->n, false);
  layout_set_shape(bias, &(tycho_shape){1, {config->n}});
  for (int i = 0; i < USUAL_COUNT; i++) operands[i].nbytes = layout_nbytes(&operands[i].layout);
  if (!is_narrow(config->dtype)) return;
  plan->usual.a = along_k(config, config->m, false);
  plan->usual.b = along_k(config, config->n, true);
}

static tycho_status find_usual_route(tycho_gemm_plan *plan) {
  const tycho_gemm_config *config = &plan->config;
  describe_usual_operands(plan);
  const Variant *variant = NULL;
  tycho_status status = gemm_plan_variant(&variant, plan, &plan->usual);
  // An int8 product may need copies, and the epilogue kernel for its alpha.
  if (!status && config->dtype != TYCHO_INT8) plan->direct_count = config->bias ? USUAL_COUNT : USUAL_BIAS;
  while (status == TYCHO_ERROR_UNSUPPORTED && plan->usual.route < (int32_t)gemm_last_route(config)) {
    plan->usual.route++;
    status = gemm_plan_variant(&variant, plan, &plan->usual);
  }
  if (status != TYCHO_ERROR_UNSUPPORTED) return status;
  return FAIL(UNSUPPORTED,
              "%s cannot multiply %s with m = %" PRId64 ", n = %" PRId64 " and k = %" PRId64 ": %s",
              plan->device->name, tycho_dtype_name(config->dtype), config->m, config->n, config->k,
              tycho_error_message());
}

tycho_status gemm_plan_create(tycho_gemm_plan **plan, tycho_device *device,
                              const tycho_gemm_config *complete) {
  tycho_gemm_plan *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = (tycho_gemm_plan){.references = 1,
                              .device = device,
                              .config = *complete,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .chosen = -1};
  tycho_status status = gemm_has_product(complete) ? find_usual_route(result) : TYCHO_OK;
  if (status) {
    tycho_gemm_plan_release(result);
    return status;
  }
  *plan = result;
  return TYCHO_OK;
}

tycho_status tycho_gemm_plan_create(tycho_gemm_plan **plan, tycho_device *device,
                                    const tycho_gemm_config *config) {
  REQUIRE(plan);
  REQUIRE(device);
  REQUIRE(config);
  tycho_gemm_config complete = *config;
  TRY(gemm_config_complete(&complete));
  TRY(gemm_plan_create(plan, device, &complete));
  (*plan)->counted = true;
  device_count_object(device, 1);
  return TYCHO_OK;
}

tycho_gemm_plan *tycho_gemm_plan_retain(tycho_gemm_plan *plan) {
  references_add(&plan->references);
  return plan;
}

void tycho_gemm_plan_release(tycho_gemm_plan *plan) {
  if (!plan || !references_drop(&plan->references)) return;
  gemm_plan_drop_variants(plan);
  if (plan->counted) device_count_object(plan->device, -1);
  pthread_mutex_destroy(&plan->mutex);
  free(plan->candidates);
  free(plan);
}

tycho_device *tycho_gemm_plan_device(const tycho_gemm_plan *plan) {
  return plan->device;
}
