// Scalars must fit, and arrays must be what a plain pointer can describe.
#include "extend/arguments.h"

#include "base/element.h"
#include "base/status.h"
#include "extend/state.h"
#include "extend/token.h"
#include "ops/op.h"

__attribute__((cold, noinline)) static tycho_status refuse(const Parameter *parameter, const char *expected,
                                                           const tycho_value *value) {
  static const char *const NAMES[] = {"nil",      "a number", "a boolean",     "an array", "a ForeignState",
                                      "a Stream", "a string", "a bare pointer"};
  const char *actual = value->kind <= TYCHO_VALUE_BUFFER ? NAMES[value->kind] : "no kind of value";
  return FAIL(ARGUMENT, "%s takes %s, got %s", parameter->label, expected, actual);
}

__attribute__((noinline)) static tycho_status convert_any_scalar(Word *word, const Parameter *parameter,
                                                                 tycho_scalar scalar) {
  tycho_status status = tycho_scalar_store(word, parameter->dtype, scalar);
  if (status) set_error_message("%s: %s", parameter->label, tycho_error_message());
  return status;
}

static tycho_status convert_scalar(Word *word, const Parameter *parameter, const tycho_value *value) {
  tycho_dtype dtype = parameter->dtype;
  if (dtype == TYCHO_BOOL) {
    if (value->kind != TYCHO_VALUE_BOOL) return refuse(parameter, "true or false", value);
    word->bits = value->as.flag;
    return TYCHO_OK;
  }
  if (value->kind != TYCHO_VALUE_SCALAR) return refuse(parameter, "a number", value);
  // The usual sizes and factors are spared the general conversion, which is long and so seldom in the cache.
  tycho_scalar scalar = value->as.scalar;
  bool is_count = scalar.kind == TYCHO_SCALAR_FLOAT && scalar.as.f >= 0 && scalar.as.f <= INT32_MAX &&
                  scalar.as.f == (int32_t)scalar.as.f;
  if (dtype == TYCHO_FLOAT32) {
    element_store(word, TYCHO_FLOAT32, scalar);
  } else if (is_count && (dtype == TYCHO_INT32 || dtype == TYCHO_INT64)) {
    word->bits = (uint64_t)scalar.as.f;
  } else {
    return convert_any_scalar(word, parameter, scalar);
  }
  return TYCHO_OK;
}

static tycho_status convert_buffer(Word *word, const Parameter *parameter, tycho_buffer buffer) {
  if (parameter->dtype && buffer.dtype && buffer.dtype != parameter->dtype) {
    TRY(dtype_check(buffer.dtype));
    return FAIL(ARGUMENT, "%s takes %s elements, got %s", parameter->label,
                tycho_dtype_name(parameter->dtype), tycho_dtype_name(buffer.dtype));
  }
  if (buffer.read_only && !parameter->is_const)
    return FAIL(ARGUMENT, "%s is not const, but its argument is read-only", parameter->label);
  if ((uintptr_t)buffer.data & (parameter->alignment - 1)) {
    return FAIL(ARGUMENT, "%s needs an address that is a multiple of %u, got %p", parameter->label,
                parameter->alignment, buffer.data);
  }
  word->pointer = buffer.data;
  return TYCHO_OK;
}

static void add_operand(Arguments *arguments, Operand operand) {
  bool writes = !operand.parameter->is_const;
  arguments->accesses[arguments->operand_count] =
      operand.is_state ? token_access(operand.array, writes) : access_to(&operand.array->view, writes);
  arguments->accesses[arguments->operand_count].updates = writes;
  arguments->operands[arguments->operand_count++] = operand;
}

static tycho_status convert_array(Arguments *arguments, Word *word, const Parameter *parameter, Callee callee,
                                  const tycho_array *array) {
  REQUIRE(array);
  const View *view = &array->view;
  if (callee == CALLEE_QUEUED_FUNCTION && view->space != TYCHO_SPACE_HOST)
    return FAIL(ARGUMENT, "%s takes a HostArray, since the function runs on the host", parameter->label);
  if (!layout_is_contiguous(&view->layout))
    return FAIL(ARGUMENT, "%s takes a row-major array without gaps; use `contiguous`", parameter->label);
  tycho_dtype dtype = view->raw ? TYCHO_DTYPE_NONE : view->layout.dtype;
  TRY(convert_buffer(word, parameter, (tycho_buffer){view->layout.data, dtype, !view->writable}));
  add_operand(arguments, (Operand){array, parameter, false});
  return TYCHO_OK;
}

static tycho_status convert_pointer(Arguments *arguments, Word *word, const Parameter *parameter,
                                    Callee callee, const tycho_value *value) {
  tycho_value_kind kind = value->kind;
  if (kind == TYCHO_VALUE_ARRAY) return convert_array(arguments, word, parameter, callee, value->as.array);
  word->pointer = NULL;
  if (kind == TYCHO_VALUE_BOOL && !value->as.flag) return TYCHO_OK;

  bool takes_state = callee != CALLEE_KERNEL && !parameter->dtype;
  if (kind == TYCHO_VALUE_STATE && takes_state) {
    REQUIRE(value->as.state);
    word->pointer = tycho_foreign_state_pointer(value->as.state);
    add_operand(arguments, (Operand){state_token(value->as.state), parameter, true});
    return TYCHO_OK;
  }
  if (kind == TYCHO_VALUE_BUFFER && callee == CALLEE_FUNCTION) {
    arguments->has_buffer = true;
    return convert_buffer(word, parameter, value->as.buffer);
  }
  bool is_bytes = !parameter->dtype || parameter->dtype == TYCHO_INT8 || parameter->dtype == TYCHO_UINT8;
  if (kind == TYCHO_VALUE_STRING && callee == CALLEE_FUNCTION && is_bytes)
    return convert_buffer(word, parameter, (tycho_buffer){(void *)value->as.string, TYCHO_DTYPE_NONE, true});
  return refuse(parameter, takes_state ? "an array, a ForeignState or false" : "an array or false", value);
}

static tycho_status convert_stream(Arguments *arguments, const Parameter *parameter,
                                   const tycho_value *value) {
  if (value->kind == TYCHO_VALUE_NONE) return TYCHO_OK;
  if (value->kind != TYCHO_VALUE_STREAM) return refuse(parameter, "a Stream, or can be left out", value);
  arguments->stream = value->as.stream;
  return TYCHO_OK;
}

tycho_status arguments_convert(Arguments *arguments, const Signature *signature, Callee callee,
                               const tycho_value *values, size_t count) {
  if (count) REQUIRE(values);
  while (count > signature->count && values[count - 1].kind == TYCHO_VALUE_NONE) count--;
  size_t least = signature->count - signature->has_stream;
  if (count != least && count != signature->count) {
    return FAIL(ARGUMENT, "the signature takes %zu argument%s%s, got %zu", least, least == 1 ? "" : "s",
                signature->has_stream ? " besides the stream" : "", count);
  }
  arguments->has_buffer = false;
  arguments->operand_count = 0;
  arguments->stream_word = NULL;
  arguments->stream = NULL;
  for (size_t i = 0; i < signature->count; i++) {
    const Parameter *parameter = &signature->parameters[i];
    Word *word = arguments->addresses[i] = &arguments->words[i];
    if (parameter->passing == PASS_POINTER) {
      TRY(convert_pointer(arguments, word, parameter, callee, values++));
    } else if (parameter->passing == PASS_SCALAR) {
      TRY(convert_scalar(word, parameter, values++));
    } else {
      arguments->stream_word = word;
      if (count > least) TRY(convert_stream(arguments, parameter, values++));
    }
  }
  return TYCHO_OK;
}

tycho_status arguments_check_device(const Arguments *arguments, const tycho_device *device) {
  for (size_t i = 0; i < arguments->operand_count; i++) {
    const Operand *operand = &arguments->operands[i];
    if (!operand->is_state) TRY(op_check_reachable(device, &operand->array->view, operand->parameter->label));
  }
  return TYCHO_OK;
}
