// The operands of a transformer's operations.
#include "ops/transformer/operands.h"

tycho_status broadcast_optional(View *view, const tycho_array *array, const char *name,
                                const tycho_shape *shape) {
  *view = view_or_nothing(array);
  if (!array) return TYCHO_OK;
  Layout *layout = &view->layout;
  if (!layout_broadcast(layout, shape)) {
    return FAIL(ARGUMENT, "%s must broadcast to %s, got %s", name, shape_text(shape).text,
                shape_text(&layout->shape).text);
  }
  if (layout_count(layout)) layouts_coalesce(layout, 1);
  return TYCHO_OK;
}

tycho_shape leading_shape(const tycho_shape *shape, int dropped) {
  tycho_shape leading = *shape;
  leading.rank -= dropped;
  return leading;
}

tycho_shape folded_shape(const tycho_shape *shape, int kept) {
  tycho_shape leading = leading_shape(shape, kept), folded = shape_flat(shape_count(&leading));
  for (int axis = leading.rank; axis < shape->rank; axis++) folded.dims[folded.rank++] = shape->dims[axis];
  return folded;
}
