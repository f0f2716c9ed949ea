// Copies that convert, and scratch copies of operands.
#include "ops/cast.h"

#include "ops/launch.h"

static const char *name_copy(const View *dst, const View *src) {
  if (dst->layout.dtype != src->layout.dtype) return "cast";
  return dst->space == src->space ? "copy" : dst->space == TYCHO_SPACE_HOST ? "download" : "upload";
}

static tycho_status submit_copy(Op *op, const View *dst, const View *src) {
  Layout layouts[] = {dst->layout, src->layout};
  layouts_sort_axes(layouts, 2);
  layouts_coalesce(layouts, 2);
  CopyTask task = {layouts[0], layouts[1], dst->space == TYCHO_SPACE_HOST, src->space == TYCHO_SPACE_HOST};
  return op_launch(op, &(KernelCall){TASK_COPY, &task, {src}, {dst}, .name = name_copy(dst, src)});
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
