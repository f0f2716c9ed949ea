// Operations that compute each element from those at the same position. ops/table/elementwise.h lists them.
#ifndef TYCHO_BACKEND_ELEMENTWISE_H
#define TYCHO_BACKEND_ELEMENTWISE_H

#include "base/layout.h"
#include "ops/table/elementwise.h"
#include "tycho/elementwise.h"

// A task has a slot for the output, then one for each operand.
enum { ELEMENTWISE_MAX_ARITY = 3, ELEMENTWISE_SLOTS = 1 + ELEMENTWISE_MAX_ARITY };

typedef enum ElementwiseCost { COST_CHEAP, COST_COSTLY } ElementwiseCost;

typedef struct ElementwiseTraits {
  int arity;  // 0 for a value that is no operation
  ElementwiseRule rule;
  ElementwiseCost cost;
} ElementwiseTraits;

PORTABLE_CONSTEXPR ElementwiseTraits elementwise_traits(tycho_elementwise operation) {
#define TRAITS_CASE(constant, name, arity, rule, summary, cost, ...) \
  case TYCHO_ELEMENTWISE_##constant: {                               \
    ElementwiseTraits traits = {arity, RULE_##rule, COST_##cost};    \
    return traits;                                                   \
  }
  ElementwiseTraits none = {0, RULE_ARITHMETIC, COST_CHEAP};
  switch (operation) { FOR_EACH_ELEMENTWISE(TRAITS_CASE) }
  return none;
#undef TRAITS_CASE
}

PORTABLE_CONSTEXPR bool rule_gives_bool(ElementwiseRule rule) {
  return rule == RULE_COMPARISON || rule == RULE_LOGICAL;
}

PORTABLE_CONSTEXPR bool rule_computes_floats(ElementwiseRule rule) {
  return rule != RULE_BITWISE && rule != RULE_SHIFT;
}

PORTABLE_CONSTEXPR bool rule_computes_integers(ElementwiseRule rule) {
  return rule != RULE_FLOAT && rule != RULE_DIVISION;
}

// A kernel converts each operand to the working dtype of `dtype`, evaluates the formula, and converts the
// result to the output's dtype, all by the rules of `cast`. The output may be an operand, element for
// element.
typedef struct ElementwiseTask {
  tycho_elementwise operation;
  tycho_dtype dtype;  // that the operands are promoted to
  int64_t count;
  bool flat;   // every array is `count` contiguous elements, and `layouts` is not filled in
  bool mixed;  // an operand, other than a condition, is an array of another dtype than `dtype`
  tycho_dtype dtypes[ELEMENTWISE_SLOTS];
  char *data[ELEMENTWISE_SLOTS];            // NULL for a number, and past the last operand
  tycho_scalar numbers[ELEMENTWISE_SLOTS];  // already rounded; 0 where there is none
  Layout layouts[ELEMENTWISE_SLOTS];        // of one shape, coalesced. Without data, the strides are 0
} ElementwiseTask;

// Works for a flat task too.
PORTABLE void elementwise_layouts(Layout layouts[ELEMENTWISE_SLOTS], const ElementwiseTask *task) {
  for (int slot = 0; slot < ELEMENTWISE_SLOTS; slot++) {
    char *data = task->data[slot];
    Layout flat = {data, task->dtypes[slot], shape_flat(task->count), {data != NULL}};
    layouts[slot] = task->flat ? flat : task->layouts[slot];
  }
}

#endif
