// Queueing a product that reads quantised weights as they are.
#include "ops/quantized/product.h"

#include "ops/cast.h"

// A panel must be wide enough for its product to fill a GPU. That gains more than staying in the cache does.
enum { PANEL_BYTES = 64 << 20, MOST_PANEL_ROWS = 8192, PANEL_STEP = 256, FEWEST_PANEL_ROWS = 16 };

static bool is_aligned(const Layout *layout) {
  int last = layout->shape.rank - 1;
  int64_t size = dtype_size(layout->dtype), bits = (intptr_t)layout->data;
  for (int axis = 0; axis < last; axis++) {
    if (layout->shape.dims[axis] == 1) continue;
    if (layout->strides[axis] < layout->shape.dims[last]) return false;
    bits |= layout->strides[axis] * size;
  }
  return (layout->shape.dims[last] == 1 || layout->strides[last] == 1) && bits % QUANTIZED_ALIGNMENT == 0;
}

tycho_status align_rows(Op *op, View *view) {
  Layout *layout = &view->layout;
  int last = layout->shape.rank - 1;
  int64_t width = layout->shape.dims[last], size = dtype_size(layout->dtype);
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): every dtype has a size
  int64_t pitch = ((width * size + QUANTIZED_ALIGNMENT - 1) & -QUANTIZED_ALIGNMENT) / size;
  if (!is_aligned(layout)) {
    View padded;
    tycho_shape shape = with_last_axis(layout->shape, pitch);
    TRY(op_scratch(op, &padded, &shape, layout->dtype));
    layout_narrow(&padded.layout, last, 0, width);
    TRY(copy_elements(op, &padded, view));
    *view = padded;
  }
  for (int axis = 0; axis < last; axis++) {
    if (layout->shape.dims[axis] == 1) layout->strides[axis] = pitch;
  }
  return TYCHO_OK;
}

bool product_is_served(const Op *op, const FusedProduct *product, size_t *workspace) {
  const Backend *backend = op->stream->device->backend;
  *workspace = 0;
  return backend->quantized_serves(op->stream->device->index, product, workspace);
}

static tycho_status run_product(const Launch *launch, const void *task) {
  if (!launch->fault) return launch->backend->quantized_run(launch->queue, task, launch->workspace);
  FusedProduct product = *(const FusedProduct *)task;
  product.fault = launch->fault;
  return launch->backend->quantized_run(launch->queue, &product, launch->workspace);
}

tycho_status product_launch(const Op *op, const KernelCall *call, size_t workspace) {
  Access accesses[MAX_ACCESSES];
  return submit(op->stream, &(Work){.accesses = accesses,
                                    .access_count = list_accesses(accesses, call),
                                    .workspace = workspace,
                                    .launch = run_product,
                                    .task = call->task,
                                    .kind = TASK_QUANTIZED_PRODUCT,
                                    .may_fault = call->may_fault,
                                    .name = call->name});
}

int64_t panel_rows(int64_t n, int64_t row_bytes) {
  int64_t rows = PANEL_BYTES / row_bytes;
  rows -= rows % (rows >= PANEL_STEP ? PANEL_STEP : FEWEST_PANEL_ROWS);
  if (rows > MOST_PANEL_ROWS) rows = MOST_PANEL_ROWS;
  if (rows < FEWEST_PANEL_ROWS) rows = FEWEST_PANEL_ROWS;
  return rows < n ? rows : n;
}
