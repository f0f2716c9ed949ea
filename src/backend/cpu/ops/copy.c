// Copies and casts.
#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/runtime/parallel.h"

enum {
  GRAIN_BYTES = 128 << 10,
  TILE = 64,  // of a transposition: it uses whole cache lines on both sides
};

typedef struct ByteCopy {
  char *dst;
  const char *src;
  size_t size;
} ByteCopy;

static void copy_some_bytes(const void *context, int64_t begin, int64_t end) {
  const ByteCopy *copy = context;
  memmove(copy->dst + begin, copy->src + begin, (size_t)(end - begin));
}

static void copy_bytes(const void *arguments) {
  const ByteCopy *copy = arguments;
  uintptr_t dst = (uintptr_t)copy->dst, src = (uintptr_t)copy->src;
  bool overlaps = extents_overlap((Extent){dst, dst + copy->size}, (Extent){src, src + copy->size});
  cpu_parallel((int64_t)copy->size, overlaps ? INT64_MAX : GRAIN_BYTES, copy_some_bytes, copy);
}

tycho_status cpu_copy_bytes(Queue queue, void *dst, const void *src, size_t size) {
  ByteCopy copy = {dst, src, size};
  return cpu_enqueue(queue, copy_bytes, &copy, sizeof copy);
}

static void copy_positions(const void *context, int64_t begin, int64_t end) {
  const CopyTask *task = context;
  while (begin < end) {
    Run dst = run_at(&task->dst, begin, end - begin);
    run_convert(dst, run_at(&task->src, begin, end - begin));
    begin += dst.length;
  }
}

static int64_t row_length(const Layout *layout) {
  return layout->shape.dims[layout->shape.rank - 1];
}

static void copy_rows_in_tiles(const void *context, int64_t begin, int64_t end) {
  const CopyTask *task = context;
  int64_t length = row_length(&task->dst);
  for (int64_t top = begin; top < end; top += TILE) {
    for (int64_t column = 0; column < length; column += TILE) {
      for (int64_t row = top; row < end && row < top + TILE; row++) {
        int64_t position = row * length + column;
        run_convert(run_at(&task->dst, position, TILE), run_at(&task->src, position, TILE));
      }
    }
  }
}

static void copy(const void *arguments) {
  const CopyTask *task = arguments;
  int rank = task->src.shape.rank;
  int64_t count = layout_count(&task->dst);
  if (rank > 1 && task->src.strides[rank - 2] == 1 && row_length(&task->dst) > TILE) {
    cpu_parallel(count / row_length(&task->dst), TILE, copy_rows_in_tiles, task);
  } else {
    cpu_parallel(count, GRAIN_BYTES / sizeof(double), copy_positions, task);
  }
}

tycho_status cpu_copy(Queue queue, const CopyTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, copy, task, sizeof *task);
}
