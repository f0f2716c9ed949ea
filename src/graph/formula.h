// An expression in the making: the data flow of some elementwise steps, with the arrays that it loads and
// stores.
#ifndef TYCHO_GRAPH_FORMULA_H
#define TYCHO_GRAPH_FORMULA_H

#include "graph/step.h"

enum { MAX_FORMULA_STEPS = EXPRESSION_MAX_NODES };

// An array that gives a node its values, or gets them.
typedef struct Port {
  Layout layout;
  Extent extent;
  Buffer *buffer;
  bool writes;
  uint8_t node;
} Port;

// The layouts of the ports have one shape. A value is stored only if a later step, or the caller, may read
// it. Any two ports of which one writes are apart in memory, or else a load and a store of the same elements.
typedef struct Formula {
  int node_count, port_count, step_count;
  ExpressionNode nodes[EXPRESSION_MAX_NODES];  // a load has no operand: its port names it
  Port ports[EXPRESSION_MAX_ARRAYS];
  Step *steps[MAX_FORMULA_STEPS + 2];  // in order, with room for a consumer and its norm
} Formula;

// False unless the step is an elementwise operation, or a copy within a device.
bool formula_of_step(Formula *formula, Step *step);

// Whether a step must run after the formula's, or else change what they read.
bool formula_conflicts(const Formula *formula, const Step *step);

// The formula of `first` and then `second`, if one kernel can compute that. No step between them may conflict
// with `first`. A costly function is computed again for a broadcast only of up to `most_recomputed` elements.
bool formula_merge(Formula *merged, const Formula *first, const Formula *second, int64_t most_recomputed);

void formula_remove_port(Formula *formula, int port);

#endif
