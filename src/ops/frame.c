// The checks and outputs that follow from an operation's row in the table.
#include "ops/frame.h"

#include <stdio.h>
#include <string.h>

static tycho_status check_present(const Parameter *operand, const void *arguments) {
  ArrayList arrays = parameter_arrays(operand, arguments);
  bool is_array = operand->type == PARAMETER_ARRAY || operand->type == PARAMETER_TARGET;
  if (operand->type == PARAMETER_ARRAYS && !arrays.count)
    return FAIL(ARGUMENT, "expected at least one array, got none");
  bool missing = arrays.count ? !arrays.items : is_array && !operand->optional;
  for (size_t i = 0; !missing && i < arrays.count; i++) missing = !arrays.items[i];
  return missing ? FAIL(ARGUMENT, "%s must not be NULL", operand->name) : TYCHO_OK;
}

static const View *first_view(const Frame *frame) {
  return &parameter_arrays(frame->operation->parameters, frame->arguments).items[0]->view;
}

static tycho_status check_dtype(const Frame *frame, const View *view, DtypeSet set, const char *label) {
  tycho_dtype dtype = view->layout.dtype;
  switch (set) {
    case ANY_DTYPE: return TYCHO_OK;
    case INTEGERS: return op_check_integers(view, label);
    case LIKE_FIRST: return op_check_same_dtype(first_view(frame)->layout.dtype, dtype);
    case WIDE_FLOATS:
    case SINGLE_OR_HALF: break;
  }
  if (is_wide_float(dtype) && (set == WIDE_FLOATS || dtype != TYCHO_FLOAT64)) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s must be %sfloat32, float16 or bfloat16, got %s; convert it with `cast`", label,
              set == WIDE_FLOATS ? "float64, " : "", tycho_dtype_name(dtype));
}

static tycho_status check_rank(const Parameter *parameter, const tycho_shape *shape) {
  enum { MOST = sizeof parameter->axes / sizeof(void *) };
  if (shape->rank >= MOST || !parameter->axes[shape->rank]) return TYCHO_OK;
  char axes[80] = "...";
  for (int i = 0; i < MOST && parameter->axes[i]; i++)
    (void)snprintf(axes + strlen(axes), sizeof axes - strlen(axes), ", %s", parameter->axes[i]);
  return FAIL(ARGUMENT, "%s must have the shape {%s}, got %s", parameter_label(parameter), axes,
              shape_text(shape).text);
}

static tycho_status check_arrays(const Frame *frame, const Parameter *parameter) {
  ArrayList arrays = parameter_arrays(parameter, frame->arguments);
  const char *label = parameter->type == PARAMETER_ARRAYS ? "an array" : parameter_label(parameter);
  for (size_t i = 0; i < arrays.count; i++) {
    const View *view = &arrays.items[i]->view;
    TRY(op_check_input(&frame->op, view, label));
    if (parameter->type == PARAMETER_TARGET) TRY(op_check_writable(view, label));
    TRY(check_dtype(frame, view, parameter->dtypes, label));
    TRY(check_rank(parameter, &view->layout.shape));
  }
  return TYCHO_OK;
}

static tycho_status check_places(const Output *declared, tycho_array **const *outputs) {
  for (int i = 0; declared[i].name; i++) {
    if (!outputs[i]) return FAIL(ARGUMENT, "%s must not be NULL", declared[i].name);
    for (int j = 0; j < i; j++) {
      const char *first = declared[j].name, *second = declared[i].name;
      if (outputs[i] == outputs[j])
        return FAIL(ARGUMENT, "the %s and the %s must be two arrays, got one twice", first, second);
      if (*outputs[i] && *outputs[j] && views_overlap(&(*outputs[i])->view, &(*outputs[j])->view)) {
        return FAIL(ARGUMENT, "the %s and the %s must lie in separate ranges of memory, but they overlap",
                    first, second);
      }
    }
  }
  return TYCHO_OK;
}

tycho_status frame_open(Frame *frame, OperationId id, tycho_stream *stream, tycho_array **const *outputs,
                        const void *arguments) {
  const Operation *operation = operation_at(id);
  frame->operation = operation;
  frame->arguments = arguments;
  frame->outputs = outputs;
  TRY(check_places(operation->outputs, outputs));
  for (const Parameter *operand = operation->parameters; operand->name && !operand->is_option; operand++)
    TRY(check_present(operand, arguments));
  TRY(op_open(&frame->op, stream, operation_lead(operation, arguments)->view.device));
  frame->op.name = operation->name;
  frame->op.frame = frame;
  for (const Parameter *parameter = operation->parameters; parameter->name; parameter++)
    TRY(check_arrays(frame, parameter));
  return TYCHO_OK;
}

tycho_status frame_close(Frame *frame, tycho_status status) {
  Op *op = &frame->op;
  for (int i = 0; !status && i < op->output_count; i++) {
    if (frame->staged[i].storage) status = copy_elements(op, &(*frame->outputs[i])->view, &frame->staged[i]);
  }
  return op_close_all(op, frame->outputs, status);
}

static tycho_dtype result_dtype(DtypeRule rule, tycho_dtype dtype) {
  if (rule == INT64_DTYPE) return TYCHO_INT64;
  if (rule == BOOL_DTYPE) return TYCHO_BOOL;
  if (rule != SUM_DTYPE && rule != MEAN_DTYPE) return dtype;
  if (tycho_dtype_is_float(dtype)) return is_float8(dtype) ? TYCHO_FLOAT32 : dtype;
  if (rule == MEAN_DTYPE) return TYCHO_FLOAT64;
  return is_signed_integer(dtype) || dtype == TYCHO_BOOL ? TYCHO_INT64 : TYCHO_UINT64;
}

static bool overlaps_too_much(const Frame *frame, const View *out, Overlap allowed) {
  if (allowed == ANY_OVERLAP) return false;
  for (const Parameter *parameter = frame->operation->parameters; parameter->name; parameter++) {
    ArrayList arrays = parameter_arrays(parameter, frame->arguments);
    bool may_be_out = allowed == IN_PLACE && parameter == frame->operation->parameters;
    for (size_t i = 0; i < arrays.count; i++) {
      const View *input = &arrays.items[i]->view;
      if (views_overlap(input, out) && !(may_be_out && layout_equal(&input->layout, &out->layout)))
        return true;
    }
  }
  return false;
}

// Replaces the latest output by row-major scratch memory. A new output is row-major, and so never gets here.
static tycho_status stage_result(Op *op, View *out) {
  View *staged = &op->frame->staged[op->output_count - 1];
  TRY(op_scratch(op, staged, &out->layout.shape, out->layout.dtype));
  *out = *staged;
  return TYCHO_OK;
}

tycho_status op_result_as(Op *op, View *out, const tycho_shape *shape, tycho_dtype dtype) {
  Frame *frame = op->frame;
  int index = op->output_count;
  const tycho_array *given = *frame->outputs[index];
  frame->staged[index].storage = NULL;
  TRY(op_output(op, out, given, first_view(frame), shape, dtype));
  bool stages = given && overlaps_too_much(frame, out, frame->operation->outputs[index].overlap);
  return stages ? stage_result(op, out) : TYCHO_OK;
}

tycho_status op_result(Op *op, View *out, const tycho_shape *shape) {
  DtypeRule rule = op->frame->operation->outputs[op->output_count].dtype;
  return op_result_as(op, out, shape, result_dtype(rule, first_view(op->frame)->layout.dtype));
}

bool op_result_is_given(const Op *op) {
  return *op->frame->outputs[op->output_count] != NULL;
}

tycho_status op_result_view(Op *op, const View *view) {
  TRY(array_from_view(&op->created[op->output_count], view));
  op->frame->staged[op->output_count++].storage = NULL;
  return TYCHO_OK;
}

// False if that takes a copy.
static bool fit(Layout *layout, const tycho_shape *shape) {
  int last = shape->rank - 1;
  Layout fitted = *layout;
  if (!layout_reshape(&fitted, shape) || (shape->dims[last] > 1 && fitted.strides[last] != 1)) return false;
  *layout = fitted;
  return true;
}

tycho_status op_fit_result(Op *op, View *out, const tycho_shape *shape) {
  if (fit(&out->layout, shape)) return TYCHO_OK;
  TRY(stage_result(op, out));
  layout_set_shape(&out->layout, shape);
  return TYCHO_OK;
}

tycho_status op_fit_input(Op *op, View *view, const tycho_shape *shape) {
  if (fit(&view->layout, shape)) return TYCHO_OK;
  TRY(pack(op, view, view->layout.dtype));
  layout_set_shape(&view->layout, shape);
  return TYCHO_OK;
}

static bool has_regular_rows(const Layout *layout) {
  enum { VECTOR_BYTES = 16 };
  int last = layout->shape.rank - 1;
  if (last < 0) return true;
  int64_t size = dtype_size(layout->dtype), length = layout->shape.dims[last], bits = (intptr_t)layout->data;
  for (int axis = 0; axis < last; axis++) {
    if (layout->shape.dims[axis] == 1) continue;
    if (layout->strides[axis] <= 0) return false;
    bits |= layout->strides[axis] * size;
  }
  return (length == 1 || layout->strides[last] == 1) &&
         (length * size % VECTOR_BYTES || bits % VECTOR_BYTES == 0);
}

tycho_status op_regularize_input(Op *op, View *view) {
  if (!op->stream->batch_invariant || !layout_count(&view->layout) || has_regular_rows(&view->layout))
    return TYCHO_OK;
  return pack(op, view, view->layout.dtype);
}

tycho_status op_regularize_result(Op *op, View *out) {
  return !op->stream->batch_invariant || has_regular_rows(&out->layout) ? TYCHO_OK : stage_result(op, out);
}

View view_or_nothing(const tycho_array *array) {
  return array ? array->view : (View){.layout = {.dtype = TYCHO_INT64, .shape = shape_flat(0)}};
}
