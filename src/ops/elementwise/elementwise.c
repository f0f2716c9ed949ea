// Elementwise operations: their dtypes and numbers, then a short way for flat arrays and a general one.
#include <inttypes.h>
#include <math.h>

#include "base/element.h"
#include "ops/cast.h"

// Half a step above 448, the largest float8_e4m3. That dtype has no infinity for what lies beyond.
enum { E4M3_LAST_TO_ROUND = 464 };

// In the order of tycho_elementwise.
static const char *const NAMES[] = {NULL,   "add",       "sub",  "mul",     "div",     "pow",   "neg",
                                    "abs",  "relu",      "exp",  "log",     "sqrt",    "tanh",  "sigmoid",
                                    "gelu", "gelu_tanh", "silu", "minimum", "maximum", "clamp", "where",
                                    "eq",   "ne",        "lt",   "le",      "gt",      "ge"};

// A task in the making, with the array in each of its slots. NULL stands for a number, or a new output.
typedef struct Request {
  const View *views[ELEMENTWISE_SLOTS];
  const View *first;  // among the operands
  ElementwiseTask task;
} Request;

static bool is_integer(tycho_dtype dtype) {
  return dtype == TYCHO_INT32 || dtype == TYCHO_INT64;
}

static tycho_dtype dtype_of(const ElementwiseTask *task, int slot) {
  return elementwise_dtype(task->operation, task->dtype, slot);
}

static bool divides_integers(const ElementwiseTask *task) {
  return task->operation == TYCHO_ELEMENTWISE_DIV && is_integer(task->dtype);
}

static tycho_status check_arithmetic(const ElementwiseTask *task) {
  tycho_dtype dtype = task->dtype;
  if (is_wide_float(dtype)) return TYCHO_OK;
  bool takes_integers =
      IS_LISTED(task->operation, FOR_EACH_INTEGER_FORMULA) || task->operation == TYCHO_ELEMENTWISE_DIV;
  if (takes_integers && is_integer(dtype)) return TYCHO_OK;
  return FAIL(ARGUMENT, "the dtype must be float64, float32, float16%s, got %s; convert it with `cast`",
              takes_integers ? ", bfloat16, int32 or int64" : " or bfloat16", tycho_dtype_name(dtype));
}

static tycho_status choose_dtype(Request *request) {
  ElementwiseTask *task = &request->task;
  task->dtype = TYCHO_DTYPE_NONE;
  for (int slot = 1; slot < ELEMENTWISE_SLOTS; slot++) {
    if (!request->views[slot]) continue;
    tycho_dtype dtype = request->views[slot]->layout.dtype;
    if (slot == 1 && task->operation == TYCHO_ELEMENTWISE_WHERE) {
      if (dtype == TYCHO_BOOL) continue;
      return FAIL(ARGUMENT, "the condition must be bool, got %s; compare it, or convert it with `cast`",
                  tycho_dtype_name(dtype));
    }
    if (task->dtype) TRY(op_check_same_dtype(task->dtype, dtype));
    task->dtype = dtype;
  }
  if (!task->dtype) task->dtype = request->views[0] ? request->views[0]->layout.dtype : TYCHO_FLOAT32;
  return IS_LISTED(task->operation, FOR_EACH_FLOAT_FORMULA) ? check_arithmetic(task) : TYCHO_OK;
}

__attribute__((noinline)) static tycho_status take_number(ElementwiseTask *task, int slot,
                                                          tycho_scalar number) {
  tycho_dtype dtype = dtype_of(task, slot);
  if (is_half(dtype) && IS_LISTED(task->operation, FOR_EACH_FLOAT_FORMULA)) dtype = TYCHO_FLOAT32;
  if (divides_integers(task)) dtype = TYCHO_FLOAT64;
  // Were it taken as true, `mask > 0.5` would be false everywhere.
  double value = scalar_to_double(number);
  if (dtype == TYCHO_BOOL && value != 0 && value != 1) return FAIL(ARGUMENT, "bool cannot hold %.16g", value);
  // Were it to saturate, the largest element would equal it.
  if (dtype == TYCHO_FLOAT8_E4M3 && fabs(value) > E4M3_LAST_TO_ROUND) dtype = TYCHO_FLOAT32;
  _Alignas(uint64_t) char element[sizeof(uint64_t)];
  TRY(tycho_scalar_store(element, dtype, number));
  task->numbers[slot] = number = element_load(element, dtype);
  if (task->operation == TYCHO_ELEMENTWISE_POW && slot == 2 && is_integer(dtype) && number.as.i < 0) {
    return FAIL(ARGUMENT, "the exponent of an integer must be 0 or more, got %" PRId64 "; `cast` to a float",
                number.as.i);
  }
  return TYCHO_OK;
}

// Settles all but shapes and addresses.
static tycho_status begin_request(Request *request, const tycho_array *given, tycho_elementwise operation,
                                  const tycho_operand *operands, int count) {
  int arity = formula_arity(operation);
  if (!arity) return FAIL(ARGUMENT, "%d is no elementwise operation", (int)operation);
  if (count != arity) return FAIL(ARGUMENT, "the operation takes %d operands, got %d", arity, count);
  request->task.operation = operation;
  request->first = NULL;
#pragma GCC unroll ELEMENTWISE_SLOTS
  for (int slot = 0; slot < ELEMENTWISE_SLOTS; slot++) {
    const tycho_array *array = slot == 0 ? given : slot <= count ? operands[slot - 1].array : NULL;
    request->views[slot] = array ? &array->view : NULL;
    request->task.numbers[slot] = scalar_float(0);
    if (slot && !request->first) request->first = request->views[slot];
  }
  if (!request->first) return FAIL(ARGUMENT, "one operand at least must be an array, got only numbers");
  TRY(choose_dtype(request));
  for (int i = 0; i < count; i++) {
    if (!operands[i].array) TRY(take_number(&request->task, 1 + i, operands[i].scalar));
  }
  return TYCHO_OK;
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
    View view = {.layout.shape = out->layout.shape};
    if (request->views[slot]) {
      TRY(fit_operand(op, &view, request->views[slot], out, dtype_of(task, slot)));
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
  if (divides_integers(task)) task->dtype = TYCHO_FLOAT64;
  View out;
  TRY(op_output(op, &out, given, request->first, &shape, dtype_of(task, 0)));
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
  if (!out || !out->writable || out->layout.dtype != dtype_of(task, 0) || divides_integers(task)) return 0;
  task->flat = true;
  size_t count = 0;
#pragma GCC unroll ELEMENTWISE_SLOTS
  for (int slot = 0; slot < ELEMENTWISE_SLOTS; slot++) {
    const View *view = request->views[slot];
    task->data[slot] = view ? view->layout.data : NULL;
    if (!view) continue;
    if (view->device != device || view->space != TYCHO_SPACE_DEVICE) return 0;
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
