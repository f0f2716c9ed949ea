// tril and triu, which keep a band of diagonals.
#include "ops/frame.h"

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
  return value < low ? low : value > high ? high : value;
}

static tycho_status keep_band(Op *op, const View *x, int64_t lowest, int64_t highest) {
  const tycho_shape *shape = &x->layout.shape;
  int64_t rows = shape->dims[shape->rank - 2], columns = shape->dims[shape->rank - 1];
  View out;
  TRY(op_result(op, &out, shape));
  if (shape_count(shape) == 0) return TYCHO_OK;
  BandTask task = {out.layout, x->layout, clamp(lowest, -rows, columns), clamp(highest, -rows, columns)};
  return op_launch(op, &(KernelCall){TASK_BAND, &task, .reads = {x}, .writes = {&out}});
}

tycho_status run_tril(Op *op, const tril_arguments *arguments) {
  return keep_band(op, &arguments->x->view, INT64_MIN, arguments->k);
}

tycho_status run_triu(Op *op, const triu_arguments *arguments) {
  return keep_band(op, &arguments->x->view, arguments->k, INT64_MAX);
}

tycho_status tycho_array_tril(tycho_stream *stream, tycho_array **out, const tycho_array *x, int64_t k) {
  return call_tril(stream, &out, &(tril_arguments){x, k});
}

tycho_status tycho_array_triu(tycho_stream *stream, tycho_array **out, const tycho_array *x, int64_t k) {
  return call_triu(stream, &out, &(triu_arguments){x, k});
}
