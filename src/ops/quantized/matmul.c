// matmul and plans with quantised weights.
//
// Weights {n, k} with trans_b take the first of three routes that serves: the backend's kernel does the whole
// formula; it gives float32 sums, and the epilogue kernel does the rest; or plain products multiply
// dequantised panels. Any other weights are dequantised whole.
#include "ops/cast.h"
#include "ops/gemm/gemm.h"
#include "ops/quantized/product.h"

// For the checks of shapes and dtypes. It has no memory.
static View stand_in(const tycho_quantized *weights, tycho_dtype dtype) {
  return (View){.device = weights->rows->view.device,
                .layout = {.dtype = dtype, .shape = quantized_shape(weights)}};
}

static tycho_status check_activations(tycho_dtype dtype) {
  if (dtype == TYCHO_FLOAT32 || is_half(dtype)) return TYCHO_OK;
  return FAIL(
      ARGUMENT,
      "with quantised weights, a must be float32, float16 or bfloat16, got %s; convert it with `cast`",
      tycho_dtype_name(dtype));
}

static Strip strip_of(const View *matrix) {
  const Layout *layout = &matrix->layout;
  return (Strip){layout->data, layout->shape.dims[0] > 1 ? layout->strides[0] : layout->shape.dims[1]};
}

static bool has_rows(const View *matrix) {
  int64_t width = matrix->layout.shape.dims[1];
  return (width == 1 || matrix->layout.strides[1] == 1) && strip_of(matrix).pitch >= width;
}

// From here on, a is {m, k}, b is the quantised rows, and out and c are {m, n}.

static FusedProduct describe(const Op *op, const tycho_gemm_config *config, const QuantizedFormat *format,
                             const GemmOperands *x, bool takes_terms) {
  return (FusedProduct){.out = strip_of(&x->out),
                        .a = {x->a.layout.data, x->a.layout.strides[0]},
                        .b = {x->b.layout.data, x->b.layout.strides[0]},
                        .c = takes_terms && x->has_c ? strip_of(&x->c) : (Strip){0},
                        .bias = takes_terms && x->has_bias ? x->bias.layout.data : NULL,
                        .m = (int)config->m,
                        .n = (int)config->n,
                        .k = format->k,
                        .alpha = (float)x->alpha,
                        .beta = takes_terms && x->has_c ? (float)x->beta : 0,
                        .dtype = config->dtype,
                        .relu = takes_terms && config->options.activation == TYCHO_ACTIVATION_RELU,
                        .wide = (takes_terms ? config->options.out_dtype : TYCHO_FLOAT32) != config->dtype,
                        .batch_invariant = op->stream->batch_invariant,
                        .quantized = format->layout};
}

static tycho_status launch(const Op *op, const FusedProduct *product, size_t workspace, const GemmOperands *x,
                           const View *out) {
  KernelCall call = {.task = product, .reads = {&x->a, &x->b}, .writes = {out}, .name = "matmul"};
  size_t count = 2;
  if (product->c.data) call.reads[count++] = &x->c;
  if (product->bias) call.reads[count++] = &x->bias;
  return product_launch(op, &call, workspace);
}

// A kernel gives the activations' dtype or float32, and reads its terms in that.
static bool kernel_takes_terms(const tycho_gemm_config *config) {
  tycho_dtype dtype = config->options.out_dtype;
  return (dtype == config->dtype || dtype == TYCHO_FLOAT32) &&
         config->options.activation != TYCHO_ACTIVATION_GELU_TANH;
}

static tycho_status fit_terms(Op *op, const tycho_gemm_config *config, GemmOperands *x) {
  bool converts = kernel_takes_terms(config);
  tycho_dtype dtype = config->options.out_dtype;
  const Layout *bias = &x->bias.layout, *c = &x->c.layout;
  if (x->has_bias && (views_overlap(&x->bias, &x->out) || (converts && bias->dtype != dtype) ||
                      !layout_is_contiguous(bias) || alignment_of(bias->data) < GEMM_VECTOR_ALIGNMENT))
    TRY(pack(op, &x->bias, converts ? dtype : bias->dtype));
  if (x->has_c && ((views_overlap(&x->c, &x->out) && !layout_equal(c, &x->out.layout)) ||
                   (converts && c->dtype != dtype) || !has_rows(&x->c)))
    TRY(pack(op, &x->c, converts ? dtype : c->dtype));
  return TYCHO_OK;
}

static tycho_status multiply_panel(Op *op, tycho_gemm_config config, const QuantizedFormat *format,
                                   GemmOperands x, View panel, int64_t first) {
  config.n = panel.layout.shape.dims[0];
  layout_narrow(&x.b.layout, 0, first, config.n);
  TRY(dequantize_into(op, &panel, format, &x.b));
  x.b = panel;
  layout_swap_axes(&x.b.layout, 0, 1);
  layout_narrow(&x.out.layout, 1, first, config.n);
  if (x.has_c) layout_narrow(&x.c.layout, 1, first, config.n);
  if (x.has_bias) layout_narrow(&x.bias.layout, 0, first, config.n);
  return matmul_execute(op, &config, &x, &(tycho_shape){0}, false);
}

static tycho_status multiply_panels(Op *op, const tycho_gemm_config *config, const QuantizedFormat *format,
                                    const GemmOperands *x) {
  int64_t rows = panel_rows(config->n, config->k * dtype_size(config->dtype));
  View panel;
  TRY(op_scratch(op, &panel, &(tycho_shape){2, {rows, config->k}}, config->dtype));
  for (int64_t first = 0; first < config->n; first += rows) {
    Op own;  // so that its scratch memory is freed before the next panel
    if (config->n - first < rows) layout_narrow(&panel.layout, 0, 0, config->n - first);
    TRY(op_open(&own, op->stream, op->stream->device));
    TRY(op_close(&own, NULL, multiply_panel(&own, *config, format, *x, panel, first)));
  }
  return TYCHO_OK;
}

static tycho_status multiply(Op *op, const tycho_gemm_config *config, const QuantizedFormat *format,
                             GemmOperands *x) {
  TRY(align_rows(op, &x->a));
  TRY(align_rows(op, &x->b));
  TRY(fit_terms(op, config, x));
  size_t workspace = 0;
  FusedProduct product = describe(op, config, format, x, true);
  if (kernel_takes_terms(config) && product_is_served(op, &product, &workspace))
    return launch(op, &product, workspace, x, &x->out);
  product = describe(op, config, format, x, false);
  product.out.pitch = config->n;
  if (kernel_takes_terms(config) || !product_is_served(op, &product, &workspace))
    return multiply_panels(op, config, format, x);
  View sums;
  TRY(op_scratch(op, &sums, &x->out.layout.shape, TYCHO_FLOAT32));
  product.out.data = sums.layout.data;
  TRY(launch(op, &product, workspace, x, &sums));
  layout_insert_axis(&sums.layout, 0, 1);
  layout_insert_axis(&x->out.layout, 0, 1);
  return gemm_finish(op, config, &sums, x);
}

// Folds the leading axes into the rows of one product.
static tycho_status multiply_rows(Op *op, tycho_gemm_config *config, const tycho_quantized *weights,
                                  GemmOperands *x) {
  config->m = layout_count(&x->out.layout) / config->n;
  config->options.trans_a = false;
  tycho_shape shape = {2, {config->m, config->n}};
  x->b = weights->rows->view;
  TRY(reshape_or_pack(op, &x->a, &(tycho_shape){2, {config->m, config->k}}));
  if (x->has_c) TRY(reshape_or_pack(op, &x->c, &shape));
  View out = x->out;
  if (layout_reshape(&x->out.layout, &shape) && has_rows(&x->out) && !views_overlap(&out, &x->a) &&
      !views_overlap(&out, &x->b))
    return multiply(op, config, &weights->format, x);
  TRY(op_scratch(op, &x->out, &shape, out.layout.dtype));
  TRY(multiply(op, config, &weights->format, x));
  layout_set_shape(&x->out.layout, &out.layout.shape);
  return copy_elements(op, &out, &x->out);
}

static bool is_linear_layer(const tycho_gemm_config *config, const tycho_quantized *weights,
                            const GemmOperands *x) {
  return weights->rows->view.layout.shape.rank == 2 && config->options.trans_b && config->k &&
         layout_count(&x->out.layout) / config->n <= INT32_MAX;
}

static tycho_status dequantize_whole(Op *op, View *whole, const tycho_quantized *weights, tycho_dtype dtype) {
  tycho_shape shape = quantized_shape(weights);
  TRY(op_scratch(op, whole, &shape, dtype));
  return dequantize_into(op, whole, &weights->format, &weights->rows->view);
}

static tycho_status matmul(Op *op, const tycho_array *given, const View *a, const tycho_quantized *weights,
                           tycho_gemm_config *config, const tycho_gemm_terms *terms) {
  GemmOperands x;
  tycho_shape batch;
  View b = stand_in(weights, config->dtype);
  TRY(matmul_gather(op, &x, &batch, given, a, &b, config, terms));
  if (layout_count(&x.out.layout) == 0) return TYCHO_OK;
  if (is_linear_layer(config, weights, &x)) return multiply_rows(op, config, weights, &x);
  TRY(dequantize_whole(op, &x.b, weights, config->dtype));
  make_matrix(&x.b.layout, config->options.trans_b, 1);
  return matmul_execute(op, config, &x, &batch, b.layout.shape.rank == 1);
}

tycho_status tycho_quantized_matmul(tycho_stream *stream, tycho_array **out, const tycho_array *a,
                                    const tycho_quantized *b, const tycho_gemm_options *options,
                                    const tycho_gemm_terms *terms) {
  REQUIRE(out);
  REQUIRE(a);
  REQUIRE(b);
  tycho_gemm_config config = {.dtype = a->view.layout.dtype, .bias = terms && terms->bias};
  if (options) config.options = *options;
  TRY(check_activations(config.dtype));
  Op op;
  TRY(op_open(&op, stream, a->view.device));
  return op_close(&op, out, matmul(&op, *out, &a->view, b, &config, terms));
}

static tycho_status run_plan(Op *op, const tycho_array *given, tycho_gemm_plan *plan, const View *a,
                             const tycho_quantized *weights, const tycho_gemm_terms *terms) {
  GemmOperands x;
  tycho_gemm_config config = plan->config;
  View b = stand_in(weights, config.dtype);
  TRY(gemm_gather_run(op, &x, plan, given, a, &b, terms));
  if (layout_count(&x.out.layout) == 0) return TYCHO_OK;
  if (is_linear_layer(&config, weights, &x)) return multiply_rows(op, &config, weights, &x);
  TRY(dequantize_whole(op, &x.b, weights, config.dtype));
  if (b.layout.shape.rank == 2) layout_insert_axis(&x.b.layout, 0, config.batch);
  if (config.options.trans_b) layout_swap_axes(&x.b.layout, 1, 2);
  return gemm_execute(op, plan, &x);
}

tycho_status tycho_gemm_plan_run_quantized(tycho_stream *stream, tycho_array **out, tycho_gemm_plan *plan,
                                           const tycho_array *a, const tycho_quantized *b,
                                           const tycho_gemm_terms *terms) {
  REQUIRE(out);
  REQUIRE(plan);
  REQUIRE(a);
  REQUIRE(b);
  TRY(check_activations(plan->config.dtype));
  TRY(gemm_plan_stream(&stream, plan));
  Op op;
  TRY(op_open(&op, stream, plan->device));
  return op_close(&op, out, run_plan(&op, *out, plan, &a->view, b, terms));
}
