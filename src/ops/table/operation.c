// The descriptions of the operations. The library and the binding each link a copy.
#include "ops/table/operation.h"

#include <stddef.h>

// The first pass makes a list of each operation's outputs, and the second takes it into the description.
#define OUTPUT(name, ...) {#name, .dtype = __VA_ARGS__},
#define OPERATION(name, callers, summary, ...) static const Output name##_outputs[] = {__VA_ARGS__{0}};
#include "ops/table/expand.h"

#define OPERAND(type, name, ...) \
  {#name, PARAMETER_##type, false, offsetof(Arguments, name), .text = __VA_ARGS__},
#define NAMED(type, name, ...) \
  {#name, PARAMETER_##type, true, offsetof(Arguments, name), .text = __VA_ARGS__},
#define OPERATION(name, callers, summary, ...)                                                \
  case OPERATION_##name: {                                                                    \
    typedef name##_arguments Arguments;                                                       \
    static const Parameter parameters[] = {__VA_ARGS__{0}};                                   \
    _Static_assert(sizeof parameters <= (MAX_PARAMETERS + 1) * sizeof(Parameter), #name);     \
    _Static_assert(sizeof name##_outputs <= (MAX_OUTPUTS + 1) * sizeof(Output), #name);       \
    static const Operation operation = {#name, summary, callers, parameters, name##_outputs}; \
    return &operation;                                                                        \
  }

const Operation *operation_at(OperationId id) {
  switch (id) {
#include "ops/table/expand.h"
    default: return NULL;
  }
}

static ArrayList list_of_one(const tycho_array *const *array) {
  return (ArrayList){array, *array != NULL};
}

ArrayList parameter_arrays(const Parameter *parameter, const void *arguments) {
  const void *value = (const char *)arguments + parameter->offset;
  const tycho_indices *indices = value;
  switch (parameter->type) {
    case PARAMETER_ARRAY:
    case PARAMETER_TARGET: return list_of_one(value);
    case PARAMETER_ARRAYS: return *(const ArrayList *)value;
    case PARAMETER_NUMBER_OR_ARRAY: return list_of_one(&((const NumberOrArray *)value)->array);
    case PARAMETER_ARRAY_OR_SCALAR: return list_of_one(&((const tycho_operand *)value)->array);
    case PARAMETER_INDICES:
      return indices->kind == TYCHO_INDICES_ARRAY ? list_of_one(&indices->as.array) : (ArrayList){0};
    default: return (ArrayList){0};
  }
}

const tycho_array *operation_lead(const Operation *operation, const void *arguments) {
  for (const Parameter *operand = operation->parameters; operand->name && !operand->is_option; operand++) {
    ArrayList arrays = parameter_arrays(operand, arguments);
    if (arrays.count && tycho_array_space(arrays.items[0]) == TYCHO_SPACE_DEVICE) return arrays.items[0];
  }
  ArrayList first = parameter_arrays(operation->parameters, arguments);
  return first.count ? first.items[0] : NULL;
}
