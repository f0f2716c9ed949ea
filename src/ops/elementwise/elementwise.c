// Elementwise operations: a short way for flat arrays, and a general one.
#include "ops/cast.h"
#include "ops/elementwise/promotion.h"

#define NAME_ENTRY(constant, name, ...) [TYCHO_ELEMENTWISE_##constant] = #name,
static const char *const NAMES[] = {FOR_EACH_ELEMENTWISE(NAME_ENTRY)};

// A task in the making, with the array in each of its slots. NULL stands for a number, or a new output.
typedef struct Request {
  const View *views[ELEMENTWISE_SLOTS];
  const View *first;  // among the operands
  ElementwiseTask task;
} Request;

// Settles all but shapes and addresses.
static tycho_status begin_request(Request *request, const tycho_array *given, tycho_elementwise operation,
                                  const tycho_operand *operands, int count) {
  ElementwiseTraits traits = elementwise_traits(operation);
  int arity = traits.arity;
  if (!arity) return FAIL(ARGUMENT, "%d is no elementwise operation", (int)operation);
  if (count != arity) return FAIL(ARGUMENT, "the operation takes %d operands, got %d", arity, count);
  request->task.operation = operation;
  request->first = NULL;
#pragma GCC unroll ELEMENTWISE_SLOTS
  for (int slot = 0; slot < ELEMENTWISE_SLOTS; slot++) {
    const tycho_array *array = slot == 0 ? given : slot <= count ? operands[slot - 1].array : NULL;
    request->views[slot] = array ? &array->view : NULL;
    request->task.dtypes[slot] = array ? array->view.layout.dtype : TYCHO_DTYPE_NONE;
    if (slot && !request->first) request->first = request->views[slot];
  }
  if (!request->first) return FAIL(ARGUMENT, "one operand at least must be an array, got only numbers");
  return promote_operands(&request->task, operands, traits);
}

__attribute__((hot)) static tycho_status launch_elementwise(const Launch *launch, const void *task) {
  return launch->backend->elementwise(launch->queue, task, NULL, NULL);
}

static tycho_status submit_task(tycho_stream *stream, const ElementwiseTask *task, const Access *accesses,
                                size_t count) {
  return submit(stream, &(Work){.accesses = accesses,
                                .access_count = count,
                                .launch = launch_elementwise,
                                .task = task,
                                .kind = TASK_ELEMENTWISE,
                                .name = NAMES[task->operation]});
}

static tycho_status join_shapes(tycho_shape *shape, const tycho_shape *other) {
  if (shape_join(shape, other)) return TYCHO_OK;
  return FAIL(ARGUMENT, "the shapes %s and %s do not broadcast together", shape_text(shape).text,
              shape_text(other).text);
}

// Gives an operand the shape of `out`. It is copied first if it needs another dtype, or if writing `out`
// could change an element before it is read.
static tycho_status fit_operand(Op *op, View *fitted, const View *operand, const View *out,
                                tycho_dtype dtype) {
  *fitted = *operand;
  layout_broadcast(&fitted->layout, &out->layout.shape);
  bool is_safe = layout_equal(&fitted->layout, &out->layout) || !views_overlap(operand, out);
  if (is_safe && operand->layout.dtype == dtype) return TYCHO_OK;
  *fitted = *operand;
  TRY(pack(op, fitted, dtype));
  layout_broadcast(&fitted->layout, &out->layout.shape);
  return TYCHO_OK;
}

static tycho_status submit_strided(Op *op, Request *request, const View *out) {
  ElementwiseTask *task = &request->task;
  Access accesses[ELEMENTWISE_SLOTS];
  size_t count = 0;
  for (int slot = 1; slot < ELEMENTWISE_SLOTS; slot++) {
    if (promotion_rounds(task, slot)) task->dtypes[slot] = task->dtype;
    View view = {.layout = {.dtype = task->dtypes[slot], .shape = out->layout.shape}};
    if (request->views[slot]) {
      TRY(fit_operand(op, &view, request->views[slot], out, task->dtypes[slot]));
      accesses[count] = access_to(&view, false);
      accesses[count++].layout = &request->views[slot]->layout;
    }
    task->layouts[slot] = view.layout;
  }
  accesses[count++] = access_to(out, true);
  task->layouts[0] = out->layout;
  layouts_sort_axes(task->layouts, ELEMENTWISE_SLOTS);
  layouts_coalesce(task->layouts, ELEMENTWISE_SLOTS);

  task->count = layout_count(&out->layout);
  task->flat = true;
  for (int slot = 0; slot < ELEMENTWISE_SLOTS; slot++) {
    task->data[slot] = task->layouts[slot].data;
    if (task->data[slot] && !layout_is_contiguous(&task->layouts[slot])) task->flat = false;
  }
  return submit_task(op->stream, task, accesses, count);
}

static tycho_status apply(Op *op, const tycho_array *given, Request *request) {
  ElementwiseTask *task = &request->task;
  tycho_shape shape = {0};
  for (int slot = 1; slot < ELEMENTWISE_SLOTS; slot++) {
    if (!request->views[slot]) continue;
    TRY(op_check_input(op, request->views[slot], "an operand"));
    TRY(join_shapes(&shape, &request->views[slot]->layout.shape));
  }
  View out;
  TRY(op_output(op, &out, given, request->first, &shape, task->dtypes[0]));
  return shape_count(&shape) ? submit_strided(op, request, &out) : TYCHO_OK;
}

__attribute__((noinline)) static tycho_status apply_in_general(tycho_stream *stream, tycho_array **out,
                                                               Request *request) {
  Op op;
  TRY(op_open(&op, stream, request->first->device));
  return op_close(&op, out, apply(&op, *out, request));
}

// The number of elements of a row-major layout with that shape, or 0 for any other.
static int64_t count_row_major(const Layout *layout, const tycho_shape *shape) {
  if (layout->shape.rank != shape->rank) return 0;
  int64_t count = 1;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    if (layout->shape.dims[axis] != shape->dims[axis] || layout->strides[axis] != count) return 0;
    count *= shape->dims[axis];
  }
  return count;
}

// Completes a task whose arrays are row-major and of one shape, and lists its accesses. Returns 0 for any
// other. The general way would come to the same task, but through far more code.
static size_t list_flat(Access accesses[ELEMENTWISE_SLOTS], Request *request, const tycho_device *device) {
  ElementwiseTask *task = &request->task;
  const View *out = request->views[0];
  if (!out || !out->writable || out->layout.dtype != task->dtypes[0]) return 0;
  task->flat = true;
  size_t count = 0;
#pragma GCC unroll ELEMENTWISE_SLOTS
  for (int slot = 0; slot < ELEMENTWISE_SLOTS; slot++) {
    const View *view = request->views[slot];
    task->data[slot] = view ? view->layout.data : NULL;
    if (!view) continue;
    if (view->device != device || view->space != TYCHO_SPACE_DEVICE || (slot && promotion_rounds(task, slot)))
      return 0;
    task->count = count_row_major(&view->layout, &out->layout.shape);
    if (task->count == 0) return 0;
    uintptr_t begin = (uintptr_t)view->layout.data;
    Extent extent = {begin, begin + (uintptr_t)(task->count * dtype_size(view->layout.dtype))};
    accesses[count++] = (Access){view->storage, extent, .writes = slot == 0, .layout = &view->layout};
    Extent written = accesses[0].extent;
    if (extents_overlap(extent, written) && (begin != written.begin || extent.end != written.end)) return 0;
  }
  return count;
}

__attribute__((flatten, hot)) tycho_status tycho_array_elementwise(tycho_stream *stream, tycho_array **out,
                                                                   tycho_elementwise operation,
                                                                   const tycho_operand *operands, int count) {
  REQUIRE(out);
  REQUIRE(operands);
  Request request;
  TRY(begin_request(&request, *out, operation, operands, count));
  TRY(stream_or_default(&stream, request.first->device));
  Access accesses[ELEMENTWISE_SLOTS];
  size_t access_count = list_flat(accesses, &request, stream->device);
  if (!access_count) return apply_in_general(stream, out, &request);
  return submit_task(stream, &request.task, accesses, access_count);
}
