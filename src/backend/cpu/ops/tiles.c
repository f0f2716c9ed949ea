// Dividing rows into groups and tiles.
#include "backend/cpu/ops/tiles.h"

#include <stdlib.h>

#include "backend/expression.h"

enum {
  FEWEST_ACROSS = FEWEST_COLUMNS,  // fewer rows would not fill a vector
  ENOUGH_GROUPS = 8,
  SHORT_WORK = 1024,
  WIDTH_STEP = 16,  // rows, which fill the widest vector
};

static int64_t stretch_of(const Rows *rows) {
  return rows->starts.shape.dims[rows->starts.shape.rank - 1];
}

static int64_t row_distance(const Rows *rows) {
  return rows->starts.strides[rows->starts.shape.rank - 1];
}

// Long lines read memory fastest. But short rows are not split among threads, so those need several groups.
static int64_t width_across(const Rows *rows, int64_t work) {
  if (work > SHORT_WORK) return GROUP_CAPACITY;
  int64_t width = pieces_of(layout_count(&rows->starts), ENOUGH_GROUPS), least = pieces_of(TILE_GRAIN, work);
  return least_of(pieces_of(width > least ? width : least, WIDTH_STEP) * WIDTH_STEP, GROUP_CAPACITY);
}

Tiling tiling_of(const Rows *rows, int64_t work) {
  int64_t stretch = stretch_of(rows);
  bool across =
      stretch >= FEWEST_ACROSS && (rows->length == 1 || llabs(row_distance(rows)) < llabs(rows->stride));
  int64_t width =
      across ? width_across(rows, work) : least_of(pieces_of(TILE_GRAIN / 4, work), GROUP_CAPACITY);
  int64_t per_stretch = pieces_of(stretch, width);
  return (Tiling){across, least_of(width, stretch), per_stretch,
                  layout_count(&rows->starts) / stretch * per_stretch};
}

RowGroup tiling_group(const Tiling *tiling, const Rows *rows, int64_t number) {
  int64_t stretch = stretch_of(rows), offset = number % tiling->per_stretch * tiling->width;
  return (RowGroup){number / tiling->per_stretch * stretch + offset,
                    least_of(tiling->width, stretch - offset)};
}

Tile tile_at(const Tiling *tiling, const Rows *rows, RowGroup group, int64_t start, int64_t capacity) {
  Run part = row_part(row_at(rows, group.first), start, capacity);
  int64_t distance = row_distance(rows) * dtype_size(part.dtype);
  if (!tiling->across) return (Tile){part, group.count, distance, false};
  return (Tile){{part.data, part.dtype, distance, group.count}, part.length, part.stride, true};
}

typedef struct Job {
  const Rows *out, *x;
  Tiling tiling;
  TileFunction *run;
  const void *context;
} Job;

static void run_groups(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  for (int64_t number = begin; number < end; number++) {
    RowGroup group = tiling_group(&job->tiling, job->x, number);
    Tile out = tile_at(&job->tiling, job->out, group, 0, job->x->length);
    Tile x = tile_at(&job->tiling, job->x, group, 0, job->x->length);
    job->run(job->context, &out, &x);
  }
}

void tiles_in_parallel(const Rows *out, const Rows *x, TileFunction *run, const void *context) {
  Job job = {out, x, tiling_of(x, x->length), run, context};
  cpu_parallel(job.tiling.groups, TILE_GRAIN / 2 / (job.tiling.width * x->length), run_groups, &job);
}
