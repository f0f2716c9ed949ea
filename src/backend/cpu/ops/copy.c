// Copies and casts.
#include <stdlib.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/runtime/parallel.h"

enum {
  GRAIN_BYTES = 128 << 10,
  TILE_SIDE = 64,  // of a transposition: it uses whole cache lines on both sides
  TILE_AREA = TILE_SIDE * TILE_SIDE,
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
  return cpu_enqueue_light(queue, (int64_t)(size / BYTES_PER_STEP), copy_bytes, &copy, sizeof copy);
}

// The last two axes of both layouts, cut into tiles of `height` rows and `width` columns.
typedef struct Tiling {
  Layout dst, src;
  bool transposes;
  int64_t rows, columns, height, width, down, across;
} Tiling;

static Plane tile_of(const Layout *layout, const Tiling *tiling, int64_t tile) {
  int64_t band = tile / tiling->across, matrix = band / tiling->down;
  int64_t row = (band - matrix * tiling->down) * tiling->height,
          column = (tile - band * tiling->across) * tiling->width;
  return (Plane){run_at(layout, (matrix * tiling->rows + row) * tiling->columns + column, tiling->width),
                 layout->strides[layout->shape.rank - 2] * dtype_size(layout->dtype),
                 least_of(tiling->height, tiling->rows - row)};
}

// Reads the source in its own order first. Its rows may all compete for one set of the cache.
static void transpose_tile(Plane dst, Plane src) {
  uint64_t buffer[TILE_AREA];
  Plane staged = {run_of(buffer, dst.row.dtype, dst.rows), dst.rows * dtype_size(dst.row.dtype),
                  dst.row.length};
  plane_convert(staged, plane_transposed(src));
  plane_convert(dst, plane_transposed(staged));
}

static void copy_tiles(const void *context, int64_t begin, int64_t end) {
  const Tiling *tiling = context;
  bool is_staged = tiling->transposes && least_of(tiling->height, tiling->width) >= TILE_SIDE / 4;
  for (int64_t tile = begin; tile < end; tile++) {
    Plane dst = tile_of(&tiling->dst, tiling, tile), src = tile_of(&tiling->src, tiling, tile);
    (is_staged ? transpose_tile : plane_convert)(dst, src);
  }
}

// Makes the axis along which the source is densest the one before the last, unless it is the last.
static bool arrange_transposition(Tiling *tiling) {
  const int64_t *strides = tiling->src.strides;
  int last = tiling->src.shape.rank - 1, densest = last;
  for (int axis = 0; axis < last; axis++) {
    if (strides[axis] && llabs(strides[axis]) < llabs(strides[densest])) densest = axis;
  }
  if (densest == last) return false;
  layout_swap_axes(&tiling->dst, densest, last - 1);
  layout_swap_axes(&tiling->src, densest, last - 1);
  return true;
}

static void copy(const void *arguments) {
  const CopyTask *task = arguments;
  Tiling tiling = {.dst = task->dst, .src = task->src};
  tiling.transposes = arrange_transposition(&tiling);
  if (task->dst.shape.rank == 1) {
    layout_insert_axis(&tiling.dst, 0, 1);
    layout_insert_axis(&tiling.src, 0, 1);
  }
  int last = tiling.dst.shape.rank - 1;
  tiling.rows = tiling.dst.shape.dims[last - 1];
  tiling.columns = tiling.dst.shape.dims[last];
  int64_t widest = tiling.transposes ? TILE_AREA / least_of(tiling.rows, TILE_SIDE) : TILE_AREA;
  tiling.width = least_of(tiling.columns, widest);
  tiling.height = least_of(tiling.rows, TILE_AREA / tiling.width);
  tiling.down = (tiling.rows + tiling.height - 1) / tiling.height;
  tiling.across = (tiling.columns + tiling.width - 1) / tiling.width;
  int64_t tiles = layout_count(&tiling.dst) / (tiling.rows * tiling.columns) * tiling.down * tiling.across;
  cpu_parallel(tiles, GRAIN_BYTES / (int64_t)sizeof(double) / (tiling.height * tiling.width), copy_tiles,
               &tiling);
}

tycho_status cpu_copy(Queue queue, const CopyTask *task, void *workspace, IndexFault *fault) {
  if (task->dst.dtype != task->src.dtype) return cpu_enqueue(queue, copy, task, sizeof *task);
  return cpu_enqueue_light(queue, layout_count(&task->dst), copy, task, sizeof *task);
}
