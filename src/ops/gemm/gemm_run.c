// Checking the operands of a run against its plan.
#include <inttypes.h>

#include "ops/gemm/gemm.h"

static const tycho_gemm_terms NO_TERMS = TYCHO_GEMM_TERMS_INIT;

static tycho_status check_place(const Op *op, const View *view, const char *name) {
  if (view->space == TYCHO_SPACE_DEVICE) return op_check_input(op, view, name);
  return FAIL(ARGUMENT, "%s is a host array; move it to the device with `to`", name);
}

static tycho_status check_operand(const Op *op, const View *view, const char *name, tycho_dtype dtype) {
  TRY(check_place(op, view, name));
  if (view->layout.dtype == dtype) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s must be %s, got %s; convert it with `cast`", name, tycho_dtype_name(dtype),
              tycho_dtype_name(view->layout.dtype));
}

// Checks c or the bias. Float8 is too coarse for them, so with it they may be any float that float32 holds.
static tycho_status check_term(const Op *op, const View *view, const char *name,
                               const tycho_gemm_config *config) {
  tycho_dtype dtype = view->layout.dtype;
  bool serves = is_float8(config->dtype) ? tycho_dtype_is_float(dtype) && dtype != TYCHO_FLOAT64
                                         : dtype == config->dtype;
  return check_operand(op, view, name, serves ? dtype : config->options.out_dtype);
}

static tycho_status check_integer(const char *name, double value) {
  if (value >= INT32_MIN && value <= INT32_MAX && value == (int32_t)value) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s must be an integer within int32 for int8 operands, got %.16g", name, value);
}

static tycho_status gather_scale(const Op *op, GemmOperands *x, int which, const char *name,
                                 const tycho_array *array) {
  if (!array) return TYCHO_OK;
  const Layout *layout = &array->view.layout;
  TRY(check_operand(op, &array->view, name, TYCHO_FLOAT32));
  if (layout_count(layout) != 1) {
    return FAIL(ARGUMENT, "%s must have one element, got the shape %s", name,
                shape_text(&layout->shape).text);
  }
  x->scales[which] = array->view;
  x->has_scale[which] = true;
  return TYCHO_OK;
}

static tycho_status gather_scales(const Op *op, GemmOperands *x, const tycho_gemm_config *config,
                                  const tycho_gemm_scales *scales) {
  if (!is_float8(config->dtype)) {
    return FAIL(ARGUMENT, "scale_a, scale_b and scale_out are for float8 operands, got %s; use alpha",
                tycho_dtype_name(config->dtype));
  }
  if ((scales->out.array || scales->out.value != 1) && !is_float8(config->options.out_dtype)) {
    return FAIL(ARGUMENT, "scale_out is for a float8 out_dtype, got %s",
                tycho_dtype_name(config->options.out_dtype));
  }
  x->alpha *= scales->a.value * scales->b.value;
  x->out_factor = scales->out.value;
  TRY(gather_scale(op, x, SCALE_A, "scale_a", scales->a.array));
  TRY(gather_scale(op, x, SCALE_B, "scale_b", scales->b.array));
  return gather_scale(op, x, SCALE_OUT, "scale_out", scales->out.array);
}

static tycho_status gather_factors(const Op *op, GemmOperands *x, const tycho_gemm_config *config,
                                   const tycho_gemm_terms *terms) {
  x->alpha = terms->alpha;
  x->beta = terms->beta;
  x->out_factor = 1;
  for (int i = 0; i < SCALE_COUNT; i++) x->has_scale[i] = false;
  if (config->dtype == TYCHO_INT8) TRY(check_integer("alpha", terms->alpha));
  if (config->dtype == TYCHO_INT8 && terms->c) TRY(check_integer("beta", terms->beta));
  return terms->scales ? gather_scales(op, x, config, terms->scales) : TYCHO_OK;
}

static tycho_status gather_bias(const Op *op, GemmOperands *x, const tycho_gemm_config *config,
                                const tycho_array *bias, const tycho_shape *out_shape) {
  x->has_bias = config->bias;
  if (config->bias && !bias) return FAIL(ARGUMENT, "the plan was made with a bias, but the run has none");
  if (!bias) return TYCHO_OK;
  if (!config->bias) return FAIL(ARGUMENT, "the run has a bias, but the plan was made without one");
  x->bias = bias->view;
  const tycho_shape *shape = &x->bias.layout.shape;
  int64_t length = out_shape->rank ? out_shape->dims[out_shape->rank - 1] : 1;
  if (shape->rank != 1 || shape->dims[0] != length) {
    return FAIL(ARGUMENT, "bias must have the shape {%" PRId64 "}, got %s", length, shape_text(shape).text);
  }
  return check_term(op, &x->bias, "bias", config);
}

tycho_status gemm_gather(Op *op, GemmOperands *operands, const tycho_gemm_config *config,
                         const tycho_array *given, const tycho_shape *out_shape,
                         const tycho_gemm_terms *terms) {
  if (!terms) terms = &NO_TERMS;
  GemmOperands *x = operands;
  TRY(check_operand(op, &x->a, "a", config->dtype));
  TRY(check_operand(op, &x->b, "b", config->b_dtype));
  TRY(gather_bias(op, x, config, terms->bias, out_shape));
  if (terms->c) {
    x->c = terms->c->view;
    TRY(check_term(op, &x->c, "c", config));
    if (!layout_broadcast(&x->c.layout, out_shape)) {
      return FAIL(ARGUMENT, "c must broadcast to the shape %s, got %s", shape_text(out_shape).text,
                  shape_text(&x->c.layout.shape).text);
    }
  }
  x->has_c = terms->c && terms->beta != 0;
  TRY(gather_factors(op, x, config, terms));
  if (given) TRY(check_place(op, &given->view, "out"));
  return op_output(op, &x->out, given, &x->a, out_shape, config->options.out_dtype);
}

// Checks a matrix against the plan, and leaves it as [batch, rows, columns].
static tycho_status shape_matrix(Layout *layout, const char *name, const tycho_gemm_config *config,
                                 int64_t rows, int64_t columns, bool transposed) {
  tycho_shape single = {2, {transposed ? columns : rows, transposed ? rows : columns}};
  tycho_shape batch = {3, {config->batch, single.dims[0], single.dims[1]}};
  if (shape_equal(&layout->shape, &single)) {
    layout_insert_axis(layout, 0, config->batch);
  } else if (!config->batched || !shape_equal(&layout->shape, &batch)) {
    return FAIL(ARGUMENT, "%s must have the shape %s, got %s", name,
                shape_text(config->batched ? &batch : &single).text, shape_text(&layout->shape).text);
  }
  if (transposed) layout_swap_axes(layout, 1, 2);
  return TYCHO_OK;
}

tycho_status gemm_gather_run(Op *op, GemmOperands *x, const tycho_gemm_plan *plan, const tycho_array *given,
                             const View *a, const View *b, const tycho_gemm_terms *terms) {
  const tycho_gemm_config *config = &plan->config;
  x->a = *a;
  x->b = *b;
  TRY(shape_matrix(&x->a.layout, "a", config, config->m, config->k, config->options.trans_a));
  TRY(shape_matrix(&x->b.layout, "b", config, config->k, config->n, config->options.trans_b));
  tycho_shape single = {2, {config->m, config->n}}, batch = {3, {config->batch, config->m, config->n}};
  TRY(gemm_gather(op, x, config, given, config->batched ? &batch : &single, terms));
  if (!config->batched) layout_insert_axis(&x->out.layout, 0, 1);
  if (!config->batched && x->has_c) layout_insert_axis(&x->c.layout, 0, 1);
  return TYCHO_OK;
}

static tycho_status run(Op *op, const tycho_array *given, tycho_gemm_plan *plan, const View *a, const View *b,
                        const tycho_gemm_terms *terms) {
  GemmOperands x;
  TRY(gemm_gather_run(op, &x, plan, given, a, b, terms));
  return gemm_execute(op, plan, &x);
}

__attribute__((noinline)) static tycho_status run_in_general(tycho_stream *stream, tycho_array **out,
                                                             tycho_gemm_plan *plan, const View *a,
                                                             const View *b, const tycho_gemm_terms *terms) {
  Op op;
  TRY(op_open(&op, stream, plan->device));
  return op_close(&op, out, run(&op, *out, plan, a, b, terms));
}

// Lists the accesses of a run that the library can take just as it is, and returns false for any other. The
// general path would come to the same call, but through far more code.
static bool list_usual(Access *accesses, const tycho_array *const *arrays, size_t count,
                       const tycho_gemm_plan *plan) {
  if (count != plan->direct_count || !arrays[USUAL_OUT] || !arrays[USUAL_OUT]->view.writable) return false;
#pragma GCC unroll USUAL_COUNT
  for (size_t i = 0; i < USUAL_COUNT && i < count; i++) {
    const View *view = &arrays[i]->view;
    const UsualOperand *usual = &plan->usual_operands[i];
    uintptr_t begin = (uintptr_t)view->layout.data;
    if (view->device != plan->device || view->space != TYCHO_SPACE_DEVICE) return false;
    if (begin % GEMM_USUAL_ALIGNMENT || !layouts_alike(&view->layout, &usual->layout)) return false;
    accesses[i] = (Access){
        view->storage, {begin, begin + usual->nbytes}, .writes = i == USUAL_OUT, .layout = &view->layout};
    if (i != USUAL_OUT && extents_overlap(accesses[i].extent, accesses[USUAL_OUT].extent)) return false;
  }
  return true;
}

tycho_status gemm_plan_stream(tycho_stream **stream, const tycho_gemm_plan *plan) {
  TRY(stream_or_default(stream, plan->device));
  return stream_check_device(*stream, plan->device, "the plan is on");
}

__attribute__((flatten, hot)) tycho_status tycho_gemm_plan_run(tycho_stream *stream, tycho_array **out,
                                                               tycho_gemm_plan *plan, const tycho_array *a,
                                                               const tycho_array *b,
                                                               const tycho_gemm_terms *terms) {
  REQUIRE(out);
  REQUIRE(plan);
  REQUIRE(a);
  REQUIRE(b);
  if (!terms) terms = &NO_TERMS;
  TRY(gemm_plan_stream(&stream, plan));
  const tycho_array *bias = terms->bias, *arrays[USUAL_COUNT] = {*out, a, b, bias};
  size_t count = bias ? USUAL_COUNT : USUAL_BIAS;
  Access accesses[USUAL_COUNT];
  if (terms->c || terms->scales || stream->batch_invariant || !list_usual(accesses, arrays, count, plan)) {
    return run_in_general(stream, out, plan, &a->view, &b->view, terms);
  }
  GemmTask task;  // an initialiser would first clear it, with a slow string instruction
  task.out = (*out)->view.layout.data;
  task.a = a->view.layout.data;
  task.b = b->view.layout.data;
  task.bias = bias ? bias->view.layout.data : NULL;
  task.c = task.scale_a = task.scale_b = NULL;
  task.alpha = terms->alpha;
  task.beta = 0;
  pthread_mutex_lock(&plan->mutex);
  tycho_status status = gemm_submit(stream, plan, &plan->usual, &task, accesses, count);
  pthread_mutex_unlock(&plan->mutex);
  return status;
}
