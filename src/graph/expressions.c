// Fusing elementwise steps into expressions.
//
// A formula stays *open* while no other step conflicts with it. A step that does is merged with it if it can
// be, and closes it otherwise. The kernel runs in the place of its last step, so the earlier ones move past
// unrelated work. Open formulas never conflict with each other.
#include <stdlib.h>

#include "base/status.h"
#include "graph/formula.h"
#include "graph/passes.h"
#include "graph/product_join.h"

enum { MAX_OPEN = 16, MAX_CONSUMER_ACCESSES = 8, CONSUMER_ALIGNMENT = 16 };

typedef struct Fuser {
  StepList *list;
  const Backend *backend;
  int device;
  int open_count;
  Formula *open[MAX_OPEN + 2];  // the oldest first; those past the count are spare
  Formula formulas[MAX_OPEN + 2];
  ExpressionTask task;
  BufferAccess accesses[EXPRESSION_MAX_ARRAYS + MAX_CONSUMER_ACCESSES];
} Fuser;

static tycho_status launch_expression(const Launch *launch, const void *task) {
  return launch->backend->expression(launch->queue, task, launch->workspace, NULL);
}

// Fills in the task but for its consumer, and returns the number of accesses.
static size_t describe(Fuser *fuser, const Formula *formula) {
  ExpressionTask *task = &fuser->task;
  *task = (ExpressionTask){.node_count = formula->node_count};
  for (int i = 0; i < formula->node_count; i++) task->nodes[i] = formula->nodes[i];
  for (int i = 0; i < formula->port_count; i++) task->input_count += !formula->ports[i].writes;
  int inputs = 0;
  for (const Port *port = formula->ports; port < formula->ports + formula->port_count; port++) {
    int array = port->writes ? task->input_count + task->output_count : inputs++;
    if (port->writes) task->stored[task->output_count++] = port->node;
    if (!port->writes) task->nodes[port->node].operands[0] = (uint8_t)array;
    task->arrays[array] = port->layout;
    fuser->accesses[array] =
        (BufferAccess){port->buffer, port->extent, port->writes, .has_layout = true, .layout = port->layout};
  }
  return (size_t)formula->port_count;
}

// The backend is asked only now, because its answer may load a compiler.
static bool can_run(const Fuser *fuser) {
  bool (*is_available)(void) = fuser->backend->expression_is_available;
  return expression_is_supported(&fuser->task) && (!is_available || is_available());
}

static tycho_status add_kernel(Fuser *fuser, const Formula *formula, size_t access_count) {
  const Step *last = formula->steps[formula->step_count - 1];
  size_t (*workspace)(const ExpressionTask *) = fuser->backend->expression_workspace;
  Step model = {.kind = TASK_EXPRESSION,
                .type = task_type_of(TASK_EXPRESSION),
                .task = &fuser->task,
                .launch = launch_expression,
                .workspace = workspace ? workspace(&fuser->task) : 0,
                .accesses = fuser->accesses,
                .access_count = access_count};
  if (fuser->task.consumer.kind == CONSUMER_PRODUCT) model.workspace = last->workspace;
  return step_list_fuse(fuser->list, &model, formula->steps, (size_t)formula->step_count);
}

// The formula becomes spare.
static void forget(Fuser *fuser, int at) {
  Formula *formula = fuser->open[at];
  for (fuser->open_count--; at < MAX_OPEN + 1; at++) fuser->open[at] = fuser->open[at + 1];
  fuser->open[at] = formula;
}

// A lone step is left to its own kernel, which needs no compiling.
static tycho_status close_formula(Fuser *fuser, int at) {
  const Formula *formula = fuser->open[at];
  forget(fuser, at);
  if (formula->step_count == 1) return TYCHO_OK;
  size_t access_count = describe(fuser, formula);
  return can_run(fuser) ? add_kernel(fuser, formula, access_count) : TYCHO_OK;
}

static tycho_status close_all(Fuser *fuser) {
  while (fuser->open_count) TRY(close_formula(fuser, fuser->open_count - 1));
  return TYCHO_OK;
}

static bool rounds_activations(const Fuser *fuser, const Step *step) {
  return step->kind == TASK_QUANTIZED_PRODUCT && fuser->backend->product_rounds &&
         fuser->backend->product_rounds(fuser->device, step->task);
}

// NULL unless the step is a consumer. The address of its input is left out.
static const Layout *describe_consumer(Consumer *consumer, const Fuser *fuser, const Step *step) {
  if (rounds_activations(fuser, step)) {
    *consumer = (Consumer){CONSUMER_PRODUCT, .task.product = *(const FusedProduct *)step->task};
    FusedProduct *product = &consumer->task.product;
    product->a = (Strip){CONSUMED_ORIGIN, product->k};
    if (product->norm.x.data) product->norm.x = product->a;
    return &step->accesses->layout;
  }
  switch (step->kind) {
    case TASK_REDUCE:
      *consumer = (Consumer){CONSUMER_REDUCE, .task.reduce = *(const ReduceTask *)step->task};
      consumer->task.reduce.x.starts.data = NULL;
      return &((const ReduceTask *)step->task)->x.starts;
    case TASK_SOFTMAX:
      *consumer = (Consumer){CONSUMER_SOFTMAX, .task.softmax = *(const SoftmaxTask *)step->task};
      consumer->task.softmax.x.starts.data = NULL;
      return &((const SoftmaxTask *)step->task)->x.starts;
    case TASK_NORM:
      *consumer = (Consumer){CONSUMER_NORM, .task.norm = *(const NormTask *)step->task};
      consumer->task.norm.x.data = NULL;
      return &((const NormTask *)step->task)->x;
    default: return NULL;
  }
}

// Whether the consumer reads each element of the row-major array that the port stores, from the first on.
static bool stores_input(const Port *port, const BufferAccess *input, const Layout *x) {
  Extent extent = input->extent;
  return port->writes && port->buffer == input->buffer && layout_is_contiguous(&port->layout) &&
         port->extent.begin == extent.begin && port->extent.end == extent.end &&
         layout_nbytes(&input->layout) == extent.end - extent.begin && x->data == port->layout.data &&
         x->dtype == port->layout.dtype && extent.begin % CONSUMER_ALIGNMENT == 0;
}

// Describes the formula with the step as its consumer, whose first access is its input. Returns the number of
// accesses, or 0 if the two cannot be one kernel.
static size_t describe_consumed(Fuser *fuser, Formula *formula, const Step *step) {
  Consumer consumer;
  const Layout *x = describe_consumer(&consumer, fuser, step);
  if (!x || step->access_count > MAX_CONSUMER_ACCESSES) return 0;
  Step others = {.accesses = step->accesses + 1, .access_count = step->access_count - 1};
  int at = 0;
  while (at < formula->port_count && !stores_input(&formula->ports[at], step->accesses, x)) at++;
  if (at == formula->port_count || formula_conflicts(formula, &others)) return 0;
  consumer.node = formula->ports[at].node;
  if (!is_needed_after(formula->ports[at].buffer, step->number)) formula_remove_port(formula, at);
  size_t count = describe(fuser, formula);
  fuser->task.consumer = consumer;
  for (size_t i = 0; i < others.access_count; i++) fuser->accesses[count++] = others.accesses[i];
  return can_run(fuser) ? count : 0;
}

// The same for a norm together with the product after it. Nothing else may read the norm's result, since that
// is never stored.
static size_t describe_normed_product(Fuser *fuser, Formula *formula, const Step *norm, const Step *next) {
  if (norm->kind != TASK_NORM || !next || next->lane != norm->lane || !rounds_activations(fuser, next))
    return 0;
  FusedProduct product = *(const FusedProduct *)next->task;
  const Buffer *normed = next->accesses->buffer;
  if (!product_join_norm(&product, &(StepAccess){0}, norm->task) || is_needed_after(normed, next->number) ||
      norm->access_count + next->access_count - 2 > MAX_CONSUMER_ACCESSES)
    return 0;
  BufferAccess accesses[MAX_CONSUMER_ACCESSES];
  Step both = {.number = norm->number, .kind = next->kind, .task = &product, .accesses = accesses};
  for (size_t i = 0; i + 1 < norm->access_count; i++) accesses[both.access_count++] = norm->accesses[i];
  for (size_t i = 1; i < next->access_count; i++) accesses[both.access_count++] = next->accesses[i];
  for (size_t i = 0; i < both.access_count; i++) {
    if (accesses[i].buffer == normed) return 0;
  }
  return describe_consumed(fuser, formula, &both);
}

// Makes the step the consumer of a copy of the formula, with the `next` step if it can, and returns the
// number of accesses, or 0.
static size_t consume(Fuser *fuser, Formula *consumed, const Formula *formula, Step *step, Step *next) {
  if (step->kernel != step) return 0;
  *consumed = *formula;
  size_t count = describe_normed_product(fuser, consumed, step, next);
  if (!count) {
    next = NULL;
    *consumed = *formula;
    count = describe_consumed(fuser, consumed, step);
  }
  consumed->steps[consumed->step_count++] = step;
  if (next) consumed->steps[consumed->step_count++] = next;
  return count;
}

// For a step that has no formula. It is the consumer of one of those that it closes, at most.
static tycho_status add_other(Fuser *fuser, Step *step, Step *next) {
  for (int at = fuser->open_count; at-- > 0;) {
    if (!formula_conflicts(fuser->open[at], step)) continue;
    Formula *consumed = fuser->open[MAX_OPEN + 1];
    size_t access_count = consume(fuser, consumed, fuser->open[at], step, next);
    if (!access_count) {
      TRY(close_formula(fuser, at));
      continue;
    }
    TRY(add_kernel(fuser, consumed, access_count));
    forget(fuser, at);
  }
  return TYCHO_OK;
}

static void swap(Formula **a, Formula **b) {
  Formula *first = *a;
  *a = *b;
  *b = first;
}

// The step's formula is the first spare one.
static tycho_status add_elementwise(Fuser *fuser, const Step *step) {
  int64_t most_recomputed = fuser->backend->has_cheap_launches ? 1 << 9 : 1 << 16;
  for (int at = fuser->open_count; at-- > 0;) {
    if (!formula_conflicts(fuser->open[at], step)) continue;
    Formula **own = &fuser->open[fuser->open_count];
    if (formula_merge(own[1], fuser->open[at], own[0], most_recomputed)) {
      swap(&own[0], &own[1]);
      forget(fuser, at);
    } else {
      TRY(close_formula(fuser, at));
    }
  }
  return ++fuser->open_count > MAX_OPEN ? close_formula(fuser, 0) : TYCHO_OK;
}

// Nothing moves past a wait, the work of another lane, or code that may touch more than it declares.
static tycho_status fuse_all(Fuser *fuser, Steps steps) {
  int lane = 0;
  for (size_t at = 0; at < steps.count; at++) {
    Step *kernel = kernel_at(steps.items[at]);
    if (!kernel) continue;
    if (kernel->kind == TASK_OTHER || kernel->lane != lane) TRY(close_all(fuser));
    lane = kernel->lane;
    bool has_formula = formula_of_step(fuser->open[fuser->open_count], kernel);
    Step *next = at + 1 < steps.count ? kernel_at(steps.items[at + 1]) : NULL;
    TRY(has_formula ? add_elementwise(fuser, kernel) : add_other(fuser, kernel, next));
  }
  return close_all(fuser);
}

// A lone step as an expression, or nothing if it cannot be one.
static tycho_status add_alone(Fuser *fuser, Step *step) {
  Formula *formula = fuser->open[0];
  size_t count = formula_of_step(formula, step) ? describe(fuser, formula) : 0;
  return count && can_run(fuser) ? add_kernel(fuser, formula, count) : TYCHO_OK;
}

// An expression can be a link of a chain, and a step's own kernel cannot. So a lone step between two links is
// worth compiling after all.
static tycho_status bridge_links(Fuser *fuser, Steps steps, Target target) {
  Step *between = NULL;
  bool follows_link = false;
  for (size_t at = 0; at < steps.count; at++) {
    Step *kernel = kernel_at(steps.items[at]);
    if (!kernel) continue;
    bool is_link = can_be_link(target, kernel, &(Constants){0});
    if (is_link && between) TRY(add_alone(fuser, between));
    between = follows_link && !is_link ? kernel : NULL;
    follows_link = is_link;
  }
  return TYCHO_OK;
}

tycho_status fuse_expressions(StepList *list, Steps steps, Target target) {
  if (steps.count < 2) return TYCHO_OK;
  Fuser *fuser = malloc(sizeof *fuser);
  if (!fuser) return OUT_OF_HOST_MEMORY();
  fuser->list = list;
  fuser->backend = target.backend;
  fuser->device = target.device;
  fuser->open_count = 0;
  for (int i = 0; i < MAX_OPEN + 2; i++) fuser->open[i] = &fuser->formulas[i];
  tycho_status status = fuse_all(fuser, steps);
  if (!status) status = bridge_links(fuser, steps, target);
  free(fuser);
  return status;
}
