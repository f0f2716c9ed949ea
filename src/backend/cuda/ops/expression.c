// Fused expressions: chooses the kernel that runs the program.
#include "backend/cuda/gemm/float8.h"
#include "backend/cuda/ops/program.h"

// A thread takes whole vectors of the widest dtype. With eight lanes a long chain is bound by its
// instructions, so a thread with little to load takes a second vector, which halves the cost of its setup.
static tycho_status store_outputs(Queue queue, const Producer *producer) {
  enum { THREADS = 256, MOST_LANES = 8, ENOUGH_BYTES = 32 };
  const ExpressionTask *task = producer->task;
  int64_t widest = WIDEST_LOAD_BYTES / MOST_LANES, loaded = 0;
  for (int i = 0; i < expression_array_count(task); i++) {
    const Layout *layout = &task->arrays[i];
    int64_t size = layout->strides[layout->shape.rank - 1] ? dtype_size(layout->dtype) : 0;
    if (size > widest) widest = size;
    if (i < task->input_count && layout->strides[0]) loaded += size;
  }
  int64_t lanes = WIDEST_LOAD_BYTES / widest,
          depth = lanes == MOST_LANES && loaded * lanes < ENOUGH_BYTES ? 2 : 1;
  int64_t count = layout_count(task->arrays), per_block = lanes * depth * THREADS;
  ProgramKernel kernel = {"backend/cuda/ops/expression.cuh", "expression_kernel", "Index", (int)depth,
                          (int)lanes};
  LaunchShape shape = {.blocks = (unsigned)((count + per_block - 1) / per_block), .threads = THREADS};
  return cuda_launch_program(queue, producer, &kernel, shape, (void *[]){NULL, &count});
}

tycho_status cuda_chained_expression(Queue queue, const ExpressionTask *task, void *workspace,
                                     Chaining chaining) {
  Producer producer = {task, chaining};
  if (task->consumer.kind == CONSUMER_NONE) return store_outputs(queue, &producer);
  Consumer consumer = consumer_at_origin(&task->consumer);
  switch (consumer.kind) {
    case CONSUMER_REDUCE: return cuda_reduce_from(queue, &consumer.task.reduce, workspace, &producer);
    case CONSUMER_SOFTMAX: return cuda_softmax_from(queue, &consumer.task.softmax, workspace, &producer);
    case CONSUMER_PRODUCT: return cuda_float8_from(queue, &consumer.task.product, workspace, &producer);
    default: return cuda_norm_from(queue, &consumer.task.norm, &producer);
  }
}

size_t cuda_expression_workspace(const ExpressionTask *task) {
  Consumer consumer = consumer_at_origin(&task->consumer);
  switch (consumer.kind) {
    case CONSUMER_REDUCE: return cuda_reduce_workspace(&consumer.task.reduce);
    case CONSUMER_SOFTMAX: return cuda_softmax_workspace(&consumer.task.softmax);
    default: return 0;
  }
}

tycho_status cuda_expression(Queue queue, const ExpressionTask *task, void *workspace, IndexFault *fault) {
  return cuda_chained_expression(queue, task, workspace, UNCHAINED);
}
