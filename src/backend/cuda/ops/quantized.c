// Launching the kernels of quantized.cuh.
#include "backend/cuda/ops/quantized.h"

#include <inttypes.h>
#include <stdio.h>

#include "backend/cuda/gemm/finish.h"
#include "backend/cuda/gemm/kernel_name.h"

typedef struct RowKernel {
  const char *name;
  const char *argument;  // its second template argument, or NULL
  int per_row;           // threads
  int rows_per_thread;
  bool across_rows;
} RowKernel;

// Every task starts with its rows.
static tycho_status launch_rows(Queue queue, const void *task, RowKernel kernel) {
  enum { MOST_THREADS = 1 << 30 };
  const QuantizedRows *rows = task;
  char name[96];
  (void)snprintf(name, sizeof name, "%s<%" PRIu64 "%s%s>", kernel.name, quantized_key(rows->layout),
                 kernel.argument ? ", " : "", kernel.argument ? kernel.argument : "");
  DeviceFunction *function = NULL;
  TRY(cuda_generate(&function, queue.device, "#include \"backend/cuda/ops/quantized.cuh\"", name));
  int64_t total = pieces_in(rows->count, kernel.rows_per_thread);
  for (int64_t first = 0, most = MOST_THREADS / kernel.per_row; first < total; first += most) {
    int64_t count = total - first < most ? total - first : most;
    RowThreads threads = {first, (unsigned)count, (unsigned)kernel.per_row, kernel.across_rows};
    LaunchShape shape = {.blocks = (unsigned)pieces_in(count * kernel.per_row, QUANTIZED_THREADS),
                         .threads = QUANTIZED_THREADS,
                         .link = LINK_NEVER};
    TRY(cuda_launch_function(queue, function, &shape, (void *[]){(void *)task, &threads}));
  }
  return TYCHO_OK;
}

tycho_status cuda_quantize(Queue queue, const QuantizeTask *task, void *workspace, IndexFault *fault) {
  QuantizedLayout layout = task->rows.layout;
  int threads = quantized_groups(layout, task->rows.k) * quantize_team(layout.group);
  return launch_rows(queue, task,
                     (RowKernel){"quantize", element_type_name(task->floats.dtype), threads, 1, false});
}

tycho_status cuda_dequantize(Queue queue, const QuantizeTask *task, void *workspace, IndexFault *fault) {
  int threads = quantized_blocks(task->rows.k);
  return launch_rows(queue, task,
                     (RowKernel){"dequantize", element_type_name(task->floats.dtype), threads, 1, false});
}

tycho_status cuda_pack_fields(Queue queue, const PackTask *task, void *workspace, IndexFault *fault) {
  return launch_rows(queue, task,
                     (RowKernel){"pack_fields", NULL, quantized_blocks(task->rows.k), PACKED_ROWS,
                                 has_transposed_codes(task)});
}

tycho_status cuda_unpack_fields(Queue queue, const UnpackTask *task, void *workspace, IndexFault *fault) {
  return launch_rows(queue, task,
                     (RowKernel){"unpack_fields", NULL, quantized_blocks(task->rows.k), 1, false});
}

tycho_status cuda_widen(Queue queue, const WidenTask *task, void *workspace, IndexFault *fault) {
  char source[24];
  (void)snprintf(source, sizeof source, "%" PRIu64, quantized_key(task->source.layout));
  return launch_rows(queue, task, (RowKernel){"widen", source, quantized_blocks(task->rows.k), 1, false});
}
