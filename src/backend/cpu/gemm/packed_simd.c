// A blocked SGEMM. Each thread packs a block of b into panels, which stay in its second-level cache, and
// multiplies them by tiles of a, which it reads in place unless a is transposed.
//
// An element is summed in the order of k, a block of DEPTH at a time. So its bits depend only on its row of a
// and its column of b, and not on the tile or the thread that they fall to.
#include "backend/cpu/gemm/packed.h"
#include "backend/cpu/ops/tiles.h"
#include "backend/cpu/simd/vectors.h"

enum {
  LANES = FLOATS_LANES,
  TILE_ROWS = 6,
  TILE_VECTORS = VECTOR_BYTES == 64 ? 4 : 2,  // the sums of a tile take three quarters of the registers
  PANEL = TILE_VECTORS * LANES,               // columns
  DEPTH = 256,
  BLOCK_COLUMNS = 256,
  ROWS_AHEAD = 8,          // of a prefetch
  TILES_PER_PACKING = 32,  // so many make the cost of packing small
  GRAIN = 1 << 16,         // multiplications that are worth handing to another thread
};

#define UNROLLED _Pragma("GCC unroll 16")

// Row-major, with zeros up to a whole vector. The spare row keeps panels in different sets of the cache.
typedef struct Panel {
  _Alignas(VECTOR_BYTES) float rows[DEPTH + 1][PANEL];
} Panel;

// The steps count elements.
typedef struct Matrix {
  float *data;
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
  Matrix out, a;
  const Panel *panel;
  int64_t rows, columns, depth;
  float alpha;
  bool adds;
} Update;

static Matrix matrix_of(const void *data, const MatrixFormat *format, int64_t position) {
  return (Matrix){(float *)data + position * format->batch_stride, format->transposed ? 1 : format->pitch,
                  format->transposed ? format->pitch : 1};
}

static Matrix matrix_from(Matrix x, int64_t row, int64_t column) {
  x.data += row * x.row_step + column * x.column_step;
  return x;
}

// Turns four columns of b into four neighbouring lanes of each row of a panel.
static void pack_four_columns(Panel *panel, int64_t first, const float *b, int64_t step, int64_t depth) {
  typedef float Four __attribute__((vector_size(16)));
  int64_t p = 0;
  for (; p + 4 <= depth; p += 4) {
    Four x[4];
    UNROLLED for (int j = 0; j < 4; j++) memcpy(&x[j], b + j * step + p, sizeof *x);
    Four low[] = {{x[0][0], x[1][0], x[0][1], x[1][1]}, {x[2][0], x[3][0], x[2][1], x[3][1]}};
    Four high[] = {{x[0][2], x[1][2], x[0][3], x[1][3]}, {x[2][2], x[3][2], x[2][3], x[3][3]}};
    Four rows[] = {{low[0][0], low[0][1], low[1][0], low[1][1]},
                   {low[0][2], low[0][3], low[1][2], low[1][3]},
                   {high[0][0], high[0][1], high[1][0], high[1][1]},
                   {high[0][2], high[0][3], high[1][2], high[1][3]}};
    UNROLLED for (int i = 0; i < 4; i++) memcpy(&panel->rows[p + i][first], &rows[i], sizeof *rows);
  }
  for (; p < depth; p++) {
    for (int j = 0; j < 4; j++) panel->rows[p][first + j] = b[j * step + p];
  }
}

static void pack_block(Panel *panels, Matrix b, int64_t depth, int64_t columns) {
  int64_t whole = columns - columns % LANES, done = 0;
  for (int64_t p = 0; p < depth && whole < columns; p++)
    floats_store(&panels[whole / PANEL].rows[p][whole % PANEL], (Floats){0});
  for (int64_t p = 0; p < depth && b.column_step == 1; p++, done = whole) {
    const float *row = matrix_from(b, p, 0).data,
                *next = matrix_from(b, least_of(p + ROWS_AHEAD, depth - 1), 0).data;
    for (size_t j = 0; j < (size_t)whole; j += LANES) {
      __builtin_prefetch(next + j, 0, 2);
      floats_store(&panels[j / PANEL].rows[p][j % PANEL], floats_load(row + j));
    }
  }
  for (; b.row_step == 1 && done + 4 <= columns; done += 4) {
    pack_four_columns(&panels[done / PANEL], done % PANEL, matrix_from(b, 0, done).data, b.column_step,
                      depth);
  }
  for (; done < columns; done++) {
    for (int64_t p = 0; p < depth; p++)
      panels[done / PANEL].rows[p][done % PANEL] = *matrix_from(b, p, done).data;
  }
}

// The columns of a tile of a transposed matrix lie far apart, and may all fall into one set of the cache.
static Matrix pack_tile(float *buffer, Matrix a, int64_t rows, int64_t depth) {
  if (a.column_step == 1 || rows < TILE_ROWS) return a;
  for (int64_t p = 0; p < depth; p++)
    memcpy(buffer + p * TILE_ROWS, matrix_from(a, 0, p).data, TILE_ROWS * sizeof *buffer);
  return (Matrix){buffer, 1, TILE_ROWS};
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

// The sums stay in registers only if `vectors` is a constant. Rows past the last repeat it.
PORTABLE void update_vectors(const Update *update, int64_t vectors) {
  const float *a[TILE_ROWS];
  Floats sums[TILE_ROWS][TILE_VECTORS];
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    int64_t row = least_of(i, update->rows - 1);
    a[i] = matrix_from(update->a, row, 0).data;
    UNROLLED for (int64_t v = 0; v < vectors; v++) {
      __builtin_prefetch(matrix_from(update->out, row, v * LANES).data, 1);
      sums[i][v] = (Floats){0};
    }
  }
  const float(*b)[PANEL] = update->panel->rows, (*end)[PANEL] = b + update->depth;
  for (int64_t at = 0, step = update->a.column_step; b < end; b++, at += step) {
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      Floats x = floats_splat(a[i][at]);
      UNROLLED for (int64_t v = 0; v < vectors; v++) sums[i][v] =
          floats_multiply_add(x, floats_load(*b + v * LANES), sums[i][v]);
    }
  }
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    if (i >= update->rows) return;
    float *out = matrix_from(update->out, i, 0).data;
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
  float tile[DEPTH * TILE_ROWS];
  int64_t position = block / job->blocks, column = block % job->blocks * job->width;
  int64_t columns = least_of(job->width, p->n - column);
  Matrix a = matrix_of(job->task->a, &p->a, position), b = matrix_of(job->task->b, &p->b, position);
  Matrix out = matrix_of(job->task->out, &p->out, position);
  for (int64_t start = 0; start < p->k; start += DEPTH) {
    Update update = {
        .depth = least_of(DEPTH, p->k - start), .alpha = (float)job->task->alpha, .adds = start > 0};
    pack_block(panels, matrix_from(b, start, column), update.depth, columns);
    for (int64_t row = first_row; row < end_row; row += TILE_ROWS) {
      update.rows = least_of(TILE_ROWS, end_row - row);
      update.a = pack_tile(tile, matrix_from(a, row, start), update.rows, update.depth);
      for (int64_t j = 0; j < columns; j += PANEL) {
        update.out = matrix_from(out, row, column + j);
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
