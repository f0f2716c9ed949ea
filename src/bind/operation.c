// Converts a Lua call into an operation's struct of arguments, as its row in the table describes it.
//
// Arguments are read in two rounds, for the allocation rule of call.h: first whatever allocates, then the
// outputs' handles, and last the objects inside handles.
#include "bind/operation.h"

#include <stdio.h>
#include <string.h>

#include "base/element.h"
#include "bind/array.h"
#include "bind/cdata.h"
#include "bind/dispatch.h"
#include "bind/index.h"
#include "bind/messages.h"
#include "bind/nested.h"
#include "bind/quantized.h"
#include "ops/table/operation.h"

// Where an argument is on the stack (0 if it is absent), and the handle that holds its converted list.
typedef struct Source {
  int index;
  Handle *buffer;
} Source;

typedef struct Reading {
  Call *call;
  const Operation *operation;
  int output_count;
  Source sources[MAX_PARAMETERS];
  AnyArguments arguments;
} Reading;

static int count_operands(const Operation *operation, bool with_optional) {
  int count = 0;
  for (const Parameter *operand = operation->parameters; operand->name && !operand->is_option; operand++)
    count += with_optional || !operand->optional;
  return count;
}

// -1 if the operation has no such option.
static int find_option(const Operation *operation, const char *name) {
  for (int i = 0; operation->parameters[i].name; i++) {
    if (operation->parameters[i].is_option && strcmp(operation->parameters[i].name, name) == 0) return i;
  }
  return -1;
}

// The option that the value in place of the options stands for, or -1. That is a number, or a list of axes.
static int find_bare_option(const Operation *operation, lua_State *L, int index) {
  if (lua_istable(L, index) && lua_objlen(L, index)) {
    int axis = find_option(operation, "axis");
    return axis >= 0 && operation->parameters[axis].type == PARAMETER_AXES ? axis : -1;
  }
  if (lua_type(L, index) != LUA_TNUMBER) return -1;
  for (int i = 0; operation->parameters[i].name; i++) {
    if (operation->parameters[i].is_bare) return i;
  }
  return find_option(operation, "axis");
}

__attribute__((cold, noinline)) static _Noreturn void refuse_option(const Reading *reading, int key) {
  const Call *call = reading->call;
  if (lua_type(call->L, key) != LUA_TSTRING) call_expected(call, key, "the name of an option", "a string");
  char names[256];
  (void)snprintf(names, sizeof names, "%s", reading->output_count ? "out, " : "");
  for (const Parameter *option = reading->operation->parameters; option->name; option++) {
    size_t used = strlen(names);
    if (option->is_option) (void)snprintf(names + used, sizeof names - used, "%s, ", option->name);
  }
  call_raise(call, TYCHO_ERROR_ARGUMENT, UNKNOWN_OPTION "stream", lua_tostring(call->L, key), names);
}

// The option's value lies above its key.
static void note_option(Reading *reading, int key) {
  Call *call = reading->call;
  const void *address = lua_topointer(call->L, key);
  if (address == call->state->option_names[OPTION_stream]) {
    OPTION(call, stream) = (uint8_t)(key + 1);
  } else if (address == call->state->option_names[OPTION_out] && reading->output_count) {
    OPTION(call, out) = (uint8_t)(key + 1);
  } else {
    size_t length = 0;
    const char *name = lua_type(call->L, key) == LUA_TSTRING ? lua_tolstring(call->L, key, &length) : "";
    int found = strlen(name) == length ? find_option(reading->operation, name) : -1;
    if (found < 0) refuse_option(reading, key);
    reading->sources[found].index = key + 1;
  }
}

// The options follow the last operand that is given.
static void find_arguments(Reading *reading) {
  Call *call = reading->call;
  lua_State *L = call->L;
  const Operation *operation = reading->operation;
  int required = count_operands(operation, false), last = call->arity;
  for (int index = required + 1; index < last; index++) {
    if (lua_istable(L, index) && lua_objlen(L, index))
      call_expected(call, index, operation->parameters[index - 1].text, "an array");
  }
  if (required + 1 < last) move_trailing_options(call, required + 1, last);
  for (int index = 1; index < last; index++)
    reading->sources[index - 1].index = index <= required || !lua_isnil(L, index) ? index : 0;

  int axis = find_bare_option(operation, L, last);
  if (axis >= 0) {
    reading->sources[axis].index = last;
  } else if (has_options(call, last)) {
    int key = lua_gettop(L) + 1;
    for (lua_pushnil(L); lua_next(L, last); key += 2) {
      note_option(reading, key);
      lua_pushvalue(L, key);
    }
  }
}

static Axes read_axes(const Call *call, int index, const char *name) {
  tycho_shape list;
  if (!to_shape(call, index, name, &list)) call_expected(call, index, name, "an integer or a list of them");
  Axes axes = {.given = true, .count = list.rank};
  memcpy(axes.items, list.dims, (size_t)list.rank * sizeof *list.dims);
  return axes;
}

// One number, one pair, or a list of pairs. As in NumPy, a pair may be one number in braces. Allocates.
static Widths read_widths(const Call *call, int index, const char *name) {
  tycho_shape shape;
  if (!lua_istable(call->L, index)) read_integer(call, index, name);
  Handle *buffer = nested_read_positions(call, index, name, &shape);
  const int64_t *values = buffer->object.any;
  int64_t each = shape.rank ? shape.dims[shape.rank - 1] : 1, count = shape.rank == 2 ? shape.dims[0] : 1;
  if (shape.rank > 2 || each < 1 || each > 2 || count > TYCHO_MAX_RANK)
    call_expected(call, index, name,
                  "a number, a pair { before, after }, or a list with a pair for each axis");
  Widths widths = {.count = (int)count};
  for (int64_t i = 0; i < count; i++) {
    widths.before[i] = values[i * each];
    widths.after[i] = values[i * each + each - 1];
  }
  handle_close(buffer);
  return widths;
}

// Pushes an entry of a list of arrays, counted from 1, and returns its open handle.
static const Handle *push_entry(const Call *call, int list, const char *list_name, size_t entry) {
  lua_rawgeti(call->L, list, (int)entry);
  const Handle *handle = array_handle_at(call, -1);
  if (handle && handle->object.array) return handle;
  char name[48];
  (void)snprintf(name, sizeof name, "%s[%zu]", list_name, entry);
  handle = read_array_handle(call, -1, name);
  handle_check_open(call, handle, name);
  return handle;
}

static ArrayList begin_list(const Call *call, const Parameter *parameter, Source *source) {
  int64_t count = lua_istable(call->L, source->index) ? sequence_length(call->L, source->index) : -1;
  if (count < 0) call_expected(call, source->index, parameter->text, "a list without holes or named keys");
  if (count == 0) call_raise(call, TYCHO_ERROR_ARGUMENT, "expected at least one array, got none");
  source->buffer = handle_push_buffer(call);
  return (ArrayList){buffer_allocate(call, source->buffer, (size_t)count * sizeof(void *)), (size_t)count};
}

// The first round. Allocates.
static void read_value(const Call *call, const Parameter *parameter, Source *source, void *value) {
  enum { MOST_CHOICES = sizeof parameter->choices / sizeof(void *) };
  const char *name = parameter_label(parameter);
  int index = source->index;
  switch (parameter->type) {
    case PARAMETER_ARRAY:
    case PARAMETER_TARGET: break;
    case PARAMETER_ARRAYS: *(ArrayList *)value = begin_list(call, parameter, source); break;
    case PARAMETER_ARRAY_OR_SCALAR:
      if (index && !array_handle_at(call, index) &&
          !to_scalar(call, index, &((tycho_operand *)value)->scalar))
        call_expected(call, index, name, "an array or a number");
      break;
    case PARAMETER_INDICES: source->buffer = read_index_values(call, value, index, name); break;
    case PARAMETER_SCALAR:
      *(tycho_scalar *)value = scalar_float(parameter->fallback);
      if (index && !to_scalar(call, index, value)) call_expected(call, index, name, "a number");
      break;
    case PARAMETER_INTEGER:
      *(int64_t *)value = index ? read_integer(call, index, name) : (int64_t)parameter->fallback;
      break;
    case PARAMETER_INTEGER_LIST:
      if (index) *(tycho_shape *)value = read_shape(call, index, name);
      break;
    case PARAMETER_AXES:
      if (index) *(Axes *)value = read_axes(call, index, name);
      break;
    case PARAMETER_WIDTHS: *(Widths *)value = read_widths(call, index, name); break;
    case PARAMETER_NUMBER:
      *(double *)value = index ? read_number(call, index, name) : parameter->fallback;
      break;
    case PARAMETER_NUMBER_OR_ARRAY:
      ((NumberOrArray *)value)->number =
          index && !array_handle_at(call, index) ? read_number(call, index, name) : parameter->fallback;
      break;
    case PARAMETER_OPTIONAL_NUMBER:
      if (index) *(OptionalNumber *)value = (OptionalNumber){true, read_number(call, index, name)};
      break;
    case PARAMETER_FLAG:
      *(bool *)value = index ? read_flag(call, index, name) : parameter->fallback != 0;
      break;
    case PARAMETER_CHOICE:
      *(int *)value = read_choice(call, index, name, parameter->choices, MOST_CHOICES);
      break;
    case PARAMETER_DTYPE:
      if (index && lua_isnil(call->L, index)) call_expected(call, index, name, "a string");
      *(tycho_dtype *)value = read_dtype(call, index, name, TYCHO_DTYPE_NONE);
      break;
    case PARAMETER_SEED: *(uint64_t *)value = read_seed(call, index); break;
  }
}

// The second round.
static void open_handles(const Call *call, const Parameter *parameter, const Source *source, void *value) {
  const char *name = parameter_label(parameter);
  int index = source->index;
  if (parameter->type == PARAMETER_ARRAY || parameter->type == PARAMETER_TARGET) {
    *(tycho_array **)value = read_array(call, index, name);
  } else if (parameter->type == PARAMETER_ARRAY_OR_SCALAR && array_handle_at(call, index)) {
    ((tycho_operand *)value)->array = read_array(call, index, name);
  } else if (parameter->type == PARAMETER_NUMBER_OR_ARRAY && array_handle_at(call, index)) {
    ((NumberOrArray *)value)->array = read_array(call, index, name);
  } else if (parameter->type == PARAMETER_INDICES && !source->buffer) {
    read_index_handle(call, value, index, name);
  } else if (parameter->type == PARAMETER_ARRAYS && source->buffer) {
    const tycho_array **items = source->buffer->object.any;
    for (size_t i = 0; i < ((const ArrayList *)value)->count; i++) {
      items[i] = push_entry(call, index, parameter->name, i + 1)->object.array;
      lua_pop(call->L, 1);
    }
  }
}

static const Handle *first_array(const Call *call, const Parameter *first) {
  return first->type == PARAMETER_ARRAYS ? push_entry(call, 1, first->name, 1)
                                         : read_array_handle(call, 1, first->text);
}

// Pushes the results: new handles, the arrays of the `out` option, or else the target. Allocates.
static void push_results(const Reading *reading, tycho_array **outputs[MAX_OUTPUTS], Kind kind) {
  const Call *call = reading->call;
  const Output *declared = reading->operation->outputs;
  int count = reading->output_count, out = OPTION(call, out);
  if (count == 0) lua_pushvalue(call->L, 1);
  if (count > 1 && out && (!lua_istable(call->L, out) || sequence_length(call->L, out) != count)) {
    char expected[96];
    int used = snprintf(expected, sizeof expected, "a list of %d arrays, {", count);
    for (int i = 0; i < count; i++) {
      used += snprintf(expected + used, sizeof expected - (size_t)used, " %s%s", declared[i].name,
                       i + 1 < count ? "," : " }");
    }
    call_expected(call, out, "out", expected);
  }
  for (int i = 0; i < count; i++) {
    outputs[i] = count > 1 && out ? &((Handle *)push_entry(call, out, "out", (size_t)i + 1))->object.array
                                  : push_output(call, kind);
  }
}

static int run_operation(Call *call) {
  int (*with_quantized)(Call *) = quantized_form(call);
  if (with_quantized) return with_quantized(call);
  const Operation *operation = operation_at((OperationId)call->operation);
  const Parameter *parameters = operation->parameters;
  Reading reading = {.call = call, .operation = operation};
  char *arguments = memset(&reading.arguments, 0, sizeof reading.arguments);
  Source *sources = reading.sources;
  while (operation->outputs[reading.output_count].name) reading.output_count++;
  find_arguments(&reading);

  for (int i = 0; parameters[i].name; i++)
    read_value(call, &parameters[i], &sources[i], arguments + parameters[i].offset);
  Kind kind = (Kind)first_array(call, parameters)->kind;
  tycho_array **outputs[MAX_OUTPUTS];
  push_results(&reading, outputs, kind);
  for (int i = 0; parameters[i].name; i++) {
    if (sources[i].index) open_handles(call, &parameters[i], &sources[i], arguments + parameters[i].offset);
  }
  // A finalizer may have replaced the entries of a list meanwhile.
  if (parameters->type == PARAMETER_ARRAYS) {
    bool is_host = tycho_array_space(parameter_arrays(parameters, arguments).items[0]) == TYCHO_SPACE_HOST;
    if (is_host != (kind == KIND_HOST_ARRAY))
      call_raise(call, TYCHO_ERROR_ARGUMENT, "%s changed during the call", parameters->text);
  }

  tycho_stream *stream = stream_for(call, operation_lead(operation, arguments));
  tycho_status status = tycho_private_run((OperationId)call->operation, stream, outputs, &reading.arguments);
  for (int i = 0; parameters[i].name; i++) {
    if (sources[i].buffer) handle_close(sources[i].buffer);
  }
  if (!reading.output_count) return call_result(call, status, 1);
  return reading.output_count - 1 + array_result(call, status);
}

void set_operations(lua_State *L, State *state, bool as_methods) {
  for (int id = 0; id < OPERATION_COUNT; id++) {
    const Operation *operation = operation_at((OperationId)id);
    if (state->restricted && operation->callers != ANY_SCRIPT) continue;
    if (as_methods && operation->parameters->type == PARAMETER_ARRAYS) continue;
    Function function = {operation->name, run_operation, count_operands(operation, true) + 1};
    set_function(L, state, &function, as_methods, id);
  }
}
