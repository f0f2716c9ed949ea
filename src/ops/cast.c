// cast and contiguous.
#include "ops/cast.h"

#include "tycho/ops.h"

static tycho_status launch_copy(const Launch *launch, const void *task) {
  return launch->backend->copy(launch->queue, task);
}

static const char *name_copy(const View *dst, const View *src) {
  if (dst->layout.dtype != src->layout.dtype) return "cast";
  return dst->space == src->space ? "copy" : dst->space == TYCHO_SPACE_HOST ? "download" : "upload";
}

static tycho_status submit_copy(Op *op, const View *dst, const View *src) {
  Layout layouts[] = {dst->layout, src->layout};
  layouts_sort_axes(layouts, 2);
  layouts_coalesce(layouts, 2);
  CopyTask task = {layouts[0], layouts[1], dst->space == TYCHO_SPACE_HOST, src->space == TYCHO_SPACE_HOST};
  Access accesses[] = {access_to(src, false), access_to(dst, true)};
  return submit(op->stream, &(Work){.accesses = accesses,
                                    .access_count = 2,
                                    .launch = launch_copy,
                                    .task = &task,
                                    .name = name_copy(dst, src)});
}

tycho_status pack(Op *op, View *view, tycho_dtype dtype) {
  View packed;
  TRY(op_scratch(op, &packed, &view->layout.shape, dtype));
  if (packed.storage) TRY(submit_copy(op, &packed, view));
  *view = packed;
  return TYCHO_OK;
}

tycho_status reshape_or_pack(Op *op, View *view, const tycho_shape *shape) {
  if (layout_reshape(&view->layout, shape)) return TYCHO_OK;
  TRY(pack(op, view, view->layout.dtype));
  layout_set_shape(&view->layout, shape);
  return TYCHO_OK;
}

tycho_status copy_elements(Op *op, const View *dst, const View *src) {
  if (layout_count(&dst->layout) == 0 || layout_equal(&dst->layout, &src->layout)) return TYCHO_OK;
  View source = *src;
  if (views_overlap(dst, src)) TRY(pack(op, &source, src->layout.dtype));
  return submit_copy(op, dst, &source);
}

static tycho_status cast(Op *op, const tycho_array *given, const View *x, tycho_dtype dtype) {
  View out;
  TRY(dtype_check(dtype));
  TRY(op_check_input(op, x, "the array"));
  TRY(op_output(op, &out, given, x, &x->layout.shape, dtype));
  return copy_elements(op, &out, x);
}

tycho_status tycho_array_cast(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                              tycho_dtype dtype) {
  REQUIRE(out);
  REQUIRE(x);
  Op op;
  TRY(op_open(&op, stream, x->view.device));
  return op_close(&op, out, cast(&op, *out, &x->view, dtype));
}

tycho_status tycho_array_contiguous(tycho_stream *stream, tycho_array **out, const tycho_array *x) {
  REQUIRE(out);
  REQUIRE(x);
  if (*out || !layout_is_contiguous(&x->view.layout))
    return tycho_array_cast(stream, out, x, x->view.layout.dtype);
  View shared = x->view;
  layout_set_shape(&shared.layout, &x->view.layout.shape);
  return array_from_view(out, &shared);
}
