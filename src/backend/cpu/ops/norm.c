// layer_norm and rms_norm, in float64 for every dtype.
#include "backend/cpu/cpu.h"
#include "backend/cpu/floats.h"
#include "backend/cpu/runtime/parallel.h"

enum { ELEMENTS_PER_THREAD = 4096 };

static void normalize_rows(const void *context, int64_t begin, int64_t end) {
  const NormTask *task = context;
  tycho_dtype dtype = task->x.dtype;
  int64_t width = task->x.shape.dims[1];
  for (int64_t row = begin; row < end; row++) {
    const char *x = layout_address(&task->x, row * width);
    char *out = layout_address(&task->out, row * width);
    double mean = 0, squares = 0;
    for (int64_t i = 0; task->centered && i < width; i++) mean += float_at(x, dtype, i);
    mean /= (double)width;
    for (int64_t i = 0; i < width; i++) {
      double deviation = float_at(x, dtype, i) - mean;
      squares += deviation * deviation;
    }
    double scale = 1 / sqrt(squares / (double)width + task->eps);
    for (int64_t i = 0; i < width; i++) {
      double value = (float_at(x, dtype, i) - mean) * scale;
      if (task->weight) value *= float_at(task->weight, dtype, i);
      if (task->bias) value += float_at(task->bias, dtype, i);
      float_set(out, dtype, i, value);
    }
  }
}

static void normalize(const void *arguments) {
  const NormTask *task = arguments;
  const int64_t *dims = task->x.shape.dims;
  cpu_parallel(dims[0], 1 + ELEMENTS_PER_THREAD / dims[1], normalize_rows, task);
}

tycho_status cpu_norm(Queue queue, const NormTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, normalize, task, sizeof *task);
}
