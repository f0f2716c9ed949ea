// Fused expressions. A softmax or a norm gets a few rows at a time in its own output, and then works in place
// while they are still in the cache. A reduction asks for each of its tiles.
#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/evaluator.h"
#include "backend/cpu/ops/reduce.h"
#include "backend/cpu/ops/row_kernels.h"

// A task has several kilobytes, most of them unused. Queuing them all would cost more than a small kernel.
typedef struct ExpressionJob {
  void *workspace;
  int node_count, input_count, output_count;
  ConsumerKind consumer;
  uint8_t stored[EXPRESSION_MAX_ARRAYS];
  char packed[sizeof(ExpressionTask)];  // the nodes and the arrays that are in use, and the consumer if any
} ExpressionJob;

// Returns the size of the job.
static size_t pack(ExpressionJob *job, const ExpressionTask *task) {
  job->node_count = task->node_count;
  job->input_count = task->input_count;
  job->output_count = task->output_count;
  job->consumer = task->consumer.kind;
  memcpy(job->stored, task->stored, sizeof job->stored);
  char *end = mempcpy(job->packed, task->nodes, (size_t)task->node_count * sizeof *task->nodes);
  end = mempcpy(end, task->arrays, (size_t)expression_array_count(task) * sizeof *task->arrays);
  if (job->consumer != CONSUMER_NONE) end = mempcpy(end, &task->consumer, sizeof task->consumer);
  return (size_t)(end - (char *)job);
}

static void unpack(ExpressionTask *task, const ExpressionJob *job) {
  task->node_count = job->node_count;
  task->input_count = job->input_count;
  task->output_count = job->output_count;
  task->consumer.kind = job->consumer;
  memcpy(task->stored, job->stored, sizeof task->stored);
  size_t node_bytes = (size_t)task->node_count * sizeof *task->nodes;
  size_t array_bytes = (size_t)expression_array_count(task) * sizeof *task->arrays;
  memcpy(task->nodes, job->packed, node_bytes);
  memcpy(task->arrays, job->packed + node_bytes, array_bytes);
  if (job->consumer == CONSUMER_NONE) return;
  memcpy(&task->consumer, job->packed + node_bytes + array_bytes, sizeof task->consumer);
  task->consumer = consumer_at_origin(&task->consumer);
}

static void store_positions(const void *context, int64_t begin, int64_t end) {
  evaluate_positions(context, begin, end);
}

static void softmax_of_tile(const void *context, const Tile *out, const Tile *x) {
  const Evaluator *evaluator = context;
  evaluate_plane(evaluator, tile_plane(out), tile_plane(x));
  SIMD_CHOOSE(softmax_tile)(&evaluator->task->consumer.task.softmax, out, out);
}

static Plane rows_of(const Layout *layout, int64_t first, int64_t count) {
  int64_t pitch = layout->strides[0] * dtype_size(layout->dtype);
  return (Plane){run_of(layout->data + first * pitch, layout->dtype, layout->shape.dims[1]), pitch, count};
}

static void norm_of_rows(const void *context, int64_t begin, int64_t end) {
  const Evaluator *evaluator = context;
  const NormTask *task = &evaluator->task->consumer.task.norm;
  NormTask in_place = *task;
  in_place.x = task->out;
  int64_t step = pieces_of(TILE_GRAIN / 4, task->x.shape.dims[1]);
  for (int64_t first = begin; first < end; first += step) {
    int64_t count = least_of(step, end - first);
    evaluate_plane(evaluator, rows_of(&task->out, first, count), rows_of(&task->x, first, count));
    SIMD_CHOOSE(norm_rows)(&in_place, first, first + count);
  }
}

static void expression(const void *arguments) {
  const ExpressionJob *job = arguments;
  ExpressionTask task;
  unpack(&task, job);
  const Consumer *consumer = &task.consumer;
  Evaluator evaluator;
  evaluator_open(&evaluator, &task);
  switch (consumer->kind) {
    case CONSUMER_PRODUCT: break;  // this backend never rounds activations
    case CONSUMER_NONE:
      cpu_parallel(layout_count(task.arrays), evaluator.grain, store_positions, &evaluator);
      break;
    case CONSUMER_REDUCE: reduce_evaluated(&consumer->task.reduce, job->workspace, &evaluator); break;
    case CONSUMER_SOFTMAX:
      tiles_in_parallel(&consumer->task.softmax.out, &consumer->task.softmax.x, softmax_of_tile, &evaluator);
      break;
    case CONSUMER_NORM: {
      const int64_t *dims = consumer->task.norm.x.shape.dims;
      cpu_parallel(dims[0], evaluator.grain / dims[1], norm_of_rows, &evaluator);
      break;
    }
  }
}

size_t cpu_expression_workspace(const ExpressionTask *task) {
  return task->consumer.kind == CONSUMER_REDUCE ? cpu_reduce_workspace(&task->consumer.task.reduce) : 0;
}

tycho_status cpu_expression(Queue queue, const ExpressionTask *task, void *workspace, IndexFault *fault) {
  ExpressionJob job;
  job.workspace = workspace;
  return cpu_enqueue(queue, expression, &job, pack(&job, task));
}
