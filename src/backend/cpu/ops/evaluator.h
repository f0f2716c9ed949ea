// Evaluating the nodes of an expression, a block of positions at a time. Each node runs the loops of its own
// operation, on buffers that stay in the cache.
#ifndef TYCHO_BACKEND_CPU_EVALUATOR_H
#define TYCHO_BACKEND_CPU_EVALUATOR_H

#include "backend/cpu/ops/runs.h"
#include "backend/expression.h"

typedef struct NodePlan {
  tycho_dtype held;    // the dtype of its buffer. A number is held as the loops take it
  tycho_dtype looped;  // the dtype of the loops, for NODE_APPLY
  int offset;          // of its buffer, in bytes for each position of a block
  bool is_result;      // it is stored or consumed
} NodePlan;

// Threads share it, and only read it.
typedef struct Evaluator {
  const ExpressionTask *task;
  Layout
      arrays[EXPRESSION_MAX_ARRAYS];  // each coalesced by itself, so its rows may be longer than the task's
  NodePlan nodes[EXPRESSION_MAX_NODES];
  int64_t capacity;  // the positions of a block
  int64_t grain;     // so many positions are worth handing to another thread
} Evaluator;

void evaluator_open(Evaluator *evaluator, const ExpressionTask *task);

// Stores the outputs at those positions, for a task without a consumer.
void evaluate_positions(const Evaluator *evaluator, int64_t begin, int64_t end);

// Stores the outputs at the positions of `x`, and the consumer's node in `consumed`. The rows of `x` are
// contiguous, at addresses that count from CONSUMED_ORIGIN.
void evaluate_plane(const Evaluator *evaluator, Plane consumed, Plane x);

#endif
