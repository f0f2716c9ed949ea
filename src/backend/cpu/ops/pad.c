// pad, roll and tile, and tril and triu. A row of the result is a few pieces, each copied or filled at once.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/fill.h"
#include "backend/cpu/runtime/parallel.h"

enum { GRAIN = 16 << 10 };

// Takes up to `length` elements off the front of the run.
static Run take_front(Run *run, int64_t length) {
  Run front = *run;
  front.length = length < 0 ? 0 : length < run->length ? length : run->length;
  run->data += front.length * run->stride;
  run->length -= front.length;
  return front;
}

// The start of the row of `src` for a row of `dst`, or NULL if that is all padding.
static char *source_row(const PadTask *task, int64_t row) {
  int64_t offset = 0;
  for (int axis = task->dst.shape.rank - 2; axis >= 0; axis--) {
    int64_t dim = task->dst.shape.dims[axis], at = axis ? row % dim : row;
    int64_t from = pad_source(task->mode, at - task->before[axis], task->src.shape.dims[axis]);
    if (from < 0) return NULL;
    offset += from * task->src.strides[axis];
    if (axis) row /= dim;
  }
  return task->src.data + offset * dtype_size(task->src.dtype);
}

// Writes a part of a row. `at` is its first position, counted from the start of `src`.
static void pad_row(const PadTask *task, Run dst, Run src, int64_t at) {
  while (dst.length) {
    int64_t from = pad_source(task->mode, at, src.length);
    bool ascends = (at >= 0 && from == at) || task->mode == TYCHO_PAD_WRAP;
    bool is_flat = task->mode == TYCHO_PAD_CONSTANT || task->mode == TYCHO_PAD_EDGE;
    Run piece = take_front(&dst, ascends ? src.length - from : !is_flat ? 1 : at < 0 ? -at : dst.length);
    if (from < 0) {
      run_repeat(piece, task->pattern);
    } else {
      run_copy(piece, (Run){src.data + from * src.stride, src.dtype, ascends ? src.stride : 0, piece.length});
    }
    at += piece.length;
  }
}

static void pad_positions(const void *context, int64_t begin, int64_t end) {
  const PadTask *task = context;
  int last = task->dst.shape.rank - 1;
  int64_t width = task->dst.shape.dims[last], column = begin % width;
  Run src = run_at(&task->src, 0, INT64_MAX);
  for (int64_t row = begin / width; begin < end; row++, column = 0) {
    Run dst = run_at(&task->dst, begin, end - begin);
    src.data = source_row(task, row);
    if (src.data) {
      pad_row(task, dst, src, column - task->before[last]);
    } else {
      run_repeat(dst, task->pattern);
    }
    begin += dst.length;
  }
}

static void pad(const void *arguments) {
  const PadTask *task = arguments;
  cpu_parallel(layout_count(&task->dst), GRAIN, pad_positions, task);
}

tycho_status cpu_pad(Queue queue, const PadTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, pad, task, sizeof *task);
}

static void band_positions(const void *context, int64_t begin, int64_t end) {
  const BandTask *task = context;
  const int64_t *matrix = task->dst.shape.dims + task->dst.shape.rank - 2;
  int64_t row = begin / matrix[1] % matrix[0], column = begin % matrix[1];
  for (; begin < end; column = 0, row = row + 1 < matrix[0] ? row + 1 : 0) {
    Run dst = run_at(&task->dst, begin, end - begin), src = run_at(&task->src, begin, end - begin);
    begin += dst.length;
    Run zeros = take_front(&dst, row + task->lowest - column);
    Run kept = take_front(&dst, row + task->highest + 1 - column - zeros.length);
    take_front(&src, zeros.length);
    run_repeat(zeros, 0);
    if (kept.data != src.data) run_copy(kept, src);
    run_repeat(dst, 0);
  }
}

static void band(const void *arguments) {
  const BandTask *task = arguments;
  cpu_parallel(layout_count(&task->dst), GRAIN, band_positions, task);
}

tycho_status cpu_band(Queue queue, const BandTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, band, task, sizeof *task);
}
