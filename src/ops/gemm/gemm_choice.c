// A plan's candidate algorithms: listing them, choosing one, and saying which one runs.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ops/gemm/gemm.h"

// Uses descriptors of its own, so that the first variant remains that of the latest run.
static tycho_status list_candidates(tycho_gemm_plan *plan) {
  if (plan->candidate_count || !gemm_has_product(&plan->config)) return TYCHO_OK;
  if (!plan->candidates) plan->candidates = calloc(TYCHO_GEMM_MAX_ALGORITHMS, sizeof *plan->candidates);
  if (!plan->candidates) return OUT_OF_HOST_MEMORY();
  const Backend *backend = plan->device->backend;
  GemmProblem problem = gemm_problem(&plan->config, &plan->usual);
  Gemm *gemm = NULL;
  TRY(backend->gemm_create(&gemm, plan->device->index, &problem));
  int count = 0;
  tycho_status status = backend->gemm_algorithms(gemm, plan->candidates, TYCHO_GEMM_MAX_ALGORITHMS, &count);
  if (!status) plan->candidate_count = count;
  backend->gemm_destroy(gemm);
  return status;
}

tycho_status gemm_plan_list_candidates(tycho_gemm_plan *plan) {
  pthread_mutex_lock(&plan->mutex);
  tycho_status status = list_candidates(plan);
  pthread_mutex_unlock(&plan->mutex);
  return status;
}

static tycho_gemm_algorithm publish(const tycho_gemm_plan *plan, const GemmAlgorithm *algorithm) {
  int id = gemm_find_algorithm(plan->candidates, plan->candidate_count, algorithm->name);
  tycho_gemm_algorithm result = {
      .id = id, .workspace = algorithm->workspace, .time_ms = id < 0 ? 0 : plan->times_ms[id]};
  memcpy(result.name, algorithm->name, sizeof result.name);
  return result;
}

static tycho_status describe(tycho_gemm_info *info, tycho_gemm_plan *plan) {
  TRY(list_candidates(plan));
  const Variant *latest = plan->variant_count ? plan->variants[0] : NULL;
  if (!latest && gemm_has_product(&plan->config)) TRY(gemm_plan_variant(&latest, plan, &plan->usual));
  *info = (tycho_gemm_info){
      .config = plan->config,
      .library = plan->device->backend->gemm_library,
      .algorithm =
          latest ? publish(plan, &latest->algorithm) : (tycho_gemm_algorithm){.id = -1, .name = "none"},
      .fused = latest && latest->key.route == ROUTE_FUSED,
      .tuned = plan->tuned,
      .heuristic_queries = plan->heuristic_queries,
  };
  return TYCHO_OK;
}

tycho_status tycho_gemm_plan_info(tycho_gemm_info *info, tycho_gemm_plan *plan) {
  REQUIRE(info);
  REQUIRE(plan);
  pthread_mutex_lock(&plan->mutex);
  tycho_status status = describe(info, plan);
  pthread_mutex_unlock(&plan->mutex);
  return status;
}

tycho_status tycho_gemm_plan_algorithms(tycho_gemm_algorithm *algorithms, int capacity, int *count,
                                        tycho_gemm_plan *plan) {
  REQUIRE(algorithms);
  REQUIRE(count);
  REQUIRE(plan);
  pthread_mutex_lock(&plan->mutex);
  tycho_status status = list_candidates(plan);
  for (*count = 0; *count < capacity && *count < plan->candidate_count; ++*count) {
    algorithms[*count] = publish(plan, &plan->candidates[*count]);
  }
  pthread_mutex_unlock(&plan->mutex);
  return status;
}

static void choose(tycho_gemm_plan *plan, int id, bool tuned, const double *times_ms) {
  pthread_mutex_lock(&plan->mutex);
  plan->chosen = id;
  plan->tuned = tuned;
  if (times_ms) memcpy(plan->times_ms, times_ms, sizeof plan->times_ms);
  gemm_plan_drop_variants(plan);
  pthread_mutex_unlock(&plan->mutex);
}

tycho_status tycho_gemm_plan_set_algorithm(tycho_gemm_plan *plan, int64_t id) {
  REQUIRE(plan);
  TRY(gemm_plan_list_candidates(plan));
  if (id < -1 || id >= plan->candidate_count) {
    return FAIL(ARGUMENT, "the plan has %d algorithms, with ids from 0, got %" PRId64, plan->candidate_count,
                id);
  }
  choose(plan, (int)id, false, NULL);
  return TYCHO_OK;
}

void gemm_plan_tune(tycho_gemm_plan *plan, int id, const double times_ms[TYCHO_GEMM_MAX_ALGORITHMS]) {
  choose(plan, id, true, times_ms);
}

int gemm_plan_choice(tycho_gemm_plan *plan) {
  pthread_mutex_lock(&plan->mutex);
  int id = plan->chosen < 0 && plan->candidate_count ? 0 : plan->chosen;
  pthread_mutex_unlock(&plan->mutex);
  return id;
}
