// How the vectorised kernels along an axis walk their rows. Rows whose starts are one stride apart form a
// group, and a tile is a stretch of each row of a group. It is read in lines, which follow memory: a line is
// a stretch of one row, or, across rows, one element of each.
#ifndef TYCHO_BACKEND_CPU_TILES_H
#define TYCHO_BACKEND_CPU_TILES_H

#include "backend/cpu/ops/rows.h"

enum {
  GROUP_CAPACITY = 512,  // rows
  LINE_CAPACITY = 2048,  // elements, which a buffer on the stack holds
  TILE_GRAIN = 32768,    // so many elements are worth handing to another thread, when vectors do the work
};

typedef struct Tiling {
  bool across;
  int64_t width;        // the rows of a full group
  int64_t per_stretch;  // the groups along the last axis of the starts
  int64_t groups;
} Tiling;

// The numbers of a group's rows.
typedef struct RowGroup {
  int64_t first, count;
} RowGroup;

typedef struct Tile {
  Run line;                    // the first
  int64_t lines, line_stride;  // in bytes
  bool across;
} Tile;

PORTABLE int64_t pieces_of(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

// Each row stands for `work` elements. The tiling does not depend on the number of threads.
Tiling tiling_of(const Rows *rows, int64_t work);

RowGroup tiling_group(const Tiling *tiling, const Rows *rows, int64_t number);

// The elements of a group's rows from `start` on, and `capacity` of each at most.
Tile tile_at(const Tiling *tiling, const Rows *rows, RowGroup group, int64_t start, int64_t capacity);

// Calls `run` on the whole rows of each group of `x`, and the same rows of `out`, on several threads.
typedef void TileFunction(const void *context, const Tile *out, const Tile *x);
void tiles_in_parallel(const Rows *out, const Rows *x, TileFunction *run, const void *context);

PORTABLE Run tile_line(const Tile *tile, int64_t number) {
  Run line = tile->line;
  line.data += number * tile->line_stride;
  return line;
}

PORTABLE Plane tile_plane(const Tile *tile) {
  return (Plane){tile->line, tile->line_stride, tile->lines};
}

PORTABLE int64_t tile_rows(const Tile *tile) {
  return tile->across ? tile->line.length : tile->lines;
}

// Where to put a run's elements as neighbours of `dtype`: in the run itself if they are such, or in `buffer`.
PORTABLE void *line_place(Run run, tycho_dtype dtype, void *buffer) {
  return run.dtype == dtype && run.stride == dtype_size(dtype) ? run.data : buffer;
}

// Returns the run's elements in that place.
PORTABLE const void *line_read(Run run, tycho_dtype dtype, void *buffer) {
  if (line_place(run, dtype, NULL)) return run.data;
  run_convert(run_of(buffer, dtype, run.length), run);
  return buffer;
}

// Brings the elements from that place into the run.
PORTABLE void line_write(Run run, tycho_dtype dtype, void *place) {
  if (place != run.data) run_convert(run, run_of(place, dtype, run.length));
}

#endif
