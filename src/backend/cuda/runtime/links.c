// The kernels that can be links of a chain, as chain.cuh describes it.
#include "backend/cuda/gemm/product.h"
#include "backend/cuda/ops/program.h"

// Before the driver of CUDA 12.3 a graph cannot hold such a dependency.
bool cuda_has_chains(int device) {
#ifdef TYCHO_CUDA_OLD_PTX
  return false;  // the kernels may have been compiled from PTX that lacks the waits
#endif
  int version = 0;
  return cuda_generation(device) >= 9 && cudaDriverGetVersion(&version) == cudaSuccess && version >= 12030;
}

static bool accepts_product(const FusedProduct *t, Constants *constants) {
  *constants = (Constants){
      {t->b.data, t->bias, t->norm.weight, t->norm.bias, t->angles.positions.data, t->angles.frequencies,
       t->lookups[0].entries, t->lookups[1].entries, t->result_norm.weight, t->result_norm.bias,
       t->final_norm.weight, t->final_norm.bias, t->head_norms[0].weight, t->head_norms[0].bias,
       t->head_norms[1].weight, t->head_norms[1].bias, t->indexed.index.data, t->indexed.scales.data}};
  return true;
}

static bool accepts_attention(const AttentionTask *t, Constants *constants) {
  *constants = (Constants){{t->length.data, t->pages.data, t->sinks.data}};
  return cuda_attention_chains(t);
}

bool cuda_link_accepts(int device, TaskKind kind, const void *task, Constants *constants) {
  if (!cuda_has_chains(device)) return false;
  switch (kind) {
    case TASK_PRODUCT: return accepts_product(task, constants);
    case TASK_ATTENTION: return accepts_attention(task, constants);
    case TASK_EXPRESSION: return true;
    default: return false;
  }
}

tycho_status cuda_link_launch(Queue queue, TaskKind kind, const void *task, void *workspace,
                              IndexFault *fault, Chaining chaining) {
  switch (kind) {
    case TASK_PRODUCT: return launch_product(queue, task, workspace, chaining);
    case TASK_ATTENTION: return cuda_chained_attention(queue, task, workspace, fault, chaining);
    case TASK_EXPRESSION: return cuda_chained_expression(queue, task, workspace, chaining);
    default: return FAIL(UNSUPPORTED, "a kernel of kind %d cannot be a link of a chain", (int)kind);
  }
}
