// Elementwise operations. Each is a function of the module and a method of its first array, and some are
// operators too.
#include "ops/table/elementwise.h"
#include "bind/array.h"
#include "bind/cdata.h"

enum { MAX_OPERANDS = 3 };

// Where an operation finds its operands on the stack, and what messages call them.
typedef struct Signature {
  int count;
  int indices[MAX_OPERANDS];
  const char *names[MAX_OPERANDS];
} Signature;

static const Signature UNARY = {1, {1}, {"x"}};
static const Signature BINARY = {2, {1, 2}, {"a", "b"}};
static const Signature TERNARY = {3, {1, 2, 3}, {"a", "b", "c"}};
static const Signature CHOICE = {3, {1, 2, 3}, {"the condition", "a", "b"}};

// Allocates.
__attribute__((noinline)) static tycho_scalar read_number_operand(const Call *call, int index,
                                                                  const char *name) {
  tycho_scalar number;
  if (!to_scalar(call, index, &number)) call_expected(call, index, name, "an array or a number");
  return number;
}

// The options have been read.
static int apply(Call *call, tycho_elementwise operation, const Signature *signature) {
  tycho_operand operands[MAX_OPERANDS];
  const Handle *handles[MAX_OPERANDS], *first = NULL;
  int count = signature->count;
  for (int i = 0; i < count; i++) {
    handles[i] = array_handle_at(call, signature->indices[i]);
    if (!handles[i] && count > 1)
      operands[i].scalar = read_number_operand(call, signature->indices[i], signature->names[i]);
    if (!first) first = handles[i];
  }
  if (!first) call_expected(call, 1, count == 1 ? "x" : "one operand at least", "an array");
  tycho_array **out = push_output(call, (Kind)first->kind);
  for (int i = 0; i < count; i++) {
    if (handles[i]) handle_check_open(call, handles[i], signature->names[i]);
    operands[i].array = handles[i] ? handles[i]->object.array : NULL;
  }
  tycho_stream *stream = stream_for(call, first->object.array);
  return array_result(call, tycho_array_elementwise(stream, out, operation, operands, count));
}

__attribute__((flatten, hot, noinline)) static int apply_with_options(Call *call, tycho_elementwise operation,
                                                                      const Signature *signature) {
  read_options(call, signature->count + 1, ALLOW_OPERATION);
  return apply(call, operation, signature);
}

static int clamp(Call *call) {
  static const Signature BOTH = {3, {1, 2, 3}, {"x", "low", "high"}}, LOW = {2, {1, 2}, {"x", "low"}},
                         HIGH = {2, {1, 3}, {"x", "high"}}, NEITHER = {2, {1, 1}, {"x", "x"}};
  read_trailing_options(call, 2, 4, ALLOW_OPERATION);
  // `wanted and bound` gives false, which must not pass for 0.
  for (int index = 2; index <= 3; index++) {
    if (lua_isboolean(call->L, index))
      call_expected(call, index, BOTH.names[index - 1], "an array, a number or nil");
  }
  bool has_low = is_given(call, 2);
  if (!is_given(call, 3)) return apply(call, TYCHO_ELEMENTWISE_MAXIMUM, has_low ? &LOW : &NEITHER);
  return has_low ? apply(call, TYCHO_ELEMENTWISE_CLAMP, &BOTH)
                 : apply(call, TYCHO_ELEMENTWISE_MINIMUM, &HIGH);
}

// X(metamethod, symbol, operation, signature)
// clang-format off
#define FOR_EACH_OPERATOR(X)                                                    \
  X(add, "+", ADD, BINARY) X(sub, "-", SUB, BINARY) X(mul, "*", MUL, BINARY)    \
  X(div, "/", DIV, BINARY) X(pow, "^", POW, BINARY) X(unm, "-", NEG, UNARY)    \
  X(mod, "%", REMAINDER, BINARY)
// clang-format on

#define DEFINE_FUNCTION(constant, name, arity, rule, ...)                            \
  static int function_##name(Call *call) {                                           \
    if (TYCHO_ELEMENTWISE_##constant == TYCHO_ELEMENTWISE_CLAMP) return clamp(call); \
    return apply_with_options(call, TYCHO_ELEMENTWISE_##constant,                    \
                              (arity) == 1                 ? &UNARY                  \
                              : (arity) == 2               ? &BINARY                 \
                              : RULE_##rule == RULE_CHOICE ? &CHOICE                 \
                                                           : &TERNARY);              \
  }
FOR_EACH_ELEMENTWISE(DEFINE_FUNCTION)

#define DEFINE_OPERATOR(metamethod, symbol, operation, signature)    \
  static int operator_##metamethod(Call *call) {                     \
    call_rename(call, "operator " symbol);                           \
    return apply(call, TYCHO_ELEMENTWISE_##operation, &(signature)); \
  }
FOR_EACH_OPERATOR(DEFINE_OPERATOR)

#define LIST_FUNCTION(constant, name, arity, ...) {#name, function_##name, (arity) + 1},
const Function elementwise_operations[] = {FOR_EACH_ELEMENTWISE(LIST_FUNCTION){0}};

// Lua passes the operand of a unary minus twice.
#define LIST_OPERATOR(metamethod, symbol, operation, signature) {"__" #metamethod, operator_##metamethod, 2},
const Function array_operators[] = {FOR_EACH_OPERATOR(LIST_OPERATOR){0}};
