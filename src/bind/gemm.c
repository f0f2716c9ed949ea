// GemmPlan and matmul.
#include <stdio.h>

#include "bind/module.h"
#include "bind/quantized.h"
#include "bind/results.h"

#define ALLOW_GEMM_OPTIONS \
  (ALLOW(out_dtype) | ALLOW(compute) | ALLOW(activation) | ALLOW(trans_a) | ALLOW(trans_b))
#define ALLOW_TERMS \
  (ALLOW(bias) | ALLOW(c) | ALLOW(alpha) | ALLOW(beta) | ALLOW(scale_a) | ALLOW(scale_b) | ALLOW(scale_out))

enum { MAX_CHOICES = 8 };

static tycho_compute read_compute(const Call *call, int index) {
  const char *names[MAX_CHOICES] = {0};
  for (int i = 0; index && i < MAX_CHOICES; i++) names[i] = tycho_compute_name((tycho_compute)i);
  return (tycho_compute)read_choice(call, index, "compute", names, MAX_CHOICES);
}

static tycho_activation read_activation(const Call *call, int index) {
  const char *names[MAX_CHOICES] = {0};
  for (int i = 0; index && i < MAX_CHOICES; i++) names[i] = tycho_activation_name((tycho_activation)i);
  return (tycho_activation)read_choice(call, index, "activation", names, MAX_CHOICES);
}

static tycho_gemm_options read_gemm_options(const Call *call) {
  return (tycho_gemm_options){
      .out_dtype = read_dtype(call, OPTION(call, out_dtype), "out_dtype", TYCHO_DTYPE_NONE),
      .compute = read_compute(call, OPTION(call, compute)),
      .activation = read_activation(call, OPTION(call, activation)),
      .trans_a = read_flag(call, OPTION(call, trans_a), "trans_a"),
      .trans_b = read_flag(call, OPTION(call, trans_b), "trans_b"),
  };
}

static tycho_gemm_scale read_scale(const Call *call, int index, const char *name) {
  if (!index) return (tycho_gemm_scale){1, NULL};
  if (lua_type(call->L, index) == LUA_TNUMBER) return (tycho_gemm_scale){lua_tonumber(call->L, index), NULL};
  if (!array_handle_at(call, index)) call_expected(call, index, name, "a number or a float32 array");
  return (tycho_gemm_scale){1, read_array(call, index, name)};
}

__attribute__((noinline)) static void read_rare_terms(const Call *call, tycho_gemm_terms *terms,
                                                      tycho_gemm_scales *scales) {
  terms->c = read_optional_array(call, OPTION(call, c), "c");
  if (OPTION(call, alpha)) terms->alpha = read_number(call, OPTION(call, alpha), "alpha");
  if (OPTION(call, beta)) terms->beta = read_number(call, OPTION(call, beta), "beta");
  if (OPTION(call, beta) && terms->beta != 0 && !terms->c) {
    call_raise(call, TYCHO_ERROR_ARGUMENT, "beta scales c, which is missing; to accumulate, pass c = out");
  }
  if (!OPTION(call, scale_a) && !OPTION(call, scale_b) && !OPTION(call, scale_out)) return;
  scales->a = read_scale(call, OPTION(call, scale_a), "scale_a");
  scales->b = read_scale(call, OPTION(call, scale_b), "scale_b");
  scales->out = read_scale(call, OPTION(call, scale_out), "scale_out");
  terms->scales = scales;
}

// The terms may point to `scales` afterwards.
static void read_terms(const Call *call, tycho_gemm_terms *terms, tycho_gemm_scales *scales) {
  *terms = (tycho_gemm_terms)TYCHO_GEMM_TERMS_INIT;
  terms->bias = read_optional_array(call, OPTION(call, bias), "bias");
  if (OPTION(call, c) | OPTION(call, alpha) | OPTION(call, beta) | OPTION(call, scale_a) |
      OPTION(call, scale_b) | OPTION(call, scale_out)) {
    read_rare_terms(call, terms, scales);
  }
}

// One of the two is NULL.
typedef struct Weights {
  const tycho_array *plain;
  const tycho_quantized *quantized;
} Weights;

static Weights read_weights(const Call *call, int index) {
  const Handle *handle = read_memory_handle(call, index, "b");
  handle_check_open(call, handle, "b");
  return handle->kind == KIND_QUANTIZED ? (Weights){NULL, handle->object.quantized}
                                        : (Weights){handle->object.array, NULL};
}

static int matmul(Call *call) {
  read_options(call, 3, ALLOW_OPERATION | ALLOW_GEMM_OPTIONS | ALLOW_TERMS);
  tycho_gemm_options options = read_gemm_options(call);
  tycho_array **out = push_output(call, KIND_DEVICE_ARRAY);
  if (is_quantized_at(call, 1))
    call_raise(call, TYCHO_ERROR_UNSUPPORTED,
               "only b can be quantised, as in `x:linear(weight)`; or `dequantize` a");
  const tycho_array *a = read_array(call, 1, "a");
  Weights b = read_weights(call, 2);
  tycho_gemm_terms terms;
  tycho_gemm_scales scales;
  read_terms(call, &terms, &scales);
  tycho_stream *stream = stream_for(call, a);
  return array_result(call, b.plain ? tycho_array_matmul(stream, out, a, b.plain, &options, &terms)
                                    : tycho_quantized_matmul(stream, out, a, b.quantized, &options, &terms));
}

const Function matmul_operations[] = {{"matmul", matmul, 3}, {0}};

static int64_t read_dimension(const Call *call, int index, const char *name) {
  if (!index) call_raise(call, TYCHO_ERROR_ARGUMENT, "%s is missing; a plan needs m, n and k", name);
  return read_integer(call, index, name);
}

static int create(Call *call) {
  read_options(call, 1,
               ALLOW(m) | ALLOW(n) | ALLOW(k) | ALLOW(batch) | ALLOW(dtype) | ALLOW(b_dtype) | ALLOW(bias) |
                   ALLOW_GEMM_OPTIONS | ALLOW_PLACE);
  read_options(call, 2, ALLOW_PLACE);
  tycho_gemm_config config = {.batched = OPTION(call, batch), .options = read_gemm_options(call)};
  config.m = read_dimension(call, OPTION(call, m), "m");
  config.n = read_dimension(call, OPTION(call, n), "n");
  config.k = read_dimension(call, OPTION(call, k), "k");
  if (config.batched) config.batch = read_integer(call, OPTION(call, batch), "batch");
  config.dtype = read_dtype(call, OPTION(call, dtype), "dtype", TYCHO_DTYPE_NONE);
  config.b_dtype = read_dtype(call, OPTION(call, b_dtype), "b_dtype", TYCHO_DTYPE_NONE);
  config.bias = read_flag(call, OPTION(call, bias), "bias");
  Handle *handle = handle_push(call, KIND_GEMM_PLAN);
  handle->device = chosen_device(call);
  return call_result(call, tycho_gemm_plan_create(&handle->object.plan, handle->device, &config), 1);
}

const Function gemm_plan_constructors[] = {{"GemmPlan", create, 2}, {0}};

static tycho_gemm_plan *self(const Call *call) {
  return read_open_handle(call, 1, "the plan", KIND_GEMM_PLAN)->object.plan;
}

__attribute__((flatten, hot)) static int run(Call *call) {
  read_options(call, 4, ALLOW_OPERATION | ALLOW_TERMS);
  tycho_array **out = push_output(call, KIND_DEVICE_ARRAY);
  tycho_gemm_plan *plan = self(call);
  const tycho_array *a = read_array(call, 2, "a");
  Weights b = read_weights(call, 3);
  tycho_gemm_terms terms;
  tycho_gemm_scales scales;
  read_terms(call, &terms, &scales);
  tycho_stream *stream = chosen_stream(call, tycho_gemm_plan_device(plan));
  return array_result(call, b.plain
                                ? tycho_gemm_plan_run(stream, out, plan, a, b.plain, &terms)
                                : tycho_gemm_plan_run_quantized(stream, out, plan, a, b.quantized, &terms));
}

static void push_algorithm(lua_State *L, const tycho_gemm_algorithm *algorithm) {
  lua_newtable(L);
  if (algorithm->id >= 0) set_number(L, "id", algorithm->id);
  set_string(L, "name", algorithm->name);
  set_number(L, "workspace", (double)algorithm->workspace);
  if (algorithm->time_ms > 0) set_number(L, "time_ms", algorithm->time_ms);
}

static int info(Call *call) {
  lua_State *L = call->L;
  tycho_gemm_info about;
  CHECK(call, tycho_gemm_plan_info(&about, self(call)));
  const tycho_gemm_config *config = &about.config;
  lua_newtable(L);
  set_number(L, "m", (double)config->m);
  set_number(L, "n", (double)config->n);
  set_number(L, "k", (double)config->k);
  if (config->batched) set_number(L, "batch", (double)config->batch);
  set_string(L, "dtype", tycho_dtype_name(config->dtype));
  set_string(L, "b_dtype", tycho_dtype_name(config->b_dtype));
  set_string(L, "out_dtype", tycho_dtype_name(config->options.out_dtype));
  set_string(L, "compute", tycho_compute_name(config->options.compute));
  set_string(L, "activation", tycho_activation_name(config->options.activation));
  set_flag(L, "trans_a", config->options.trans_a);
  set_flag(L, "trans_b", config->options.trans_b);
  set_flag(L, "bias", config->bias);
  set_string(L, "library", about.library);
  set_flag(L, "fused", about.fused);
  set_flag(L, "tuned", about.tuned);
  set_number(L, "heuristic_queries", (double)about.heuristic_queries);
  push_algorithm(L, &about.algorithm);
  lua_setfield(L, -2, "algorithm");
  return 1;
}

static int algorithms(Call *call) {
  tycho_gemm_algorithm found[TYCHO_GEMM_MAX_ALGORITHMS];
  int count = 0;
  CHECK(call, tycho_gemm_plan_algorithms(found, TYCHO_GEMM_MAX_ALGORITHMS, &count, self(call)));
  lua_createtable(call->L, count, 0);
  for (int i = 0; i < count; i++) {
    push_algorithm(call->L, &found[i]);
    lua_rawseti(call->L, -2, i + 1);
  }
  return 1;
}

static int set_algorithm(Call *call) {
  int64_t id = is_given(call, 2) ? (int64_t)read_size(call, 2, "the id") : -1;
  lua_pushvalue(call->L, 1);
  return call_result(call, tycho_gemm_plan_set_algorithm(self(call), id), 1);
}

static int autotune(Call *call) {
  read_positional_stream(call, 2);
  lua_pushvalue(call->L, 1);
  tycho_gemm_plan *plan = self(call);
  return call_result(call, tycho_gemm_plan_autotune(chosen_stream(call, tycho_gemm_plan_device(plan)), plan),
                     1);
}

static int save_tuning(Call *call) {
  tycho_gemm_plan *plan = self(call);
  const char *path = read_string(call, 2, "the path");
  lua_pushvalue(call->L, 1);
  return call_result(call, tycho_gemm_plan_save_tuning(path, plan), 1);
}

static int load_tuning(Call *call) {
  read_options(call, 3, ALLOW(quiet));
  bool quiet = read_flag(call, OPTION(call, quiet), "quiet");
  tycho_gemm_plan *plan = self(call);
  tycho_tuning_report report;
  CHECK(call, tycho_gemm_plan_load_tuning(&report, plan, read_string(call, 2, "the path")));
  lua_pushboolean(call->L, report.outcome == TYCHO_TUNING_LOADED);
  if (report.outcome == TYCHO_TUNING_LOADED) return 1;
  // A first run finds nothing, which is no news. Tuning that has gone stale is.
  bool stale = report.outcome != TYCHO_TUNING_NO_FILE && report.outcome != TYCHO_TUNING_NO_ENTRY;
  if (stale && !quiet) (void)fprintf(stderr, "tycho: notice: %s\n", report.notice);
  lua_pushstring(call->L, report.notice);
  return 2;
}

static void close_plan(Handle *handle) {
  tycho_gemm_plan_release(handle->object.plan);
}

static const Function METHODS[] = {
    {"run", run, 4},
    {"bind", run, 4},  // lua/tycho/capture.lua puts a capture around it
    {"info", info, 1},
    {"algorithms", algorithms, 1},
    {"set_algorithm", set_algorithm, 2},
    {"autotune", autotune, 2},
    {"save_tuning", save_tuning, 2},
    {"load_tuning", load_tuning, 3},
    {0},
};
static const Function *const METHOD_LISTS[] = {handle_methods, METHODS, NULL};
static const Function PROPERTIES[] = {{"device", handle_get_device, 1}, {0}};
static const Function METAMETHODS[] = {{"__tostring", handle_tostring, 1}, {0}};

const Type gemm_plan_type = {"GemmPlan", close_plan, METHOD_LISTS, PROPERTIES, METAMETHODS};
