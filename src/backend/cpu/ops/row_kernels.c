// Scans, softmax, norms and RoPE: queues each, and divides its rows among the threads.
#include "backend/cpu/ops/row_kernels.h"

#include "backend/cpu/cpu.h"

static void scan(const void *arguments) {
  const ScanTask *task = arguments;
  tiles_in_parallel(&task->out, &task->x, SIMD_CHOOSE(scan_tile), task);
}

tycho_status cpu_scan(Queue queue, const ScanTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, scan, task, sizeof *task);
}

static void softmax(const void *arguments) {
  const SoftmaxTask *task = arguments;
  tiles_in_parallel(&task->out, &task->x, SIMD_CHOOSE(softmax_tile), task);
}

tycho_status cpu_softmax(Queue queue, const SoftmaxTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, softmax, task, sizeof *task);
}

static void norm(const void *arguments) {
  const NormTask *task = arguments;
  const int64_t *dims = task->x.shape.dims;
  cpu_parallel(dims[0], TILE_GRAIN / 2 / dims[1], SIMD_CHOOSE(norm_rows), task);
}

tycho_status cpu_norm(Queue queue, const NormTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, norm, task, sizeof *task);
}

static void rope(const void *arguments) {
  const RopeTask *task = arguments;
  const int64_t *dims = task->x.shape.dims;
  cpu_parallel(dims[0], TILE_GRAIN / 2 / (dims[1] * dims[2]), SIMD_CHOOSE(rope_tokens), task);
}

tycho_status cpu_rope(Queue queue, const RopeTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, rope, task, sizeof *task);
}
