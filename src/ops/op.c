// The resources and checks of one operation.
#include "ops/op.h"

tycho_status op_open(Op *op, tycho_stream *stream, tycho_device *device) {
  op->stream = stream;
  op->name = NULL;
  op->frame = NULL;
  op->output_count = op->scratch_count = 0;
  return stream_or_default(&op->stream, device);
}

tycho_status op_close_all(Op *op, tycho_array **const *outputs, tycho_status status) {
  for (int i = 0; i < op->scratch_count; i++) storage_release(op->scratch[i]);
  for (int i = 0; i < op->output_count; i++) {
    if (status || !outputs[i]) {
      tycho_array_release(op->created[i]);
    } else if (op->created[i]) {
      *outputs[i] = op->created[i];
    }
  }
  return status;
}

tycho_status op_close(Op *op, tycho_array **out, tycho_status status) {
  return op_close_all(op, &out, status);
}

tycho_status op_check_reachable(const tycho_device *device, const View *view, const char *name) {
  if (view_is_reachable(view, device)) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s is on %s, but the work is queued on %s; move it with `to`", name,
              view->device->id, device->id);
}

tycho_status op_check_input(const Op *op, const View *view, const char *name) {
  return op_check_reachable(op->stream->device, view, name);
}

tycho_status op_check_writable(const View *view, const char *name) {
  return view->writable ? TYCHO_OK : FAIL(ARGUMENT, "%s is a read-only view", name);
}

tycho_status op_check_integers(const View *view, const char *name) {
  tycho_dtype dtype = view->layout.dtype;
  if (dtype_is_integer(dtype)) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s must have an integer dtype, got %s", name, tycho_dtype_name(dtype));
}

tycho_status op_check_same_dtype(tycho_dtype first, tycho_dtype other) {
  if (first == other) return TYCHO_OK;
  return FAIL(ARGUMENT, "the arrays must have one dtype, got %s and %s; convert one with `cast`",
              tycho_dtype_name(first), tycho_dtype_name(other));
}

tycho_status op_output(Op *op, View *out, const tycho_array *given, const View *like,
                       const tycho_shape *shape, tycho_dtype dtype) {
  tycho_array **created = &op->created[op->output_count++];
  *created = NULL;
  if (!given) {
    bool raw = like->raw && dtype == TYCHO_UINT8;
    tycho_array_options options = {.device = like->device, .space = like->space, .raw = raw};
    TRY(array_create(op->stream, created, shape, dtype, &options, true));
    *out = (*created)->view;
    return TYCHO_OK;
  }
  *out = given->view;
  if (out->layout.dtype != dtype || !shape_equal(&out->layout.shape, shape)) {
    return FAIL(ARGUMENT, "out must be %s %s, got %s %s", tycho_dtype_name(dtype), shape_text(shape).text,
                tycho_dtype_name(out->layout.dtype), shape_text(&out->layout.shape).text);
  }
  TRY(op_check_writable(out, "out"));
  return op_check_input(op, out, "out");
}

tycho_status op_scratch(Op *op, View *scratch, const tycho_shape *shape, tycho_dtype dtype) {
  if (op->scratch_count == OP_MAX_SCRATCH)
    return FAIL(UNSUPPORTED, "the operation needs too many temporaries");
  View view = {.layout.dtype = dtype, .device = op->stream->device};
  TRY(view_allocate(op->stream, &view, shape, true));
  op->scratch[op->scratch_count++] = view.storage;
  *scratch = view;
  return TYCHO_OK;
}

static bool is_pooled(const View *view) {
  return view->storage && view->storage->pool;
}

// Lent memory goes by address alone, since two views of it can have different storage.
bool views_overlap(const View *a, const View *b) {
  if (a->storage != b->storage && is_pooled(a) && is_pooled(b)) return false;
  return extents_overlap(layout_extent(&a->layout), layout_extent(&b->layout));
}
