// Reductions over one axis or over all.
#include "tycho/reduce.h"
#include "ops/cast.h"

static tycho_status launch_argmax(const Launch *launch, const void *task) {
  return launch->backend->reduce(launch->queue, task, launch->workspace);
}

// An `axis` of -1 stands for all of them.
static tycho_shape reduced_shape(const tycho_shape *shape, int axis, bool keepdims) {
  tycho_shape result = {0};
  for (int i = 0; i < shape->rank; i++) {
    bool reduced = axis < 0 || i == axis;
    if (!reduced || keepdims) result.dims[result.rank++] = reduced ? 1 : shape->dims[i];
  }
  return result;
}

static tycho_status flatten(Op *op, View *x) {
  tycho_shape flat = shape_flat(layout_count(&x->layout));
  if (layout_reshape(&x->layout, &flat)) return TYCHO_OK;
  TRY(pack(op, x, x->layout.dtype));
  layout_set_shape(&x->layout, &flat);
  return TYCHO_OK;
}

static ReduceTask describe_rows(const Layout *out, const Layout *x, int axis) {
  Layout layouts[] = {*out, *x};
  layout_remove_axis(&layouts[1], axis);
  layout_reshape(&layouts[0], &layouts[1].shape);  // drops what keepdims kept, so it cannot fail
  layouts_coalesce(layouts, 2);
  return (ReduceTask){layouts[0], layouts[1], x->shape.dims[axis], x->strides[axis]};
}

static tycho_status argmax(Op *op, const tycho_array *given, View x, const tycho_reduce_options *options) {
  const tycho_shape *shape = &x.layout.shape;
  int axis = -1;
  TRY(op_check_input(op, &x, "the array"));
  if (options->has_axis) TRY(shape_axis(&axis, shape, options->axis));
  if ((axis < 0 ? shape_count(shape) : shape->dims[axis]) == 0) {
    return FAIL(ARGUMENT, "argmax needs at least one element to choose from, got the shape %s",
                shape_text(shape).text);
  }
  View out;
  tycho_shape out_shape = reduced_shape(shape, axis, options->keepdims);
  TRY(op_output(op, &out, given, &x, &out_shape, TYCHO_INT64));
  if (shape_count(&out_shape) == 0) return TYCHO_OK;
  if (views_overlap(&out, &x)) TRY(pack(op, &x, x.layout.dtype));
  if (axis < 0) TRY(flatten(op, &x));

  ReduceTask task = describe_rows(&out.layout, &x.layout, axis < 0 ? 0 : axis);
  const Backend *backend = op->stream->device->backend;
  Access accesses[] = {access_to(&x, false), access_to(&out, true)};
  return submit(op->stream, &(Work){
                                .accesses = accesses,
                                .access_count = 2,
                                .workspace = backend->reduce_workspace ? backend->reduce_workspace(&task) : 0,
                                .launch = launch_argmax,
                                .task = &task,
                            });
}

tycho_status tycho_array_argmax(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                const tycho_reduce_options *options) {
  static const tycho_reduce_options DEFAULTS = {0};
  REQUIRE(out);
  REQUIRE(x);
  Op op;
  TRY(op_open(&op, stream, x->view.device));
  return op_close(&op, out, argmax(&op, *out, x->view, options ? options : &DEFAULTS));
}
