// Fitting checked operands to the library: copying those that it cannot address, and taking the first route
// that it supports.
#include "ops/cast.h"
#include "ops/gemm/gemm.h"

// What the library asks of a matrix.
typedef enum Need {
  NEED_LINES,  // contiguous rows or contiguous columns
  NEED_ROWS,
  NEED_ALIGNED_ROWS,  // as well aligned as packed ones
} Need;

static Need need_of_rows(const GemmOperands *x) {
  return is_narrow(x->a.layout.dtype) ? NEED_ALIGNED_ROWS : NEED_ROWS;
}

static bool meets(Need need, MatrixFormat *format, const Layout *layout) {
  if (!matrix_format(format, layout) || (need != NEED_LINES && format->transposed)) return false;
  if (need != NEED_ALIGNED_ROWS) return true;
  int64_t size = dtype_size(layout->dtype), bits = layout->shape.dims[2] * size | GEMM_VECTOR_ALIGNMENT;
  return format->alignment >= GEMM_VECTOR_ALIGNMENT &&
         (format->pitch | format->batch_stride) * size % (bits & -bits) == 0;
}

// Leaves `view` addressable and in `dtype`. A copy of a matrix that the batch shares is shared too.
static tycho_status fit_input(Op *op, View *view, MatrixFormat *format, tycho_dtype dtype, Need need) {
  bool addressable = meets(need, format, &view->layout);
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

// A GPU's batch-invariant kernels are its own, so what its library supports and takes does not count.
static bool avoids_library(const Op *op) {
  return op->stream->batch_invariant && !op->stream->device->backend->memory_is_hosts;
}

// Those kernels, and narrow ones, read both operands along k.
static tycho_status fit_along_k(Op *op, GemmOperands *x, VariantKey *key, tycho_dtype dtype) {
  TRY(fit_input(op, &x->a, &key->a, dtype, NEED_ALIGNED_ROWS));
  layout_swap_axes(&x->b.layout, 1, 2);
  TRY(fit_input(op, &x->b, &key->b, is_narrow(dtype) ? x->b.layout.dtype : dtype, NEED_ALIGNED_ROWS));
  layout_swap_axes(&x->b.layout, 1, 2);
  key->b.transposed = 1;
  return TYCHO_OK;
}

// Where the library writes: `out` itself if it can, else scratch memory.
static tycho_status fit_target(Op *op, View *target, MatrixFormat *format, const GemmOperands *x,
                               tycho_dtype dtype, bool spare_out) {
  *target = x->out;
  if (!spare_out && x->out.layout.dtype == dtype && meets(need_of_rows(x), format, &x->out.layout) &&
      !views_overlap(&x->out, &x->a) && !views_overlap(&x->out, &x->b)) {
    return TYCHO_OK;
  }
  TRY(op_scratch(op, target, &x->out.layout.shape, dtype));
  matrix_format(format, &target->layout);
  return TYCHO_OK;
}

// The accesses of one piece of work: at most out, a, b, c, the bias and two scales.
typedef struct AccessList {
  Access items[7];
  Layout layouts[7];  // for a profile, without the axis of a batch of one
  size_t count;
} AccessList;

// Declares the access, and returns the view's address.
static void *use(AccessList *list, const View *view, bool writes) {
  Layout *shown = &list->layouts[list->count];
  *shown = view->layout;
  if (shown->shape.rank == 3 && shown->shape.dims[0] == 1) layout_remove_axis(shown, 0);
  list->items[list->count] = access_to(view, writes);
  list->items[list->count++].layout = shown;
  return view->layout.data;
}

static const float *use_scale(AccessList *list, const GemmOperands *x, int which) {
  return x->has_scale[which] ? use(list, &x->scales[which], false) : NULL;
}

__attribute__((hot)) static tycho_status launch_gemm(const Launch *launch, const void *task) {
  return launch->backend->gemm_run(launch->queue, task, launch->workspace);
}

static void list_addresses(AddressFields *list, const void *task) {
  const GemmTask *t = task;
  ADD_ADDRESS_FIELDS(list, &t->out, &t->a, &t->b, &t->c, &t->bias, &t->scale_a, &t->scale_b);
}

static Variant *variant_of(const GemmTask *task) {
  return (Variant *)((const char *)task->algorithm - offsetof(Variant, algorithm));
}

static void retain_run(const void *task) {
  references_add(&variant_of(task)->references);
}

static void release_run(const void *task) {
  variant_release(variant_of(task));
}

static const TaskType RUN_TYPE = {sizeof(GemmTask), list_addresses, retain_run, release_run};

tycho_status gemm_submit(tycho_stream *stream, tycho_gemm_plan *plan, const VariantKey *key, GemmTask *task,
                         const Access *accesses, size_t count) {
  const Variant *variant = NULL;
  TRY(gemm_plan_variant(&variant, plan, key));
  task->gemm = variant->gemm;
  task->problem = &variant->problem;
  task->algorithm = &variant->algorithm;
  return submit(stream, &(Work){.accesses = accesses,
                                .access_count = count,
                                .workspace = variant->algorithm.workspace,
                                .launch = launch_gemm,
                                .task = task,
                                .kind = TASK_GEMM,
                                .name = "matmul",
                                .type = &RUN_TYPE});
}

static tycho_status multiply(Op *op, tycho_gemm_plan *plan, const VariantKey *key, const View *target,
                             const GemmOperands *x) {
  AccessList list = {.count = 0};
  GemmTask task = {.alpha = plan->config.dtype == TYCHO_INT8 ? 1 : x->alpha,
                   .beta = key->has_c ? x->beta : 0};
  task.out = use(&list, target, true);
  task.a = use(&list, &x->a, false);
  task.b = use(&list, &x->b, false);
  if (key->has_c) task.c = use(&list, &x->c, false);
  if (key->route == ROUTE_FUSED && x->has_bias) task.bias = use(&list, &x->bias, false);
  task.scale_a = use_scale(&list, x, SCALE_A);
  task.scale_b = use_scale(&list, x, SCALE_B);
  return gemm_submit(op->stream, plan, key, &task, list.items, list.count);
}

static tycho_status launch_epilogue(const Launch *launch, const void *task) {
  return launch->backend->epilogue(launch->queue, task, NULL, NULL);
}

// The layout of a term in the shape of out, or all zero for an absent one.
static Layout use_term(AccessList *list, const View *term, const View *out) {
  if (!term) return (Layout){0};
  use(list, term, false);
  Layout layout = term->layout;
  layout_broadcast(&layout, &out->layout.shape);
  return layout;
}

tycho_status gemm_finish(Op *op, const tycho_gemm_config *config, const View *product,
                         const GemmOperands *x) {
  AccessList list = {.count = 0};
  EpilogueTask task = {.out = x->out.layout,
                       .alpha = x->alpha,
                       .beta = x->has_c ? x->beta : 0,
                       .scale = x->out_factor,
                       .activation = config->options.activation,
                       .batch_invariant = op->stream->batch_invariant};
  use(&list, &x->out, true);
  task.product = use_term(&list, product, &x->out);
  task.c = use_term(&list, x->has_c ? &x->c : NULL, &x->out);
  task.bias = use_term(&list, x->has_bias ? &x->bias : NULL, &x->out);
  task.device_scale = use_scale(&list, x, SCALE_OUT);
  return submit(op->stream, &(Work){.accesses = list.items,
                                    .access_count = list.count,
                                    .launch = launch_epilogue,
                                    .task = &task,
                                    .kind = TASK_EPILOGUE,
                                    .name = "epilogue"});
}

static tycho_status run_fused(Op *op, tycho_gemm_plan *plan, VariantKey *key, GemmOperands *x) {
  tycho_dtype dtype = plan->config.options.out_dtype;
  const Layout *bias = &x->bias.layout;
  // The library would round a wider term to the output's dtype before adding it.
  bool narrows = (x->has_c && x->c.layout.dtype != dtype) || (x->has_bias && bias->dtype != dtype);
  if (narrows && dtype != TYCHO_FLOAT32) return TYCHO_ERROR_UNSUPPORTED;
  // Only the epilogue kernel is known to scale and add int32 exactly.
  if (dtype == TYCHO_INT32 && (x->alpha != 1 || x->has_c)) return TYCHO_ERROR_UNSUPPORTED;
  if (x->has_bias && (bias->dtype != dtype || !layout_is_contiguous(bias) ||
                      alignment_of(bias->data) < GEMM_VECTOR_ALIGNMENT)) {
    TRY(pack(op, &x->bias, dtype));
  }
  key->has_c = x->has_c;
  if (x->has_c) TRY(fit_input(op, &x->c, &key->c, dtype, need_of_rows(x)));
  View target;
  TRY(fit_target(op, &target, &key->out, x, dtype, false));
  TRY(multiply(op, plan, key, &target, x));
  return target.storage == x->out.storage ? TYCHO_OK : copy_elements(op, &x->out, &target);
}

static tycho_status run_route(Op *op, tycho_gemm_plan *plan, Route route, GemmOperands *x) {
  const tycho_gemm_config *config = &plan->config;
  tycho_dtype sums = gemm_sum_dtype(config->dtype), dtype = route == ROUTE_WIDENED ? sums : config->dtype;
  VariantKey key = {.route = (int32_t)route, .batch_invariant = op->stream->batch_invariant};
  if (is_narrow(dtype) || avoids_library(op)) {
    TRY(fit_along_k(op, x, &key, dtype));
  } else {
    TRY(fit_input(op, &x->a, &key.a, dtype, key.batch_invariant ? NEED_ROWS : NEED_LINES));
    TRY(fit_input(op, &x->b, &key.b, dtype, NEED_LINES));
  }
  if (route == ROUTE_FUSED) return run_fused(op, plan, &key, x);
  View product;
  TRY(fit_target(op, &product, &key.out, x, sums, x->has_c && views_overlap(&x->c, &x->out)));
  TRY(multiply(op, plan, &key, &product, x));
  return gemm_finish(op, config, &product, x);
}

// The library reads the scales of a and b, and the epilogue kernel that of out.
static tycho_status fit_scale(Op *op, GemmOperands *x, int which) {
  if (!x->has_scale[which]) return TYCHO_OK;
  View *scale = &x->scales[which];
  bool aligned = which == SCALE_OUT || alignment_of(scale->layout.data) >= GEMM_VECTOR_ALIGNMENT;
  return aligned && !views_overlap(scale, &x->out) ? TYCHO_OK : pack(op, scale, TYCHO_FLOAT32);
}

tycho_status gemm_execute(Op *op, tycho_gemm_plan *plan, GemmOperands *operands) {
  GemmOperands *x = operands;
  if (layout_count(&x->out.layout) == 0) return TYCHO_OK;
  // Every route may read c from out itself, element by element, but not from a shifted overlap.
  if (x->has_c && views_overlap(&x->c, &x->out) && !layout_equal(&x->c.layout, &x->out.layout)) {
    TRY(pack(op, &x->c, x->c.layout.dtype));
  }
  if (x->has_bias && views_overlap(&x->bias, &x->out)) TRY(pack(op, &x->bias, x->bias.layout.dtype));
  for (int i = 0; i < SCALE_COUNT; i++) TRY(fit_scale(op, x, i));
  if (plan->config.k == 0) return gemm_finish(op, &plan->config, NULL, x);

  tycho_status status = TYCHO_ERROR_UNSUPPORTED;
  pthread_mutex_lock(&plan->mutex);
  Route first = avoids_library(op) ? ROUTE_FUSED : (Route)plan->usual.route,
        last = gemm_last_route(&plan->config);
  for (Route route = first; route <= last && status == TYCHO_ERROR_UNSUPPORTED; route++) {
    status = run_route(op, plan, route, x);
  }
  pthread_mutex_unlock(&plan->mutex);
  return status;
}
