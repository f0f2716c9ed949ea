// What a row of table.h means, and what follows from it: a constant, a struct of arguments and a description.
#ifndef TYCHO_OPS_TABLE_OPERATION_H
#define TYCHO_OPS_TABLE_OPERATION_H

#include "tycho/elementwise.h"
#include "tycho/indexed.h"

enum { MAX_PARAMETERS = 12, MAX_OUTPUTS = 4 };

typedef struct ArrayList {
  const tycho_array *const *items;
  size_t count;
} ArrayList;

// One axis or a list of them, as the caller gave them.
typedef struct Axes {
  bool given;
  int count;
  int64_t items[TYCHO_MAX_RANK];
} Axes;

// How many elements go before and after each of some axes. A single pair is for all of them.
typedef struct Widths {
  int count;
  int64_t before[TYCHO_MAX_RANK], after[TYCHO_MAX_RANK];
} Widths;

typedef struct OptionalNumber {
  bool given;
  double value;
} OptionalNumber;

typedef struct NumberOrArray {
  const tycho_array *array;
  double number;  // counts only where `array` is NULL
} NumberOrArray;

// X(type in the table, type in C, type in the annotations)
#define FOR_EACH_PARAMETER_TYPE(X)                                                     \
  X(ARRAY, const tycho_array *, "tycho.Array")                                         \
  X(TARGET, tycho_array *, "tycho.Array") /* is written in place, and is the result */ \
  X(ARRAYS, ArrayList, "tycho.Array[]")                                                \
  X(ARRAY_OR_SCALAR, tycho_operand, "tycho.Operand")                                   \
  X(INDICES, tycho_indices, "tycho.Indices")                                           \
  X(SCALAR, tycho_scalar, "tycho.Scalar")                                              \
  X(INTEGER, int64_t, "integer")                                                       \
  X(INTEGER_LIST, tycho_shape, "integer[]|integer")                                    \
  X(AXES, Axes, "integer[]|integer")                                                   \
  X(WIDTHS, Widths, "integer[][]|integer[]|integer")                                   \
  X(NUMBER, double, "number")                                                          \
  X(NUMBER_OR_ARRAY, NumberOrArray, "number|tycho.Array")                              \
  X(OPTIONAL_NUMBER, OptionalNumber, "number")                                         \
  X(FLAG, bool, "boolean")                                                             \
  X(CHOICE, int, "string") /* a position in `choices`; by default 0 */                 \
  X(DTYPE, tycho_dtype, "tycho.Dtype")                                                 \
  X(SEED, uint64_t, "integer")

#define TYPE_CONSTANT(type, ...) PARAMETER_##type,
typedef enum ParameterType { FOR_EACH_PARAMETER_TYPE(TYPE_CONSTANT) } ParameterType;

#define TYPE_ALIAS(type, c_type, annotation) typedef c_type type##_value;
FOR_EACH_PARAMETER_TYPE(TYPE_ALIAS)

// The dtypes that an array may have.
typedef enum DtypeSet { ANY_DTYPE, WIDE_FLOATS, SINGLE_OR_HALF, INTEGERS, LIKE_FIRST } DtypeSet;

// The dtype of an output, from that of the first operand.
typedef enum DtypeRule {
  SAME_DTYPE,
  INT64_DTYPE,
  BOOL_DTYPE,
  SUM_DTYPE,   // floats keep theirs, but float8 gives float32; unsigned integers give uint64, the rest int64
  MEAN_DTYPE,  // the same for floats; the rest give float64
  OWN_DTYPE,   // the body says
} DtypeRule;

// How an output may overlap the inputs. In any other case the frame gives the body scratch memory instead.
typedef enum Overlap {
  NO_OVERLAP,
  IN_PLACE,  // it may be the first operand itself
  ANY_OVERLAP,
} Overlap;

// A restricted state lacks whatever gives a pointer, a file, a kernel or a foreign call.
typedef enum Callers { TRUSTED_SCRIPTS, ANY_SCRIPT } Callers;

typedef struct Parameter {
  const char *name;
  ParameterType type;
  bool is_option;
  size_t offset;        // in the struct of arguments
  const char *text;     // what messages call an operand, or the summary of an option
  double fallback;      // the default of an integer, a number or a flag
  DtypeSet dtypes;      // of an array
  bool optional;        // of an operand; every option is
  bool is_bare;         // a number in place of the options sets it, as it does `axis`
  const char *axes[4];  // the last axes that an array must have
  const char *choices[5];
} Parameter;

typedef struct Output {
  const char *name;
  DtypeRule dtype;
  Overlap overlap;
} Output;

typedef struct Operation {
  const char *name, *summary;
  Callers callers;
  const Parameter *parameters;  // the operands, then the options, then an empty entry
  const Output *outputs;        // ends with an empty entry
} Operation;

typedef enum OperationId {
#define OPERATION(name, ...) OPERATION_##name,
#include "ops/table/expand.h"
  OPERATION_COUNT
} OperationId;

// For example `softmax_arguments`, with the fields `x` and `axis`.
#define OPERAND(type, name, ...) type##_value name;
#define NAMED(type, name, ...) type##_value name;
#define OPERATION(name, callers, summary, ...) \
  typedef struct name##_arguments {            \
    __VA_ARGS__                                \
  } name##_arguments;
#include "ops/table/expand.h"

typedef union AnyArguments {
#define OPERATION(name, ...) name##_arguments name;
#include "ops/table/expand.h"
} AnyArguments;

const Operation *operation_at(OperationId id);

static inline const char *parameter_label(const Parameter *parameter) {
  return parameter->is_option ? parameter->name : parameter->text;
}

// The arrays in an argument: none, one or a list.
ArrayList parameter_arrays(const Parameter *parameter, const void *arguments);

// The array whose device runs the work: the first operand, unless only a later one is in device memory.
const tycho_array *operation_lead(const Operation *operation, const void *arguments);

// Runs any operation, with a place for each of its outputs. It is exported for the binding alone.
TYCHO_API tycho_status tycho_private_run(OperationId id, tycho_stream *stream, tycho_array **const *outputs,
                                         const AnyArguments *arguments);

#endif
