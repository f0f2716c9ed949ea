// Building formulas from steps, and merging them.
#include "graph/formula.h"

#include <string.h>

// These two return -1 when the formula is full.
static int add_node(Formula *formula, ExpressionNode node) {
  if (formula->node_count == EXPRESSION_MAX_NODES) return -1;
  formula->nodes[formula->node_count] = node;
  return formula->node_count++;
}

static int add_port(Formula *formula, const Port *port, int node) {
  if (node < 0 || formula->port_count == EXPRESSION_MAX_ARRAYS) return -1;
  formula->ports[formula->port_count] = *port;
  formula->ports[formula->port_count++].node = (uint8_t)node;
  return node;
}

void formula_remove_port(Formula *formula, int port) {
  formula->ports[port] = formula->ports[--formula->port_count];
}

static bool is_same_array(const Port *a, const Port *b) {
  return a->buffer == b->buffer && layout_equal(&a->layout, &b->layout);
}

// The node with the values that the array has after the formula, or -1 if they are not at hand.
static int load(Formula *formula, const Port *array) {
  int node = -1;
  for (const Port *port = formula->ports; port < formula->ports + formula->port_count; port++) {
    bool is_same = is_same_array(port, array);
    if (port->writes && extents_overlap(port->extent, array->extent)) return is_same ? port->node : -1;
    if (is_same) node = port->node;
  }
  if (node >= 0) return node;
  return add_port(formula, array,
                  add_node(formula, (ExpressionNode){NODE_LOAD, .dtype = array->layout.dtype}));
}

// A store replaces an earlier one of the same elements.
static bool store(Formula *formula, const Port *array, int node) {
  for (int i = formula->port_count; i-- > 0;) {
    const Port *port = &formula->ports[i];
    if (!extents_overlap(port->extent, array->extent)) continue;
    if (!layout_equal(&port->layout, &array->layout)) return false;
    if (port->writes) formula_remove_port(formula, i);
  }
  return add_port(formula, array, node) >= 0;
}

static Port port_of(const Step *step, const Layout *layout, bool writes) {
  Port port = {*layout, layout_extent(layout), .writes = writes};
  for (const BufferAccess *access = step->accesses; access < step->accesses + step->access_count; access++) {
    if (access->writes == writes && extent_contains(access->extent, port.extent))
      port.buffer = access->buffer;
  }
  return port;
}

static int load_operand(Formula *formula, const Step *step, const Layout *layout) {
  Port port = port_of(step, layout, false);
  return load(formula, &port);
}

static bool store_result(Formula *formula, const Step *step, const Layout *layout, int node) {
  Port port = port_of(step, layout, true);
  return store(formula, &port, node);
}

static bool describe_elementwise(Formula *formula, const Step *step) {
  const ElementwiseTask *task = step->task;
  Layout layouts[ELEMENTWISE_SLOTS];
  elementwise_layouts(layouts, task);
  ExpressionNode apply = {NODE_APPLY, task->dtypes[0], task->operation, .promoted = task->dtype};
  for (int slot = 1; slot <= elementwise_traits(task->operation).arity; slot++) {
    ExpressionNode number = {NODE_NUMBER, task->dtype, .number = task->numbers[slot]};
    int node = task->data[slot] ? load_operand(formula, step, &layouts[slot]) : add_node(formula, number);
    apply.operands[slot - 1] = (uint8_t)node;
  }
  return store_result(formula, step, &layouts[0], add_node(formula, apply));
}

static bool describe_copy(Formula *formula, const Step *step) {
  const CopyTask *task = step->task;
  if (task->dst_on_host || task->src_on_host) return false;
  int node = load_operand(formula, step, &task->src);
  if (task->dst.dtype != task->src.dtype)
    node = add_node(formula, (ExpressionNode){NODE_CAST, task->dst.dtype, .operands = {(uint8_t)node}});
  return store_result(formula, step, &task->dst, node);
}

bool formula_of_step(Formula *formula, Step *step) {
  formula->node_count = formula->port_count = 0;
  formula->step_count = 1;
  formula->steps[0] = step;
  if (step->kind == TASK_ELEMENTWISE) return describe_elementwise(formula, step);
  return step->kind == TASK_COPY && describe_copy(formula, step);
}

bool formula_conflicts(const Formula *formula, const Step *step) {
  for (const BufferAccess *access = step->accesses; access < step->accesses + step->access_count; access++) {
    for (const Port *port = formula->ports; port < formula->ports + formula->port_count; port++) {
      if ((port->writes || access->writes) && extents_overlap(port->extent, access->extent)) return true;
    }
  }
  return false;
}

static const tycho_shape *shape_of(const Formula *formula) {
  return &formula->ports[0].layout.shape;
}

static void coalesce(Formula *formula) {
  Layout layouts[EXPRESSION_MAX_ARRAYS];
  for (int i = 0; i < formula->port_count; i++) layouts[i] = formula->ports[i].layout;
  layouts_coalesce(layouts, formula->port_count);
  for (int i = 0; i < formula->port_count; i++) formula->ports[i].layout = layouts[i];
}

// The shape with the fewest axes that splits the axes of both. They have as many elements.
static bool refine(tycho_shape *common, const tycho_shape *a, const tycho_shape *b) {
  int next_a = 0, next_b = 0;
  int64_t rest_a = 1, rest_b = 1;
  *common = shape_flat(1);
  for (int rank = 0;; common->rank = ++rank) {
    while (rest_a == 1 && next_a < a->rank) rest_a = a->dims[next_a++];
    while (rest_b == 1 && next_b < b->rank) rest_b = b->dims[next_b++];
    int64_t length = rest_a < rest_b ? rest_a : rest_b;
    if (length == 1) return true;
    if (rank == TYCHO_MAX_RANK || rest_a % length || rest_b % length) return false;
    common->dims[rank] = length;
    rest_a /= length;
    rest_b /= length;
  }
}

static bool reshape(Formula *formula, const tycho_shape *shape) {
  for (int i = 0; i < formula->port_count; i++) {
    if (!layout_reshape(&formula->ports[i].layout, shape)) return false;
  }
  return true;
}

static size_t last_number(const Formula *formula) {
  return formula->steps[formula->step_count - 1]->number;
}

static bool merge_steps(Formula *merged, const Formula *second) {
  int kept = merged->step_count, added = second->step_count;
  if (kept + added > MAX_FORMULA_STEPS) return false;
  for (merged->step_count += added; added;) {
    bool is_kept = kept && merged->steps[kept - 1]->number > second->steps[added - 1]->number;
    Step **place = &merged->steps[kept + added - 1];
    *place = is_kept ? merged->steps[--kept] : second->steps[--added];
  }
  return true;
}

static void drop_unread_stores(Formula *formula) {
  for (int i = formula->port_count; i-- > 0;) {
    const Port *port = &formula->ports[i];
    if (port->writes && !is_needed_after(port->buffer, last_number(formula))) formula_remove_port(formula, i);
  }
}

// Adds `second`, whose ports take the shape of those of `merged`.
static bool append(Formula *merged, const Formula *second, const tycho_shape *shape) {
  Port ports[EXPRESSION_MAX_ARRAYS];
  int nodes[EXPRESSION_MAX_NODES];  // where each of the second's has gone
  memset(nodes, -1, sizeof nodes);
  for (int i = 0; i < second->port_count; i++) {
    ports[i] = second->ports[i];
    if (!layout_reshape(&ports[i].layout, shape)) return false;
    if (!ports[i].writes && (nodes[ports[i].node] = load(merged, &ports[i])) < 0) return false;
  }
  for (int i = 0; i < second->node_count; i++) {
    ExpressionNode node = second->nodes[i];
    if (node.kind == NODE_LOAD) continue;
    for (int k = 0; k < node_operand_count(&node); k++) node.operands[k] = (uint8_t)nodes[node.operands[k]];
    if ((nodes[i] = add_node(merged, node)) < 0) return false;
  }
  if (!merge_steps(merged, second)) return false;
  drop_unread_stores(merged);
  for (int i = 0; i < second->port_count; i++) {
    if (ports[i].writes && !store(merged, &ports[i], nodes[ports[i].node])) return false;
  }
  coalesce(merged);
  return true;
}

// For two formulas that go through their elements in the same order.
static bool merge_alike(Formula *merged, const Formula *first, const Formula *second) {
  tycho_shape common;
  if (shape_count(shape_of(first)) != shape_count(shape_of(second))) return false;
  if (!refine(&common, shape_of(first), shape_of(second))) return false;
  *merged = *first;
  return reshape(merged, &common) && append(merged, second, &common);
}

// NULL unless there is just one port that writes, or that reads, within the extent.
static const Port *only_port(const Formula *formula, bool writes, Extent extent) {
  const Port *found = NULL;
  for (const Port *port = formula->ports; port < formula->ports + formula->port_count; port++) {
    if (port->writes != writes || !extents_overlap(port->extent, extent)) continue;
    if (found) return NULL;
    found = port;
  }
  return found;
}

static bool is_costly(const Formula *formula) {
  for (const ExpressionNode *node = formula->nodes; node < formula->nodes + formula->node_count; node++) {
    if (node->kind == NODE_APPLY && elementwise_traits(node->operation).cost == COST_COSTLY) return true;
  }
  return false;
}

// For a second formula that reads the first's result through a view: broadcast, transposed or sliced. If
// nothing else needs that result, the first computes it in the order of the view, from the same view of its
// inputs.
static bool merge_through_view(Formula *merged, const Formula *first, const Formula *second,
                               int64_t most_recomputed) {
  const Port *result = only_port(first, true, (Extent){0, UINTPTR_MAX});
  const Port *view = result ? only_port(second, false, result->extent) : NULL;
  if (!view || view->buffer != result->buffer || is_needed_after(result->buffer, last_number(second)))
    return false;
  if (shape_of(first)->rank != 1 || !layout_is_contiguous(&result->layout)) return false;
  if (view->layout.dtype != result->layout.dtype || !extent_contains(result->extent, view->extent))
    return false;
  int64_t count = shape_count(shape_of(second));
  if (count > most_recomputed && count > shape_count(shape_of(first)) && is_costly(first)) return false;
  int64_t start = (view->layout.data - result->layout.data) / (int64_t)tycho_dtype_size(view->layout.dtype);
  *merged = *first;
  for (Port *port = merged->ports; port < merged->ports + merged->port_count; port++) {
    Layout *layout = &port->layout;
    int64_t stride = layout->strides[0];
    layout->data += start * stride * dtype_size(layout->dtype);
    layout->shape = view->layout.shape;
    for (int axis = 0; axis < layout->shape.rank; axis++)
      layout->strides[axis] = view->layout.strides[axis] * stride;
    port->extent = layout_extent(layout);
  }
  return append(merged, second, shape_of(second));
}

bool formula_merge(Formula *merged, const Formula *first, const Formula *second, int64_t most_recomputed) {
  return merge_alike(merged, first, second) || merge_through_view(merged, first, second, most_recomputed);
}
