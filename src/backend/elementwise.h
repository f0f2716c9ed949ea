// Operations that compute each element from those at the same position. formulas.h says what they compute.
#ifndef TYCHO_BACKEND_ELEMENTWISE_H
#define TYCHO_BACKEND_ELEMENTWISE_H

#include "backend/formulas.h"
#include "base/layout.h"

// A task has a slot for the output, then one for each operand.
enum { ELEMENTWISE_MAX_ARITY = 3, ELEMENTWISE_SLOTS = 1 + ELEMENTWISE_MAX_ARITY };

// The output may be an operand, element for element.
typedef struct ElementwiseTask {
  tycho_elementwise operation;
  tycho_dtype dtype;  // of the operands, apart from a condition
  int64_t count;
  bool flat;                      // every array is `count` neighbours, and `layouts` is not filled in
  char *data[ELEMENTWISE_SLOTS];  // NULL for a number, and past the last operand
  tycho_scalar numbers[ELEMENTWISE_SLOTS];  // already rounded; 0 where there is none
  Layout layouts[ELEMENTWISE_SLOTS];        // of one shape, coalesced. Without data, the strides are 0
} ElementwiseTask;

// The dtype in a slot when the operation works on `dtype`.
PORTABLE tycho_dtype elementwise_dtype(tycho_elementwise operation, tycho_dtype dtype, int slot) {
  if (slot == 0 && IS_LISTED(operation, FOR_EACH_COMPARISON)) return TYCHO_BOOL;
  return slot == 1 && operation == TYCHO_ELEMENTWISE_WHERE ? TYCHO_BOOL : dtype;
}

// Works for a flat task too.
PORTABLE void elementwise_layouts(Layout layouts[ELEMENTWISE_SLOTS], const ElementwiseTask *task) {
  for (int slot = 0; slot < ELEMENTWISE_SLOTS; slot++) {
    char *data = task->data[slot];
    tycho_dtype dtype = elementwise_dtype(task->operation, task->dtype, slot);
    Layout flat = {data, dtype, shape_flat(task->count), {data != NULL}};
    layouts[slot] = task->flat ? flat : task->layouts[slot];
  }
}

#endif
