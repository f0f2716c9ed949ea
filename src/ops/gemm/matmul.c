// NumPy's matmul: vectors and broadcast batches, run through a bounded cache of plans.
#include "ops/cast.h"
#include "ops/gemm/gemm.h"

enum { CACHED_PLANS = 128 };

static pthread_mutex_t cache_mutex = PTHREAD_MUTEX_INITIALIZER;
static tycho_gemm_plan *cache[CACHED_PLANS];  // the most recently used first

static bool serves(const tycho_gemm_plan *plan, const tycho_device *device, const tycho_gemm_config *b) {
  const tycho_gemm_config *a = &plan->config;
  return plan->device == device && a->m == b->m && a->n == b->n && a->k == b->k && a->batch == b->batch &&
         a->dtype == b->dtype && a->b_dtype == b->b_dtype && a->bias == b->bias &&
         a->options.out_dtype == b->options.out_dtype && a->options.compute == b->options.compute &&
         a->options.activation == b->options.activation && a->options.trans_a == b->options.trans_a &&
         a->options.trans_b == b->options.trans_b;
}

static tycho_status find_plan(tycho_gemm_plan **plan, tycho_device *device, const tycho_gemm_config *config) {
  int at = 0;
  while (at < CACHED_PLANS - 1 && cache[at] && !serves(cache[at], device, config)) at++;
  tycho_gemm_plan *found = cache[at];
  if (!found || !serves(found, device, config)) {
    TRY(gemm_plan_create(&found, device, config));
    tycho_gemm_plan_release(cache[at]);
  }
  for (; at > 0; at--) cache[at] = cache[at - 1];
  cache[0] = found;
  *plan = tycho_gemm_plan_retain(found);
  return TYCHO_OK;
}

static tycho_status execute(Op *op, tycho_gemm_config *config, GemmOperands *x) {
  TRY(gemm_config_complete(config));
  tycho_gemm_plan *plan = NULL;
  pthread_mutex_lock(&cache_mutex);
  tycho_status status = find_plan(&plan, op->stream->device, config);
  pthread_mutex_unlock(&cache_mutex);
  if (!status) status = gemm_execute(op, plan, x);
  tycho_gemm_plan_release(plan);
  return status;
}

// The dimension `back` places from the end, 1 where the shape is too short.
static int64_t dim_from_end(const Layout *layout, int back) {
  return back <= layout->shape.rank ? layout->shape.dims[layout->shape.rank - back] : 1;
}

void make_matrix(Layout *layout, bool transposed, int vector_axis) {
  int rank = layout->shape.rank;
  if (rank == 1) layout_insert_axis(layout, vector_axis, 1);
  if (rank > 1 && transposed) layout_swap_axes(layout, rank - 2, rank - 1);
}

static bool broadcast_batches(tycho_shape *batch, const Layout *a, const Layout *b) {
  tycho_shape other = b->shape;
  *batch = a->shape;
  batch->rank -= 2;
  other.rank -= 2;
  return shape_join(batch, &other);
}

static tycho_shape with_matrix(tycho_shape batch, int64_t rows, int64_t columns) {
  batch.dims[batch.rank++] = rows;
  batch.dims[batch.rank++] = columns;
  return batch;
}

// Folds the batch axes into one.
static tycho_status fold(Op *op, View *view, int64_t batch, int64_t rows, int64_t columns) {
  return reshape_or_pack(op, view, &(tycho_shape){3, {batch, rows, columns}});
}

static tycho_status fold_and_execute(Op *op, tycho_gemm_config *config, GemmOperands *x,
                                     const tycho_shape *batch) {
  config->batched = true;
  config->batch = shape_count(batch);
  tycho_shape a = with_matrix(*batch, config->m, config->k), b = with_matrix(*batch, config->k, config->n);
  TRY(shape_check(&a, config->dtype));
  TRY(shape_check(&b, config->dtype));
  layout_broadcast(&x->a.layout, &a);
  // Against a single b, the batch is just more rows, and one large product is faster than many small ones.
  tycho_shape rows = {3, {1, config->batch * config->m, config->k}};
  if (x->b.layout.shape.rank == 2 && rows.dims[1] <= INT32_MAX && layout_reshape(&x->a.layout, &rows)) {
    config->batch = 1;
    config->m = rows.dims[1];
  } else {
    layout_broadcast(&x->b.layout, &b);
  }
  TRY(fold(op, &x->a, config->batch, config->m, config->k));
  TRY(fold(op, &x->b, config->batch, config->k, config->n));
  if (x->has_c) TRY(fold(op, &x->c, config->batch, config->m, config->n));

  tycho_shape folded = {3, {config->batch, config->m, config->n}};
  if (layout_reshape(&x->out.layout, &folded)) return execute(op, config, x);
  View out = x->out;
  TRY(op_scratch(op, &x->out, &folded, out.layout.dtype));
  TRY(execute(op, config, x));
  layout_set_shape(&x->out.layout, &out.layout.shape);
  return copy_elements(op, &out, &x->out);
}

// A bias runs along the last axis of the result. For a matrix times a vector that is m, so this computes the
// transposed product, whose result has the same elements in the same order.
static void transpose_product(tycho_gemm_config *config, GemmOperands *x) {
  View matrix = x->a;
  x->a = x->b;
  x->b = matrix;
  make_matrix(&x->a.layout, true, 0);
  make_matrix(&x->b.layout, true, 0);
  config->n = config->m;
  config->m = 1;
  config->options.trans_b = !config->options.trans_a;
  config->options.trans_a = false;
}

// The rules of float8 concern memory, where a transposed view is as good as the option.
static tycho_status describe_float8(tycho_gemm_config *config, const Layout *a, const Layout *b) {
  if (!is_float8(b->dtype)) {
    return FAIL(ARGUMENT, "b must be float8 like a, got %s; convert it with `cast`",
                tycho_dtype_name(b->dtype));
  }
  config->b_dtype = b->dtype;
  if (a->strides[a->shape.rank - 1] == 1) config->options.trans_a = false;
  if (b->strides[b->shape.rank - 2] == 1) config->options.trans_b = true;
  return TYCHO_OK;
}

tycho_status matmul_gather(Op *op, GemmOperands *x, tycho_shape *batch, const tycho_array *given,
                           const View *a, const View *b, tycho_gemm_config *config,
                           const tycho_gemm_terms *terms) {
  x->a = *a;
  x->b = *b;
  make_matrix(&x->a.layout, config->options.trans_a, 0);
  make_matrix(&x->b.layout, config->options.trans_b, 1);
  if (!a->layout.shape.rank || !b->layout.shape.rank ||
      dim_from_end(&x->a.layout, 1) != dim_from_end(&x->b.layout, 2) ||
      !broadcast_batches(batch, &x->a.layout, &x->b.layout)) {
    return FAIL(ARGUMENT, "cannot multiply %s%s by %s%s: expected {..., m, k} and {..., k, n}",
                shape_text(&a->layout.shape).text, config->options.trans_a ? " transposed" : "",
                shape_text(&b->layout.shape).text, config->options.trans_b ? " transposed" : "");
  }
  config->m = dim_from_end(&x->a.layout, 2);
  config->k = dim_from_end(&x->a.layout, 1);
  config->n = dim_from_end(&x->b.layout, 1);
  if (is_float8(config->dtype)) TRY(describe_float8(config, &x->a.layout, &x->b.layout));
  TRY(gemm_config_complete(config));

  tycho_shape out_shape = *batch;
  if (a->layout.shape.rank > 1) out_shape.dims[out_shape.rank++] = config->m;
  if (b->layout.shape.rank > 1) out_shape.dims[out_shape.rank++] = config->n;
  TRY(shape_check(&out_shape, config->options.out_dtype));
  return gemm_gather(op, x, config, given, &out_shape, terms);
}

tycho_status matmul_execute(Op *op, tycho_gemm_config *config, GemmOperands *x, const tycho_shape *batch,
                            bool b_is_vector) {
  if (x->has_bias && b_is_vector) transpose_product(config, x);
  return layout_count(&x->out.layout) ? fold_and_execute(op, config, x, batch) : TYCHO_OK;
}

static tycho_status matmul(Op *op, const tycho_array *given, const View *a, const View *b,
                           tycho_gemm_config *config, const tycho_gemm_terms *terms) {
  GemmOperands x;
  tycho_shape batch;
  TRY(matmul_gather(op, &x, &batch, given, a, b, config, terms));
  return matmul_execute(op, config, &x, &batch, b->layout.shape.rank == 1);
}

tycho_status tycho_array_matmul(tycho_stream *stream, tycho_array **out, const tycho_array *a,
                                const tycho_array *b, const tycho_gemm_options *options,
                                const tycho_gemm_terms *terms) {
  REQUIRE(out);
  REQUIRE(a);
  REQUIRE(b);
  tycho_gemm_config config = {.dtype = a->view.layout.dtype, .bias = terms && terms->bias};
  if (options) config.options = *options;
  Op op;
  TRY(op_open(&op, stream, a->view.device));
  return op_close(&op, out, matmul(&op, *out, &a->view, &b->view, &config, terms));
}
