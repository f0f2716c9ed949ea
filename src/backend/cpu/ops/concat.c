// Copies the pieces of a concatenation. Threads divide the rows, or the bytes of a row if there are few rows.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/sizes.h"
#include "backend/cpu/runtime/parallel.h"

enum {
  GRAIN_BYTES = 128 << 10,
  BAND_BYTES = 16 << 10,  // of rows that stay in the cache while each piece adds its columns
  MANY_ROWS = 64,
};

static int64_t total_row_bytes(const ConcatTask *task) {
  int64_t bytes = task->pieces[0].row_bytes;
  for (int i = 1; i < task->count; i++) bytes += task->pieces[i].row_bytes;
  return bytes;
}

PORTABLE void copy_rows(int64_t bytes, const ConcatPiece *piece, int64_t dst_pitch, int64_t begin,
                        int64_t end) {
  ConcatPiece own = *piece;
  for (int64_t row = begin; row < end; row++)
    memcpy(own.dst + row * dst_pitch, own.src + row * own.src_pitch, (size_t)bytes);
}

static void copy_bands(const void *context, int64_t begin, int64_t end) {
  const ConcatTask *task = context;
  for (int64_t band = BAND_BYTES / total_row_bytes(task) + 1; begin < end; begin += band) {
    int64_t stop = end - begin < band ? end : begin + band;
    for (const ConcatPiece *piece = task->pieces; piece < task->pieces + task->count; piece++) {
      int64_t bytes = piece->row_bytes;
      if (is_word_size(bytes)) {
        WITH_SIZE(bytes, copy_rows, piece, task->dst_pitch, begin, stop);
      } else {
        copy_rows(bytes, piece, task->dst_pitch, begin, stop);
      }
    }
  }
}

static void copy_columns(const void *context, int64_t begin, int64_t end) {
  const ConcatTask *task = context;
  for (int i = 0; i < task->count && end > 0; i++) {
    ConcatPiece piece = task->pieces[i];
    int64_t first = begin > 0 ? begin : 0, stop = end < piece.row_bytes ? end : piece.row_bytes;
    if (first < stop) {
      piece.dst += first;
      piece.src += first;
      copy_rows(stop - first, &piece, task->dst_pitch, 0, task->rows);
    }
    begin -= piece.row_bytes;
    end -= piece.row_bytes;
  }
}

static void concat(const void *arguments) {
  const ConcatTask *task = arguments;
  int64_t bytes = total_row_bytes(task);
  if (task->rows >= MANY_ROWS) {
    cpu_parallel(task->rows, GRAIN_BYTES / bytes, copy_bands, task);
  } else {
    cpu_parallel(bytes, GRAIN_BYTES / task->rows, copy_columns, task);
  }
}

tycho_status cpu_concat(Queue queue, const ConcatTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, concat, task,
                     offsetof(ConcatTask, pieces) + (size_t)task->count * sizeof *task->pieces);
}
