// The operands of a transformer's operations.
#include "ops/operands.h"

tycho_status check_floats(const Op *op, const View *view, const char *name, int rank, const char *axes) {
  const Layout *layout = &view->layout;
  TRY(op_check_input(op, view, name));
  if (!is_wide_float(layout->dtype) || layout->dtype == TYCHO_FLOAT64) {
    return FAIL(ARGUMENT, "%s must be float32, float16 or bfloat16, got %s; convert it with `cast`", name,
                tycho_dtype_name(layout->dtype));
  }
  if (layout->shape.rank >= rank) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s must have the shape {..., %s}, got %s", name, axes,
              shape_text(&layout->shape).text);
}

View view_or_nothing(const tycho_array *array) {
  return array ? array->view : (View){.layout = {.dtype = TYCHO_INT64, .shape = shape_flat(0)}};
}

tycho_status read_integers(const Op *op, View *view, const tycho_array *array, const char *name,
                           const tycho_shape *shape) {
  *view = view_or_nothing(array);
  if (!array) return TYCHO_OK;
  Layout *layout = &view->layout;
  TRY(op_check_input(op, view, name));
  TRY(op_check_integers(view, name));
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

// False if that takes a copy.
static bool fit(Layout *layout, const tycho_shape *shape) {
  int last = shape->rank - 1;
  Layout fitted = *layout;
  if (!layout_reshape(&fitted, shape) || (shape->dims[last] > 1 && fitted.strides[last] != 1)) return false;
  *layout = fitted;
  return true;
}

tycho_status fit_input(Op *op, View *view, const tycho_shape *shape) {
  if (fit(&view->layout, shape)) return TYCHO_OK;
  TRY(pack(op, view, view->layout.dtype));
  layout_set_shape(&view->layout, shape);
  return TYCHO_OK;
}

tycho_status run_kernel(Op *op, const KernelCall *kernel, const View *out, const tycho_shape *shape) {
  enum { MOST_INPUTS = sizeof kernel->inputs / sizeof(void *) };
  Access accesses[MOST_INPUTS + 1];
  View target = *out;
  bool direct = fit(&target.layout, shape);
  size_t count = 0;
  for (; count < MOST_INPUTS && kernel->inputs[count]; count++) {
    const View *input = kernel->inputs[count];
    bool in_place = kernel->in_place && count == 0 && layout_equal(&input->layout, &target.layout);
    direct = direct && (in_place || !views_overlap(input, out));
    accesses[count] = access_to(input, false);
  }
  if (!direct) TRY(op_scratch(op, &target, shape, out->layout.dtype));
  accesses[count++] = access_to(&target, true);
  *kernel->out = target.layout;
  TRY(submit(op->stream, &(Work){
                             .accesses = accesses,
                             .access_count = count,
                             .workspace = kernel->workspace,
                             .launch = kernel->launch,
                             .task = kernel->task,
                             .kind = kernel->kind,
                             .may_fault = kernel->may_fault,
                             .name = kernel->name,
                         }));
  if (direct) return TYCHO_OK;
  layout_set_shape(&target.layout, &out->layout.shape);
  return copy_elements(op, out, &target);
}
