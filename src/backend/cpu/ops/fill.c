// Constants, evenly spaced values and random numbers.
#include "backend/cpu/ops/fill.h"

#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/convert.h"
#include "backend/cpu/runtime/parallel.h"

enum { CONSTANT_GRAIN = 32 << 10, COMPUTED_GRAIN = 8 << 10 };

void run_repeat(Run run, uint64_t pattern) {
  int64_t size = dtype_size(run.dtype);
  if (run.stride != size) {
    run_copy(run, (Run){(char *)&pattern, run.dtype, 0, run.length});
  } else if (pattern == (uint8_t)pattern * (UINT64_MAX / UINT8_MAX)) {
    memset(run.data, (uint8_t)pattern, (size_t)(run.length * size));
  } else {
    SIMD_CHOOSE(repeat_pattern)(run.data, (size_t)(run.length * size), pattern);
  }
}

static void fill_constant(const void *context, int64_t begin, int64_t end) {
  const FillTask *task = context;
  while (begin < end) {
    Run dst = run_at(&task->dst, begin, end - begin);
    run_repeat(dst, task->as.pattern);
    begin += dst.length;
  }
}

static void fill(const void *arguments) {
  const FillTask *task = arguments;
  if (task->kind == FILL_CONSTANT) {
    cpu_parallel(layout_count(&task->dst), CONSTANT_GRAIN, fill_constant, task);
  } else {
    cpu_parallel(layout_count(&task->dst), COMPUTED_GRAIN, SIMD_CHOOSE(fill_computed), task);
  }
}

tycho_status cpu_fill(Queue queue, const FillTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, fill, task, sizeof *task);
}
