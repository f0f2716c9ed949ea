// `core.operations`: the table of operations as Lua tables, for scripts/generate and the specs.
#include "bind/module.h"
#include "bind/results.h"
#include "ops/table/elementwise.h"
#include "ops/table/operation.h"

#define TYPE_NAME(type, ...) #type,
#define TYPE_ANNOTATION(type, c_type, annotation) annotation,
static const char *const TYPE_NAMES[] = {FOR_EACH_PARAMETER_TYPE(TYPE_NAME)};
static const char *const ANNOTATIONS[] = {FOR_EACH_PARAMETER_TYPE(TYPE_ANNOTATION)};

static const char *const DTYPE_SETS[] = {[ANY_DTYPE] = NULL,
                                         [WIDE_FLOATS] = "float64, float32, float16 or bfloat16",
                                         [SINGLE_OR_HALF] = "float32, float16 or bfloat16",
                                         [INTEGERS] = "integers",
                                         [LIKE_FIRST] = "the first operand's dtype"};

static const char *const DTYPE_RULES[] = {
    [SAME_DTYPE] = "same", [INT64_DTYPE] = "int64", [BOOL_DTYPE] = "bool",
    [SUM_DTYPE] = "sum",   [MEAN_DTYPE] = "mean",   [OWN_DTYPE] = NULL};

// Moves the value on top of the stack to the end of the list below it.
static void append(lua_State *L) {
  lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
}

static void set_words(lua_State *L, const char *key, const char *const words[4]) {
  lua_newtable(L);
  for (int i = 0; i < 4 && words[i]; i++) {
    lua_pushstring(L, words[i]);
    append(L);
  }
  lua_setfield(L, -2, key);
}

static void set_parameters(lua_State *L, const char *key, const Parameter *parameter, bool options) {
  lua_newtable(L);
  for (; parameter->name; parameter++) {
    if (parameter->is_option != options) continue;
    lua_newtable(L);
    set_string(L, "name", parameter->name);
    set_string(L, "type", TYPE_NAMES[parameter->type]);
    set_string(L, "annotation", ANNOTATIONS[parameter->type]);
    set_string(L, "summary", options ? parameter->text : NULL);
    set_flag(L, "optional", parameter->optional);
    set_number(L, "fallback", parameter->fallback);
    set_string(L, "dtypes", DTYPE_SETS[parameter->dtypes]);
    set_words(L, "axes", parameter->axes);
    set_words(L, "choices", parameter->choices);
    append(L);
  }
  lua_setfield(L, -2, key);
}

static void push_operation(lua_State *L, const Operation *operation) {
  lua_newtable(L);
  set_string(L, "name", operation->name);
  set_string(L, "summary", operation->summary);
  set_flag(L, "any_script", operation->callers == ANY_SCRIPT);
  set_parameters(L, "operands", operation->parameters, false);
  set_parameters(L, "options", operation->parameters, true);
  lua_newtable(L);
  for (const Output *output = operation->outputs; output->name; output++) {
    lua_newtable(L);
    set_string(L, "name", output->name);
    set_string(L, "dtype", DTYPE_RULES[output->dtype]);
    append(L);
  }
  lua_setfield(L, -2, "outputs");
}

typedef struct ElementwiseRow {
  const char *constant, *name;
  int arity;
  const char *rule, *summary;
} ElementwiseRow;

#define ELEMENTWISE_ROW(constant, name, arity, rule, summary, ...) {#constant, #name, arity, #rule, summary},

static void push_elementwise(lua_State *L) {
  static const ElementwiseRow ROWS[] = {FOR_EACH_ELEMENTWISE(ELEMENTWISE_ROW){0}};
  lua_newtable(L);
  for (const ElementwiseRow *row = ROWS; row->name; row++) {
    lua_newtable(L);
    set_string(L, "constant", row->constant);
    set_string(L, "name", row->name);
    set_number(L, "arity", row->arity);
    set_string(L, "rule", row->rule);
    set_string(L, "summary", row->summary);
    append(L);
  }
}

// Returns the operations, then the elementwise functions.
static int operations(Call *call) {
  lua_newtable(call->L);
  for (int id = 0; id < OPERATION_COUNT; id++) {
    push_operation(call->L, operation_at((OperationId)id));
    append(call->L);
  }
  push_elementwise(call->L);
  return 2;
}

const Function table_functions[] = {{"operations", operations, 0}, {0}};
