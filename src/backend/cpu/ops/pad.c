// pad, roll and tile, and tril and triu.
#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/fill.h"
#include "backend/cpu/runtime/parallel.h"

enum {
  GRAIN = 16 << 10,
  SHORT_ROW_BYTES = 1024,
  BLOCK = 4 << 10,  // elements in the rows that are padded together, which stay in the first-level cache
};

// Neighbouring positions of an axis whose sources are evenly spaced. `from` is -1 for the constant.
typedef struct Piece {
  int64_t from, step, length;
} Piece;

// The longest piece from `position` on, up to `most` positions.
static Piece piece_at(const PadTask *task, int axis, int64_t position, int64_t most) {
  int64_t length = task->src.shape.dims[axis], at = position - task->before[axis];
  int64_t from = pad_source(task->mode, at, length);
  if ((at >= 0 && at < length) || task->mode == TYCHO_PAD_WRAP)
    return (Piece){from, 1, least_of(most, length - from)};
  if (task->mode == TYCHO_PAD_CONSTANT || task->mode == TYCHO_PAD_EDGE)
    return (Piece){from, 0, at < 0 ? least_of(most, -at) : most};
  int64_t step = pad_source(task->mode, at + 1, length) - from;
  return (Piece){from, step, least_of(most, step > 0 ? length - from : step < 0 ? from + 1 : 1)};
}

// The rows of `src` for up to `most` rows of `dst`. Their data is NULL if they are all padding.
static Plane source_rows(const PadTask *task, int64_t row, int64_t most) {
  int last = task->dst.shape.rank - 1;
  int64_t size = dtype_size(task->src.dtype), offset = 0;
  Plane rows = {{NULL, task->src.dtype, task->src.strides[last] * size, 0}, 0, 1};
  for (int axis = last - 1; axis >= 0; axis--) {
    int64_t dim = task->dst.shape.dims[axis], position = row % dim;
    Piece piece = piece_at(task, axis, position, least_of(most, dim - position));
    if (axis == last - 1) {
      rows.pitch = piece.step * task->src.strides[axis] * size;
      rows.rows = piece.length;
    }
    if (piece.from < 0) return rows;
    offset += piece.from * task->src.strides[axis];
    row /= dim;
  }
  rows.row.data = task->src.data + offset * size;
  return rows;
}

// Writes the rows a piece at a time, from `column` on. That spreads the cost of finding a piece over many
// short rows.
static void pad_rows(const PadTask *task, Plane dst, Plane src, int64_t column) {
  uint64_t pattern = task->pattern;
  for (int64_t left = dst.row.length; left;) {
    Piece piece =
        src.row.data ? piece_at(task, task->dst.shape.rank - 1, column, left) : (Piece){-1, 0, left};
    Plane from = {{(char *)&pattern, src.row.dtype, piece.step * src.row.stride, piece.length}, 0, dst.rows};
    if (piece.from >= 0) {
      from.row.data = src.row.data + piece.from * src.row.stride;
      from.pitch = src.pitch;
    }
    dst.row.length = piece.length;
    plane_convert(dst, from);
    dst.row.data += piece.length * dst.row.stride;
    column += piece.length;
    left -= piece.length;
  }
}

static void pad_positions(const void *context, int64_t begin, int64_t end) {
  const PadTask *task = context;
  int last = task->dst.shape.rank - 1;
  int64_t width = task->dst.shape.dims[last];
  int64_t pitch = last ? task->dst.strides[last - 1] * dtype_size(task->dst.dtype) : 0;
  while (begin < end) {
    Run first = run_at(&task->dst, begin, end - begin);
    int64_t most = first.length < width ? 1 : least_of((end - begin) / width, BLOCK / width + 1);
    Plane src = source_rows(task, begin / width, most);
    pad_rows(task, (Plane){first, pitch, src.rows}, src, begin % width);
    begin += first.length * src.rows;
  }
}

static void pad(const void *arguments) {
  const PadTask *task = arguments;
  cpu_parallel(layout_count(&task->dst), GRAIN, pad_positions, task);
}

tycho_status cpu_pad(Queue queue, const PadTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, pad, task, sizeof *task);
}

// Keeps the columns [low, high) of a row, and zeroes the others.
static inline void keep_columns(Run dst, Run src, int64_t size, int64_t low, int64_t high) {
  low = low < 0 ? 0 : least_of(low, dst.length);
  high = high < low ? low : least_of(high, dst.length);
  if (dst.stride == size && src.stride == size && dst.data != src.data &&
      dst.length * size <= SHORT_ROW_BYTES) {
    // In a short row the calls cost more than the bytes.
    memset(dst.data, 0, (size_t)(dst.length * size));
    memcpy(dst.data + low * size, src.data + low * size, (size_t)((high - low) * size));
    return;
  }
  if (low) run_repeat((Run){dst.data, dst.dtype, dst.stride, low}, 0);
  if (high < dst.length)
    run_repeat((Run){dst.data + high * dst.stride, dst.dtype, dst.stride, dst.length - high}, 0);
  if (low == high || dst.data == src.data) return;
  src.data += low * src.stride;
  run_copy((Run){dst.data + low * dst.stride, dst.dtype, dst.stride, high - low}, src);
}

static void band_positions(const void *context, int64_t begin, int64_t end) {
  const BandTask *task = context;
  int axis = task->dst.shape.rank - 2;
  int64_t height = task->dst.shape.dims[axis], width = task->dst.shape.dims[axis + 1];
  int64_t size = dtype_size(task->dst.dtype);
  while (begin < end) {
    Run dst = run_at(&task->dst, begin, end - begin), src = run_at(&task->src, begin, end - begin);
    int64_t row = begin / width % height, diagonal = row - begin % width;
    int64_t rows = dst.length < width ? 1 : least_of((end - begin) / width, height - row);
    for (int64_t i = 0; i < rows; i++) {
      Run to = {dst.data + i * task->dst.strides[axis] * size, dst.dtype, dst.stride, dst.length};
      Run from = {src.data + i * task->src.strides[axis] * size, src.dtype, src.stride, src.length};
      keep_columns(to, from, size, diagonal + i + task->lowest, diagonal + i + task->highest + 1);
    }
    begin += rows * dst.length;
  }
}

static void band(const void *arguments) {
  const BandTask *task = arguments;
  cpu_parallel(layout_count(&task->dst), GRAIN, band_positions, task);
}

tycho_status cpu_band(Queue queue, const BandTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, band, task, sizeof *task);
}
