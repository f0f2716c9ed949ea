// The kernels that can be links of a chain, as chain.cuh describes it.
#include "backend/cuda/gemm/product.h"
#include "backend/cuda/jit/generated.h"
#include "backend/cuda/ops/program.h"

static bool accepts_product(const FusedProduct *t, Constants *constants) {
  *constants =
      (Constants){{t->b.data, t->bias, t->norm.weight, t->norm.bias, t->angles.positions.data,
                   t->angles.frequencies, t->lookups[0].entries, t->lookups[1].entries, t->result_norm.weight,
                   t->result_norm.bias, t->final_norm.weight, t->final_norm.bias, t->head_norms[0].weight,
                   t->head_norms[0].bias, t->head_norms[1].weight, t->head_norms[1].bias,
                   t->indexed.index.data, t->indexed.scales.data, t->residual.norm.weight}};
  return true;
}

static bool accepts_attention(const AttentionTask *t, Constants *constants) {
  *constants = (Constants){{t->length.data, t->pages.data, t->offsets.data, t->sinks.data}};
  return cuda_attention_chains(t);
}

// A small softmax, such as a router's, joins a chain as the consumer of an expression that only loads.
static bool accepts_softmax(const SoftmaxTask *t) {
  enum { MOST_ELEMENTS = 1 << 12 };
  const Layout *starts = &t->x.starts;
  int64_t rows = layout_count(starts);
  bool is_row_major =
      t->x.stride == 1 && (rows == 1 || (starts->shape.rank == 1 && starts->strides[0] == t->x.length));
  return is_row_major && rows * t->x.length <= MOST_ELEMENTS &&
         (uintptr_t)starts->data % WIDEST_LOAD_BYTES == 0 && cuda_can_generate();
}

static tycho_status launch_softmax(Queue queue, const SoftmaxTask *t, void *workspace, Chaining chaining) {
  if (chaining.link == LINK_NONE && !chaining.followed) return cuda_softmax(queue, t, workspace, NULL);
  const Layout *starts = &t->x.starts;
  ExpressionTask loading = {
      .node_count = 1,
      .input_count = 1,
      .nodes = {{.kind = NODE_LOAD, .dtype = starts->dtype}},
      .arrays = {{starts->data, starts->dtype, {1, {layout_count(starts) * t->x.length}}, {1}}},
      .consumer = {CONSUMER_SOFTMAX, .task.softmax = *t}};
  return cuda_chained_expression(queue, &loading, workspace, chaining);
}

bool cuda_link_accepts(int device, TaskKind kind, const void *task, Constants *constants) {
  if (!cuda_has_chains(device)) return false;
  switch (kind) {
    case TASK_PRODUCT: return accepts_product(task, constants);
    case TASK_ATTENTION: return accepts_attention(task, constants);
    case TASK_EXPRESSION: return ((const ExpressionTask *)task)->consumer.kind != CONSUMER_PRODUCT;
    case TASK_SOFTMAX: return accepts_softmax(task);
    case TASK_TOPK: return cuda_topk_chains(task);
    default: return false;
  }
}

tycho_status cuda_link_launch(Queue queue, TaskKind kind, const void *task, void *workspace,
                              IndexFault *fault, Chaining chaining) {
  switch (kind) {
    case TASK_PRODUCT: return launch_product(queue, task, workspace, chaining);
    case TASK_ATTENTION: return cuda_chained_attention(queue, task, workspace, fault, chaining);
    case TASK_EXPRESSION: return cuda_chained_expression(queue, task, workspace, chaining);
    case TASK_SOFTMAX: return launch_softmax(queue, task, workspace, chaining);
    case TASK_TOPK: return cuda_chained_topk(queue, task, workspace, chaining);
    default: return FAIL(UNSUPPORTED, "a kernel of kind %d cannot be a link of a chain", (int)kind);
  }
}
