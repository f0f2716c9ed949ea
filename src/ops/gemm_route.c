// Fitting checked operands to the library: copying those that it cannot address, and taking the first route
// that it supports.
#include "ops/cast.h"
#include "ops/gemm.h"

// Kernels distinguish alignments up to 16 bytes, and heuristics prefer 256. Other values would only add
// variants.
static int32_t alignment_of(const void *data) {
  uintptr_t bits = (uintptr_t)data | GEMM_USUAL_ALIGNMENT, lowest = bits & (0 - bits);
  return (int32_t)(lowest == GEMM_USUAL_ALIGNMENT || lowest < 16 ? lowest : 16);
}

bool matrix_format(MatrixFormat *format, const Layout *layout) {
  const int64_t *dims = layout->shape.dims, *strides = layout->strides;
  *format =
      (MatrixFormat){.batch_stride = dims[0] > 1 ? strides[0] : 0, .alignment = alignment_of(layout->data)};
  for (; format->transposed < 2; format->transposed++) {
    int outer = 1 + format->transposed, inner = 2 - format->transposed;
    format->pitch = dims[outer] > 1 ? strides[outer] : dims[inner];
    if ((dims[inner] == 1 || strides[inner] == 1) && format->pitch >= dims[inner]) {
      return format->pitch <= INT32_MAX && format->batch_stride >= 0;
    }
  }
  return false;
}

// Leaves `view` addressable and in `dtype`. A copy of a matrix that the batch shares is shared too.
static tycho_status fit_input(Op *op, View *view, MatrixFormat *format, tycho_dtype dtype,
                              bool may_transpose) {
  bool addressable = matrix_format(format, &view->layout) && (may_transpose || !format->transposed);
  if (addressable && view->layout.dtype == dtype) return TYCHO_OK;
  tycho_shape shape = view->layout.shape;
  bool transposed = addressable && format->transposed;
  if (view->layout.strides[0] == 0) layout_narrow(&view->layout, 0, 0, 1);
  if (transposed) layout_swap_axes(&view->layout, 1, 2);
  TRY(pack(op, view, dtype));
  if (transposed) layout_swap_axes(&view->layout, 1, 2);
  layout_broadcast(&view->layout, &shape);
  matrix_format(format, &view->layout);
  return TYCHO_OK;
}

// Where the library writes: `out` itself if it can, else scratch memory.
static tycho_status fit_target(Op *op, View *target, MatrixFormat *format, const GemmOperands *x,
                               tycho_dtype dtype, bool spare_out) {
  *target = x->out;
  if (!spare_out && x->out.layout.dtype == dtype && matrix_format(format, &x->out.layout) &&
      !format->transposed && !views_overlap(&x->out, &x->a) && !views_overlap(&x->out, &x->b)) {
    return TYCHO_OK;
  }
  TRY(op_scratch(op, target, &x->out.layout.shape, dtype));
  matrix_format(format, &target->layout);
  return TYCHO_OK;
}

static size_t list_terms(Access *accesses, const View *c, const View *bias) {
  size_t count = 0;
  if (c) accesses[count++] = access_to(c, false);
  if (bias) accesses[count++] = access_to(bias, false);
  return count;
}

static tycho_status launch_gemm(const Launch *launch, const void *task) {
  return launch->backend->gemm_run(launch->queue, task, launch->workspace);
}

tycho_status gemm_submit(tycho_stream *stream, tycho_gemm_plan *plan, const VariantKey *key,
                         const GemmCall *call, const Access *accesses, size_t count) {
  const Variant *variant = NULL;
  TRY(gemm_plan_variant(&variant, plan, key));
  GemmTask task = {
      .gemm = variant->gemm,
      .algorithm = &variant->algorithm,
      .out = call->out->layout.data,
      .a = call->a->layout.data,
      .b = call->b->layout.data,
      .c = call->c ? call->c->layout.data : NULL,
      .bias = call->bias ? call->bias->layout.data : NULL,
      .alpha = call->alpha,
      .beta = call->c ? call->beta : 0,
  };
  return submit(stream, &(Work){.accesses = accesses,
                                .access_count = count,
                                .workspace = variant->algorithm.workspace,
                                .launch = launch_gemm,
                                .task = &task});
}

static tycho_status multiply(Op *op, tycho_gemm_plan *plan, const VariantKey *key, const GemmCall *call) {
  Access accesses[5] = {access_to(call->out, true), access_to(call->a, false), access_to(call->b, false)};
  size_t count = 3 + list_terms(accesses + 3, call->c, call->bias);
  return gemm_submit(op->stream, plan, key, call, accesses, count);
}

static const View *c_of(const GemmOperands *x) {
  return x->has_c ? &x->c : NULL;
}

static const View *bias_of(const GemmOperands *x) {
  return x->has_bias ? &x->bias : NULL;
}

static tycho_status launch_epilogue(const Launch *launch, const void *task) {
  return launch->backend->epilogue(launch->queue, task);
}

// `product` is NULL when k is 0.
static tycho_status finish(Op *op, const tycho_gemm_config *config, const View *product,
                           const GemmOperands *x) {
  EpilogueTask task = {.out = x->out.layout, .beta = x->beta, .activation = config->options.activation};
  if (product) task.product = product->layout;
  if (x->has_c) task.c = x->c.layout;
  if (x->has_bias) {
    task.bias = x->bias.layout;
    layout_broadcast(&task.bias, &task.out.shape);
  }
  Access accesses[4] = {access_to(&x->out, true)};
  size_t count = 1 + list_terms(accesses + 1, c_of(x), bias_of(x));
  if (product) accesses[count++] = access_to(product, false);
  return submit(
      op->stream,
      &(Work){.accesses = accesses, .access_count = count, .launch = launch_epilogue, .task = &task});
}

static tycho_status run_fused(Op *op, tycho_gemm_plan *plan, VariantKey *key, GemmOperands *x) {
  tycho_dtype dtype = plan->config.options.out_dtype;
  const Layout *bias = &x->bias.layout;
  // The library would round a wider term to the output's dtype before adding it.
  bool narrows = (x->has_c && x->c.layout.dtype != dtype) || (x->has_bias && bias->dtype != dtype);
  if (narrows && dtype != TYCHO_FLOAT32) return TYCHO_ERROR_UNSUPPORTED;
  if (x->has_bias && (bias->dtype != dtype || !layout_is_contiguous(bias) ||
                      alignment_of(bias->data) < GEMM_BIAS_ALIGNMENT)) {
    TRY(pack(op, &x->bias, dtype));
  }
  key->has_c = x->has_c;
  if (x->has_c) TRY(fit_input(op, &x->c, &key->c, dtype, false));
  View target;
  TRY(fit_target(op, &target, &key->out, x, dtype, false));
  GemmCall call = {&target, &x->a, &x->b, c_of(x), bias_of(x), x->alpha, x->beta};
  TRY(multiply(op, plan, key, &call));
  return target.storage == x->out.storage ? TYCHO_OK : copy_elements(op, &x->out, &target);
}

static tycho_status run_route(Op *op, tycho_gemm_plan *plan, Route route, GemmOperands *x) {
  const tycho_gemm_config *config = &plan->config;
  tycho_dtype sums = gemm_sum_dtype(config), dtype = route == ROUTE_WIDENED ? sums : config->dtype;
  VariantKey key = {.route = (int32_t)route};
  TRY(fit_input(op, &x->a, &key.a, dtype, true));
  TRY(fit_input(op, &x->b, &key.b, dtype, true));
  if (route == ROUTE_FUSED) return run_fused(op, plan, &key, x);
  View product;
  TRY(fit_target(op, &product, &key.out, x, sums, x->has_c && views_overlap(&x->c, &x->out)));
  TRY(multiply(op, plan, &key, &(GemmCall){.out = &product, .a = &x->a, .b = &x->b, .alpha = x->alpha}));
  return finish(op, config, &product, x);
}

tycho_status gemm_execute(Op *op, tycho_gemm_plan *plan, GemmOperands *operands) {
  GemmOperands *x = operands;
  if (layout_count(&x->out.layout) == 0) return TYCHO_OK;
  // Every route may read c from out itself, element by element, but not from a shifted overlap.
  if (x->has_c && views_overlap(&x->c, &x->out) && !layout_equal(&x->c.layout, &x->out.layout)) {
    TRY(pack(op, &x->c, x->c.layout.dtype));
  }
  if (x->has_bias && views_overlap(&x->bias, &x->out)) TRY(pack(op, &x->bias, x->bias.layout.dtype));
  if (plan->config.k == 0) return finish(op, &plan->config, NULL, x);

  tycho_status status = TYCHO_ERROR_UNSUPPORTED;
  pthread_mutex_lock(&plan->mutex);
  for (int32_t route = plan->usual.route; route <= ROUTE_WIDENED && status == TYCHO_ERROR_UNSUPPORTED;
       route++) {
    status = run_route(op, plan, (Route)route, x);
  }
  pthread_mutex_unlock(&plan->mutex);
  return status;
}
