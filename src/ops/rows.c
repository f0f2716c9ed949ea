// From layouts to rows.
#include "ops/rows.h"

void rows_describe(Rows *const *rows, Layout *layouts, int count, int axis) {
  for (int i = 0; i < count; i++) {
    rows[i]->length = layouts[i].shape.dims[axis];
    rows[i]->stride = layouts[i].strides[axis];
    layout_remove_axis(&layouts[i], axis);
  }
  layouts_sort_axes(layouts, count);
  layouts_coalesce(layouts, count);
  for (int i = 0; i < count; i++) rows[i]->starts = layouts[i];
}
