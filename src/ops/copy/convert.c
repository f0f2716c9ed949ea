// cast, clone and contiguous.
#include "ops/frame.h"
#include "tycho/ops.h"

tycho_status run_cast(Op *op, const cast_arguments *arguments) {
  const View *x = &arguments->x->view;
  View out;
  TRY(dtype_check(arguments->dtype));
  TRY(op_result_as(op, &out, &x->layout.shape, arguments->dtype));
  return copy_elements(op, &out, x);
}

tycho_status run_clone(Op *op, const clone_arguments *arguments) {
  return run_cast(op, &(cast_arguments){arguments->x, arguments->x->view.layout.dtype});
}

tycho_status run_contiguous(Op *op, const contiguous_arguments *arguments) {
  View x = arguments->x->view;
  if (op_result_is_given(op) || !layout_is_contiguous(&x.layout))
    return run_clone(op, &(clone_arguments){arguments->x});
  layout_set_shape(&x.layout, &arguments->x->view.layout.shape);
  return op_result_view(op, &x);
}

tycho_status tycho_array_cast(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                              tycho_dtype dtype) {
  return call_cast(stream, &out, &(cast_arguments){x, dtype});
}

tycho_status tycho_array_contiguous(tycho_stream *stream, tycho_array **out, const tycho_array *x) {
  return call_contiguous(stream, &out, &(contiguous_arguments){x});
}
