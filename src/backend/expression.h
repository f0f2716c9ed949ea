// A fused chain of elementwise operations and casts, which may end in a reduction, a softmax, a norm or a
// product that rounds its activations. Every result has the bits that the steps give one by one.
#ifndef TYCHO_BACKEND_EXPRESSION_H
#define TYCHO_BACKEND_EXPRESSION_H

#include "backend/elementwise.h"
#include "backend/fused_product.h"
#include "backend/reduce.h"
#include "backend/transformer.h"

enum { EXPRESSION_MAX_NODES = 64, EXPRESSION_MAX_ARRAYS = 16 };

typedef enum NodeKind {
  NODE_LOAD,    // the element of `arrays[operands[0]]`
  NODE_NUMBER,  // a number of an ElementwiseTask, whose `dtype` it has. Only NODE_APPLY uses it
  NODE_APPLY,   // what an ElementwiseTask computes from the nodes `operands`
  NODE_CAST,    // what a CopyTask makes of the node `operands[0]`, which has another dtype
} NodeKind;

// One value at each position. Its operands are earlier nodes.
typedef struct ExpressionNode {
  NodeKind kind;
  tycho_dtype dtype;            // of the value, which is rounded to it as if it were stored
  tycho_elementwise operation;  // of NODE_APPLY, as is the next
  tycho_dtype promoted;         // the `dtype` of its ElementwiseTask
  uint8_t operands[ELEMENTWISE_MAX_ARITY];
  tycho_scalar number;
} ExpressionNode;

// The step that consumes a node at the end of the chain.
typedef enum ConsumerKind {
  CONSUMER_NONE,
  CONSUMER_REDUCE,
  CONSUMER_SOFTMAX,
  CONSUMER_NORM,
  CONSUMER_PRODUCT
} ConsumerKind;

// The task is the one that would run by itself if the node were stored in a row-major array of the
// expression's shape, with `x` covering all of that array from its first element on. The address in `x` is
// never used, and counts as aligned.
typedef struct Consumer {
  ConsumerKind kind;
  int node;
  union {
    ReduceTask reduce;
    SoftmaxTask softmax;
    NormTask norm;
    FusedProduct product;  // for which `product_rounds` holds; `a`, and a norm's `x`, are CONSUMED_ORIGIN
  } task;
} Consumer;

// An output may be an input, element for element. So may the `out` of a softmax or a norm, which is no
// output. Nothing else that is written overlaps another array.
typedef struct ExpressionTask {
  int node_count, input_count, output_count;
  ExpressionNode nodes[EXPRESSION_MAX_NODES];
  // The inputs and then the outputs. They have one shape and are coalesced, and a broadcast has the stride 0.
  // With a consumer, their axes must keep their order.
  Layout arrays[EXPRESSION_MAX_ARRAYS];
  uint8_t stored[EXPRESSION_MAX_ARRAYS];  // for each output, from 0, a node of its dtype
  Consumer consumer;
} ExpressionTask;

PORTABLE int expression_array_count(const ExpressionTask *task) {
  return task->input_count + task->output_count;
}

PORTABLE int node_operand_count(const ExpressionNode *node) {
  if (node->kind == NODE_APPLY) return elementwise_traits(node->operation).arity;
  return node->kind == NODE_CAST;
}

// Stands for the address of a consumer's `x`, so that its kernels can work out addresses as usual. They are
// turned back into positions, and never read.
#define CONSUMED_ORIGIN ((char *)4096)  // NOLINT(performance-no-int-to-ptr)

PORTABLE Consumer consumer_at_origin(const Consumer *consumer) {
  Consumer moved = *consumer;
  if (moved.kind == CONSUMER_REDUCE) moved.task.reduce.x.starts.data = CONSUMED_ORIGIN;
  if (moved.kind == CONSUMER_SOFTMAX) moved.task.softmax.x.starts.data = CONSUMED_ORIGIN;
  if (moved.kind == CONSUMER_NORM) moved.task.norm.x.data = CONSUMED_ORIGIN;
  return moved;
}

// A reduction along any axis but the last needs this many results side by side. Each read of fewer would take
// single elements from far apart.
enum { FEWEST_COLUMNS = 8 };

// Whether the backends run the task, which all of them do alike. A chain without a consumer needs only an
// input and an output. The answer does not depend on addresses.
PORTABLE bool expression_is_supported(const ExpressionTask *task) {
  const Consumer *consumer = &task->consumer;
  if (task->input_count == 0) return false;
  if (consumer->kind == CONSUMER_NONE) return task->output_count > 0;
  if (consumer->kind == CONSUMER_NORM || consumer->kind == CONSUMER_PRODUCT) return true;
  if (consumer->kind == CONSUMER_SOFTMAX) return consumer->task.softmax.x.stride == 1;
  const Rows *x = &consumer->task.reduce.x;
  if (is_float8(x->starts.dtype)) return false;
  return x->stride == 1 || x->starts.shape.dims[x->starts.shape.rank - 1] >= FEWEST_COLUMNS;
}

#endif
