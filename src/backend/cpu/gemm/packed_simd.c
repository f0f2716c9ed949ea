// A blocked GEMM that sums in float32. Each thread packs a block of b into panels of floats, which stay in
// its second-level cache, and multiplies them by tiles of a, which it reads in place if they are rows of
// floats.
//
// An element is summed in the order of k, in blocks whose depth depends only on k. So its bits depend only on
// its row of a and its column of b, and not on the tile or the thread that they fall to.
#include "backend/cpu/gemm/microkernel.h"
#include "backend/cpu/gemm/packed.h"
#include "backend/cpu/ops/tiles.h"
#include "backend/cpu/simd/transpose.h"

enum {
  LANES = FLOATS_LANES,
  DEPTH = 256,
  DEPTH_STEP = 32,  // a cache line of a half type
  BLOCK_COLUMNS = 256,
  ROWS_AHEAD = 8,          // of a prefetch
  TILES_PER_PACKING = 32,  // so many make the cost of packing small
  GRAIN = 1 << 16,         // multiplications that are worth handing to another thread
};

// Row-major, with zeros up to a whole vector. The spare row keeps panels in different sets of the cache.
typedef struct Panel {
  PanelRow rows[DEPTH + 1];
} Panel;

// The steps count bytes.
typedef struct Matrix {
  char *data;
  tycho_dtype dtype;
  int64_t row_step, column_step;
} Matrix;

// The threads divide strips: TILE_ROWS rows of a block of `width` columns of one matrix of the batch.
typedef struct Job {
  const GemmProblem *problem;
  const GemmTask *task;
  int64_t width, blocks, strips_per_block;
} Job;

// out = alpha * a * panel, or with `adds`, out plus that.
typedef struct Update {
  float *out;
  int64_t out_pitch;
  Strip a;
  const Panel *panel;
  int64_t columns, depth;
  float alpha;
  bool adds;
} Update;

static Matrix matrix_of(const void *data, tycho_dtype dtype, const MatrixFormat *format, int64_t position) {
  int64_t size = dtype_size(dtype), pitch = format->pitch * size;
  return (Matrix){(char *)data + position * format->batch_stride * size, dtype,
                  format->transposed ? size : pitch, format->transposed ? pitch : size};
}

static Matrix matrix_from(Matrix x, int64_t row, int64_t column) {
  x.data += row * x.row_step + column * x.column_step;
  return x;
}

static Plane plane_of(Matrix x, int64_t rows, int64_t columns) {
  return (Plane){{x.data, x.dtype, x.column_step, columns}, x.row_step, rows};
}

PORTABLE Floats *place_in(Panel *panels, int64_t row, int64_t column) {
  return &panels[(size_t)column / PANEL].rows[row][(size_t)column % PANEL / LANES];
}

// These two pack whole vectors of columns, and return how many rows they did. Here the rows are contiguous.
PORTABLE int64_t pack_rows(tycho_dtype dtype, Panel *panels, Matrix b, int64_t depth, int64_t columns) {
  int64_t size = dtype_size(dtype);
  for (int64_t p = 0; p < depth; p++) {
    const char *row = matrix_from(b, p, 0).data;
    const char *next = matrix_from(b, least_of(p + ROWS_AHEAD, depth - 1), 0).data;
    for (int64_t j = 0; j < columns; j += LANES) {
      __builtin_prefetch(next + j * size, 0, 2);
      *place_in(panels, p, j) = floats_load_as(row + j * size, dtype);
    }
  }
  return depth;
}

// Here the columns are contiguous. They are transposed as words of 32 bits, which hold two elements of a half
// type.
PORTABLE int64_t pack_columns(tycho_dtype dtype, Panel *panels, Matrix b, int64_t depth, int64_t columns) {
  int64_t per_word = dtype == TYCHO_FLOAT32 ? 1 : 2, whole = depth - depth % (QUAD * per_word);
  for (int64_t j = 0; j < columns; j += LANES) {
    int64_t ahead = j + LANES < columns ? LANES * b.column_step : 0;
    for (int64_t p = 0; p < whole; p += QUAD * per_word) {
      const char *first = matrix_from(b, p, j).data;
      // Four rounds share a cache line of each column, so each fetches a quarter of the next columns.
      UNROLLED for (int64_t i = 0; i < LANES / QUAD; i++)
          __builtin_prefetch(first + ahead + (i * QUAD + (p / (QUAD * per_word) & 3)) * b.column_step, 0, 2);
      Floats words[QUAD];
      load_transposed(words, first, b.column_step);
      UNROLLED for (int64_t i = 0; i < QUAD * per_word; i++) * place_in(panels, p + i, j) =
          floats_from_words(words[i / per_word], dtype, i % 2);
    }
  }
  return whole;
}

// Packs what those leave, within one panel.
static void pack_edge(Panel *panels, Matrix b, int64_t row, int64_t rows, int64_t column, int64_t columns) {
  Plane place = {run_of(place_in(panels, row, column), TYCHO_FLOAT32, columns), sizeof(PanelRow), rows};
  if (rows && columns) plane_convert(place, plane_of(matrix_from(b, row, column), rows, columns));
}

__attribute__((noinline)) static void pack_block(Panel *panels, Matrix b, int64_t depth, int64_t columns) {
  int64_t whole = columns - columns % LANES;
  int64_t done = b.column_step == dtype_size(b.dtype)
                     ? WITH_FLOAT_DTYPE(b.dtype, pack_rows, panels, b, depth, whole)
                     : WITH_FLOAT_DTYPE(b.dtype, pack_columns, panels, b, depth, whole);
  for (int64_t j = 0; j < whole; j += PANEL)
    pack_edge(panels, b, done, depth - done, j, least_of(PANEL, whole - j));
  if (whole == columns) return;
  for (int64_t p = 0; p < depth; p++) *place_in(panels, p, whole) = (Floats){0};
  pack_edge(panels, b, 0, depth, whole, columns - whole);
}

// Half types are widened. The columns of a tile of a transposed matrix lie far apart, and may all fall into
// one set of the cache.
static Strip pack_tile(float *buffer, Matrix a, int64_t rows, int64_t depth) {
  int64_t size = dtype_size(a.dtype);
  if (a.dtype != TYCHO_FLOAT32) {
    for (int64_t i = 0; i < rows; i++) {
      Run row = plane_of(matrix_from(a, i, 0), 1, depth).row;
      if (row.stride == size) {
        widen_floats(buffer + i * DEPTH, row.data, row.dtype, depth);
      } else {
        run_convert(run_of(buffer + i * DEPTH, TYCHO_FLOAT32, depth), row);
      }
    }
    return (Strip){buffer, rows, DEPTH, 1};
  }
  if (a.column_step == size || rows < TILE_ROWS)
    return (Strip){(const float *)a.data, rows, a.row_step / size, a.column_step / size};
  for (int64_t p = 0; p < depth; p++)
    memcpy(buffer + p * TILE_ROWS, matrix_from(a, 0, p).data, TILE_ROWS * sizeof *buffer);
  return (Strip){buffer, rows, 1, TILE_ROWS};
}

// The rows of a tile are too short for the processor to see a stream in them.
static void prefetch_tile(Matrix a, int64_t rows, int64_t depth) {
  enum { CACHE_LINE = 64 };
  for (int64_t i = 0; i < rows && a.column_step == dtype_size(a.dtype); i++) {
    for (int64_t at = 0; at < depth * a.column_step; at += CACHE_LINE)
      __builtin_prefetch(matrix_from(a, i, 0).data + at, 0, 2);
  }
}

__attribute__((noinline)) static void store_few_sums(float *out, Floats sums, int64_t count, bool adds) {
  floats_store_some(out, adds ? floats_load_some(out, count, 0) + sums : sums, count);
}

PORTABLE void store_sums(const Update *update, float *out, Floats sums, int64_t count) {
  sums *= update->alpha;
  if (count >= LANES) {
    floats_store(out, update->adds ? floats_load(out) + sums : sums);
  } else {
    store_few_sums(out, sums, count, update->adds);
  }
}

PORTABLE void update_vectors(const Update *update, int64_t vectors) {
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    const float *out = update->out + least_of(i, update->a.rows - 1) * update->out_pitch;
    UNROLLED for (int64_t v = 0; v < vectors; v++) __builtin_prefetch(out + v * LANES, 1);
  }
  Floats sums[TILE_ROWS][TILE_VECTORS];
  multiply_strip(sums, update->a, update->panel->rows, update->depth, vectors);
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    if (i >= update->a.rows) return;
    float *out = update->out + i * update->out_pitch;
    UNROLLED for (int64_t v = 0; v < vectors; v++)
        store_sums(update, out + v * LANES, sums[i][v], update->columns - v * LANES);
  }
}

// Inlined, it would lose registers to its caller.
__attribute__((noinline)) static void update_tile(const Update *update) {
  UNROLLED for (int64_t vectors = 1; vectors <= TILE_VECTORS; vectors++) {
    if (pieces_of(update->columns, LANES) == vectors) update_vectors(update, vectors);
  }
}

static void multiply_block(const Job *job, int64_t block, int64_t first_row, int64_t end_row) {
  const GemmProblem *p = job->problem;
  Panel panels[BLOCK_COLUMNS / PANEL];
  _Alignas(VECTOR_BYTES) float tile[DEPTH * TILE_ROWS];
  int64_t position = block / job->blocks, column = block % job->blocks * job->width;
  int64_t columns = least_of(job->width, p->n - column);
  Matrix a = matrix_of(job->task->a, p->dtype, &p->a, position);
  Matrix b = matrix_of(job->task->b, p->dtype, &p->b, position);
  float *out = (float *)job->task->out + position * p->out.batch_stride + column;
  // Blocks of about equal depth, since a short one costs as much to store as a long one.
  int64_t depth = pieces_of(pieces_of(p->k, DEPTH_STEP), pieces_of(p->k, DEPTH)) * DEPTH_STEP;
  for (int64_t start = 0; start < p->k; start += depth) {
    Update update = {.out_pitch = p->out.pitch,
                     .depth = least_of(depth, p->k - start),
                     .alpha = (float)job->task->alpha,
                     .adds = start > 0};
    pack_block(panels, matrix_from(b, start, column), update.depth, columns);
    for (int64_t row = first_row; row < end_row; row += TILE_ROWS) {
      int64_t rows = least_of(TILE_ROWS, end_row - row), next = row + rows;
      update.a = pack_tile(tile, matrix_from(a, row, start), rows, update.depth);
      if (next < end_row)
        prefetch_tile(matrix_from(a, next, start), least_of(TILE_ROWS, end_row - next), update.depth);
      for (int64_t j = 0; j < columns; j += PANEL) {
        update.out = out + row * p->out.pitch + j;
        update.panel = &panels[j / PANEL];
        update.columns = least_of(PANEL, columns - j);
        update_tile(&update);
      }
    }
  }
}

static void multiply_strips(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  while (begin < end) {
    int64_t first = begin % job->strips_per_block;
    int64_t count = least_of(job->strips_per_block - first, end - begin);
    multiply_block(job, begin / job->strips_per_block, first * TILE_ROWS,
                   least_of((first + count) * TILE_ROWS, job->problem->m));
    begin += count;
  }
}

void SIMD(packed_multiply)(const GemmProblem *problem, const GemmTask *task) {
  const GemmProblem *p = problem;
  Job job = {p, task, .strips_per_block = pieces_of(p->m, TILE_ROWS)};
  // With few rows the threads divide the columns, so that no two pack the same ones.
  int64_t threads = cpu_threads(), down = p->batch * pieces_of(job.strips_per_block, TILES_PER_PACKING);
  int64_t across = pieces_of(threads, down), fewest = pieces_of(p->n, BLOCK_COLUMNS);
  job.width = pieces_of(pieces_of(p->n, PANEL), across > fewest ? across : fewest) * PANEL;
  job.blocks = pieces_of(p->n, job.width);
  int64_t strips = p->batch * job.blocks * job.strips_per_block;
  int64_t worthwhile = GRAIN / (TILE_ROWS * least_of(job.width, p->n) * p->k);
  int64_t grain = least_of(strips / threads, TILES_PER_PACKING);
  cpu_parallel(strips, grain > worthwhile ? grain : worthwhile, multiply_strips, &job);
}
