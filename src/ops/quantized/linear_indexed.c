// linear_indexed with quantised weights.
#include "ops/gemm/linear_indexed.h"

#include "ops/frame.h"
#include "ops/quantized/product.h"

// The columns of the result from `first` on.
static tycho_status multiply_panel(Op *op, IndexedOperands x, const QuantizedFormat *format,
                                   const View *panel, int64_t first) {
  int64_t rows = panel->layout.shape.dims[1];
  layout_narrow(&x.weights.layout, 1, first, rows);
  layout_narrow(&x.out.layout, 1, first, rows);
  TRY(dequantize_into(op, panel, format, &x.weights));
  x.weights = *panel;
  return indexed_launch(op, &x);
}

// The host does not know the index, so a panel has rows of every expert.
static tycho_status multiply_panels(Op *op, const IndexedOperands *x, const QuantizedFormat *format) {
  tycho_shape shape = with_last_axis(x->weights.layout.shape, format->k);
  tycho_dtype dtype = x->x.layout.dtype;
  int64_t n = shape.dims[1], rows = panel_rows(n, shape.dims[0] * format->k * dtype_size(dtype));
  View panel;
  shape.dims[1] = rows;
  TRY(op_scratch(op, &panel, &shape, dtype));
  for (int64_t first = 0; first < n; first += rows) {
    Op own;  // so that its scratch memory is freed before the next panel
    shape.dims[1] = n - first < rows ? n - first : rows;
    layout_set_shape(&panel.layout, &shape);
    TRY(op_open(&own, op->stream, op->stream->device));
    own.name = op->name;
    TRY(op_close(&own, NULL, multiply_panel(&own, *x, format, &panel, first)));
  }
  return TYCHO_OK;
}

// A row that its choices share is copied once.
static tycho_status align_activations(Op *op, View *x) {
  tycho_shape shape = x->layout.shape;
  if (x->layout.strides[1] == 0) layout_narrow(&x->layout, 1, 0, 1);
  TRY(align_rows(op, x));
  layout_broadcast(&x->layout, &shape);
  return TYCHO_OK;
}

static tycho_status run(Op *op, const linear_indexed_arguments *arguments, const tycho_quantized *weights) {
  IndexedOperands x;
  tycho_shape shape = quantized_shape(weights);
  bool has_product = false;
  TRY(indexed_gather(op, &x, &has_product, arguments, &shape));
  if (!has_product) return TYCHO_OK;
  x.weights = weights->rows->view;
  TRY(align_rows(op, &x.weights));
  TRY(align_activations(op, &x.x));
  LinearIndexedTask task = indexed_task(op, &x);
  FusedProduct product = {.quantized = weights->format.layout};
  describe_indexed(&product, &task, NULL);
  size_t workspace = 0;
  if (!product_is_served(op, &product, &workspace)) return multiply_panels(op, &x, &weights->format);
  KernelCall call = indexed_call(&x, &product);
  call.name = op->name;
  return product_launch(op, &call, workspace);
}

// The frame checks the rows as if they were weights of the activations' dtype.
tycho_status tycho_quantized_linear_indexed(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                            const tycho_quantized *weights, const tycho_array *index,
                                            const tycho_array *scales) {
  REQUIRE(x);
  REQUIRE(weights);
  tycho_array rows = {.view = weights->rows->view};
  Layout *layout = &rows.view.layout;
  tycho_shape shape = quantized_shape(weights);
  TRY(indexed_check_stack(&shape));
  layout->dtype = x->view.layout.dtype;
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): every dtype has a size
  layout->shape.dims[2] /= dtype_size(layout->dtype);
  for (int axis = 0; axis < 2; axis++) layout->strides[axis] /= dtype_size(layout->dtype);
  linear_indexed_arguments arguments = {x, &rows, index, scales};
  Frame frame;
  TRY(frame_open(&frame, OPERATION_linear_indexed, stream, &out, &arguments));
  return frame_close(&frame, run(&frame.op, &arguments, weights));
}
