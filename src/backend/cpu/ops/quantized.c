// Making quantised rows and taking them apart, with the rows spread over the cores.
#include "backend/cpu/ops/quantized.h"

#include "backend/cpu/cpu.h"
#include "backend/cpu/runtime/parallel.h"

typedef void RowLoop(const void *task, int64_t begin, int64_t end);

// Every task starts with its rows.
typedef struct RowJob {
  RowLoop *loop;
  union {
    QuantizedRows rows;
    PackTask largest;
  } task;
} RowJob;

static void run_rows(const void *arguments) {
  enum { GRAIN = 1 << 14 };
  const RowJob *job = arguments;
  cpu_parallel(job->task.rows.count, GRAIN / job->task.rows.k, job->loop, &job->task);
}

static tycho_status enqueue_rows(Queue queue, RowLoop *loop, const void *task, size_t size) {
  RowJob job;
  job.loop = loop;
  memcpy(&job.task, task, size);
  return cpu_enqueue(queue, run_rows, &job, offsetof(RowJob, task) + size);
}

static void unpack_rows(const void *context, int64_t begin, int64_t end) {
  const UnpackTask task = *(const UnpackTask *)context;
  for (int64_t row = begin; row < end; row++) {
    for (int block = 0; block < quantized_blocks(task.rows.k); block++)
      unpack_block(task.rows.layout, &task, row, block);
  }
}

tycho_status cpu_quantize(Queue queue, const QuantizeTask *task, void *workspace, IndexFault *fault) {
  return enqueue_rows(queue, SIMD_CHOOSE(quantize_rows), task, sizeof *task);
}

tycho_status cpu_dequantize(Queue queue, const QuantizeTask *task, void *workspace, IndexFault *fault) {
  return enqueue_rows(queue, SIMD_CHOOSE(dequantize_rows), task, sizeof *task);
}

tycho_status cpu_pack_fields(Queue queue, const PackTask *task, void *workspace, IndexFault *fault) {
  return enqueue_rows(queue, pack_rows, task, sizeof *task);
}

tycho_status cpu_unpack_fields(Queue queue, const UnpackTask *task, void *workspace, IndexFault *fault) {
  return enqueue_rows(queue, unpack_rows, task, sizeof *task);
}

tycho_status cpu_widen(Queue queue, const WidenTask *task, void *workspace, IndexFault *fault) {
  return enqueue_rows(queue, SIMD_CHOOSE(widen_rows), task, sizeof *task);
}
