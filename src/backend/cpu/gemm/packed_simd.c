// A blocked GEMM that sums in float32, or int8 in int32. Each thread packs a block of b into panels, which
// stay in its second-level cache, and multiplies them by tiles of a, which it reads in place if they are rows
// of floats.
//
// An element is summed in the order of k, in blocks whose depth depends only on k. So its bits depend only on
// its row of a and its column of b, and not on the tile or the thread that they fall to.
//
// A batch-invariant product must also have the bits of dots_simd.c, and so sums each block in its four
// chains.
#include "backend/cpu/gemm/packed.h"
#include "backend/cpu/gemm/packing.h"
#include "backend/cpu/ops/tiles.h"

enum {
  BLOCK_COLUMNS = 256,
  TILES_PER_PACKING = 32,  // so many make the cost of packing small
  GRAIN = 1 << 16,         // multiplications that are worth handing to another thread
};

// The threads divide strips: TILE_ROWS rows of a block of `width` columns of one matrix of the batch.
typedef struct Job {
  const GemmProblem *problem;
  const GemmTask *task;
  Arithmetic arithmetic;
  int64_t width, blocks, strips_per_block;
} Job;

// out = alpha * a * panel, or with `adds`, out plus that.
typedef struct Update {
  float *out;  // or int32
  int64_t out_pitch;
  Strip a;
  const Panel *panel;
  int64_t columns, depth;
  float alpha;
  bool adds, in_chains;
  unsigned tiny_rows;  // see pack_bfloat16_tile
} Update;

PORTABLE Floats updated(Arithmetic arithmetic, const Update *update, Floats earlier, Floats sums) {
  if (arithmetic >= ARITHMETIC_INT16)
    return update->adds ? (Floats)((FloatsBits)earlier + (FloatsBits)sums) : sums;
  return update->adds ? earlier + sums * update->alpha : sums * update->alpha;
}

__attribute__((noinline)) static void store_few_sums(Arithmetic arithmetic, const Update *update, float *out,
                                                     Floats sums, int64_t count) {
  floats_store_some(out, updated(arithmetic, update, floats_load_some(out, count, 0), sums), count);
}

PORTABLE void store_sums(Arithmetic arithmetic, const Update *update, float *out, Floats sums,
                         int64_t count) {
  if (count >= LANES) {
    floats_store(out, updated(arithmetic, update, floats_load(out), sums));
  } else {
    store_few_sums(arithmetic, update, out, sums, count);
  }
}

// The sums of a block, for `vectors` vectors of the panel from `first` on. A chain takes every fourth term,
// and the chains are added as (0 + 2) + (1 + 3).
PORTABLE void sum_block(Arithmetic arithmetic, bool in_chains, Floats sums[TILE_ROWS][TILE_VECTORS],
                        const Update *update, int64_t first, int64_t vectors) {
  const PanelRow *rows = update->panel->rows;
  if (!in_chains) {
    multiply_strip(arithmetic, sums, update->a, rows[0] + first, update->depth, vectors);
    return;
  }
  Floats waiting[2][TILE_ROWS][TILE_VECTORS];
  Strip a = update->a;
  a.column_step *= QUAD;
  ROLLED for (unsigned turn = 0; turn < QUAD; turn++) {
    int64_t chain = turn % 2 * 2 + turn / 2;
    a.data = update->a.data + chain * update->a.column_step;
    multiply_strip(arithmetic, sums, a, rows[chain * (DEPTH / QUAD)] + first,
                   (update->depth - chain + QUAD - 1) >> 2, vectors);
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      UNROLLED for (int64_t v = 0; v < vectors; v++) {
        if (turn % 2) sums[i][v] += waiting[turn / 2][i][v];
        waiting[turn / 2][i][v] = sums[i][v];
      }
    }
  }
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[i][v] += waiting[0][i][v];
  }
}

PORTABLE void update_vectors(Arithmetic arithmetic, bool in_chains, const Update *update, int64_t vectors) {
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    const float *out = update->out + least_of(i, update->a.rows - 1) * update->out_pitch;
    UNROLLED for (int64_t v = 0; v < vectors; v++) __builtin_prefetch(out + v * LANES, 1);
  }
  Floats sums[TILE_ROWS][TILE_VECTORS];
  sum_block(arithmetic, in_chains, sums, update, 0, vectors);
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    if (i >= update->a.rows) return;
    float *out = update->out + i * update->out_pitch;
    UNROLLED for (int64_t v = 0; v < vectors; v++)
        store_sums(arithmetic, update, out + v * LANES, sums[i][v], update->columns - v * LANES);
  }
}

PORTABLE void update_tile_by(Arithmetic arithmetic, bool in_chains, const Update *update) {
  UNROLLED for (int64_t vectors = 1; vectors <= TILE_VECTORS; vectors++) {
    if (pieces_of(update->columns, LANES) == vectors) update_vectors(arithmetic, in_chains, update, vectors);
  }
}

// Inlined, it would lose registers to its caller.
__attribute__((noinline)) static void update_tile(Arithmetic arithmetic, const Update *update) {
  if (arithmetic == ARITHMETIC_FLOATS) update_tile_by(ARITHMETIC_FLOATS, false, update);
  if (arithmetic == ARITHMETIC_INT16) update_tile_by(ARITHMETIC_INT16, false, update);
  if (HAS_EXTENSIONS && arithmetic == ARITHMETIC_BFLOAT16) update_tile_by(ARITHMETIC_BFLOAT16, false, update);
  if (HAS_EXTENSIONS && arithmetic == ARITHMETIC_VNNI) update_tile_by(ARITHMETIC_VNNI, false, update);
}

__attribute__((noinline)) static void update_tile_in_chains(Arithmetic arithmetic, const Update *update) {
  if (arithmetic == ARITHMETIC_FLOATS) update_tile_by(ARITHMETIC_FLOATS, true, update);
  if (HAS_EXTENSIONS && arithmetic == ARITHMETIC_BFLOAT16) update_tile_by(ARITHMETIC_BFLOAT16, true, update);
}

// The BF16 instruction would flush a subnormal, so the sums of tiny rows and columns are computed without it.
// The others still use it, so that their bits do not depend on their neighbours.
static void update_tiny_tile(const Update *update) {
  for (int64_t v = 0; v * LANES < update->columns; v++) {
    Floats usual[TILE_ROWS][TILE_VECTORS], widened[TILE_ROWS][TILE_VECTORS];
    sum_block(ARITHMETIC_BFLOAT16, update->in_chains, usual, update, v, 1);
    sum_block(ARITHMETIC_WIDENED, update->in_chains, widened, update, v, 1);
    FloatsMask tiny_columns = (FloatsMask)update->panel->rows[MARKS][v];
    for (int64_t i = 0; i < update->a.rows; i++) {
      Floats sums =
          update->tiny_rows >> i & 1 ? *widened[i] : floats_select(tiny_columns, *widened[i], *usual[i]);
      store_sums(ARITHMETIC_FLOATS, update, update->out + i * update->out_pitch + v * LANES, sums,
                 update->columns - v * LANES);
    }
  }
}

// A block of b and the rows of a that it meets, over part of k. For pairs, their elements are words.
typedef struct Block {
  Matrix a, b;
  int64_t rows, columns, depth;
} Block;

static void multiply_block(Arithmetic arithmetic, Block block, Update update) {
  Panel items[BLOCK_COLUMNS / PANEL];
  Panels panels = {items, update.in_chains};
  _Alignas(VECTOR_BYTES) float tile[DEPTH * TILE_ROWS];
  bool is_int8 = arithmetic >= ARITHMETIC_INT16,
       is_bfloat16 = HAS_EXTENSIONS && arithmetic == ARITHMETIC_BFLOAT16;
  pack_block(panels, block.b, block.depth, block.columns);
  if (is_int8) widen_int8_block(panels, block.depth, block.columns);
  bool has_tiny_columns = is_bfloat16 && mark_tiny_columns(panels, block.depth, block.columns);
  update.depth = is_int8 ? 2 * block.depth : block.depth;
  float *out = update.out;
  for (int64_t row = 0; row < block.rows; row += TILE_ROWS) {
    int64_t rows = least_of(TILE_ROWS, block.rows - row), next = row + rows;
    Matrix a = matrix_from(block.a, row, 0);
    update.a = is_int8       ? pack_int8_tile(tile, a, rows, block.depth)
               : is_bfloat16 ? pack_bfloat16_tile(tile, &update.tiny_rows, a, rows, block.depth)
                             : pack_tile(tile, a, rows, block.depth);
    if (next < block.rows)
      prefetch_tile(matrix_from(block.a, next, 0), least_of(TILE_ROWS, block.rows - next), block.depth);
    for (int64_t j = 0; j < block.columns; j += PANEL) {
      update.out = out + row * update.out_pitch + j;
      update.panel = &items[j / PANEL];
      update.columns = least_of(PANEL, block.columns - j);
      if (is_bfloat16 &&
          (update.tiny_rows || (has_tiny_columns && is_marked(update.panel, update.columns)))) {
        update_tiny_tile(&update);
      } else {
        (update.in_chains ? update_tile_in_chains : update_tile)(arithmetic, &update);
      }
    }
  }
}

// One matrix of the batch.
static Matrix operand_of(const Job *job, bool is_b, int64_t position) {
  const MatrixFormat *format = is_b ? &job->problem->b : &job->problem->a;
  tycho_dtype dtype = job->problem->dtype;
  int64_t size = dtype_size(dtype), pitch = format->pitch * size;
  char *data = (char *)(is_b ? job->task->b : job->task->a) + position * format->batch_stride * size;
  if (job->arithmetic != ARITHMETIC_FLOATS) dtype = TYCHO_FLOAT32, size = sizeof(float);
  return (Matrix){data, dtype, format->transposed ? size : pitch, format->transposed ? pitch : size};
}

static void multiply_rows(const Job *job, int64_t number, int64_t first_row, int64_t end_row) {
  const GemmProblem *p = job->problem;
  int64_t position = number / job->blocks, column = number % job->blocks * job->width;
  Matrix a = operand_of(job, false, position), b = operand_of(job, true, position);
  Update update = {
      .out = (float *)job->task->out + position * p->out.batch_stride + first_row * p->out.pitch + column,
      .out_pitch = p->out.pitch,
      .alpha = (float)job->task->alpha,
      .in_chains = p->batch_invariant && p->dtype != TYCHO_INT8};
  bool is_int8 = p->dtype == TYCHO_INT8;
  int64_t k = p->k / (is_int8                                ? 4
                      : job->arithmetic == ARITHMETIC_FLOATS ? 1
                                                             : 2),
          deepest = is_int8 ? DEPTH / 2 : DEPTH;
  int64_t depth = block_depth(k, deepest);
  for (int64_t start = 0; start < k; start += depth, update.adds = true) {
    Block block = {matrix_from(a, first_row, start), matrix_from(b, start, column), end_row - first_row,
                   least_of(job->width, p->n - column), least_of(depth, k - start)};
    multiply_block(job->arithmetic, block, update);
  }
}

static void multiply_strips(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  while (begin < end) {
    int64_t first = begin % job->strips_per_block;
    int64_t count = least_of(job->strips_per_block - first, end - begin);
    multiply_rows(job, begin / job->strips_per_block, first * TILE_ROWS,
                  least_of((first + count) * TILE_ROWS, job->problem->m));
    begin += count;
  }
}

void SIMD(packed_multiply)(const GemmProblem *problem, const GemmTask *task, bool uses_bf16) {
  const GemmProblem *p = problem;
  Arithmetic arithmetic = uses_bf16 ? ARITHMETIC_BFLOAT16 : ARITHMETIC_FLOATS;
  if (p->dtype == TYCHO_INT8) arithmetic = simd_has(SIMD_VNNI) ? ARITHMETIC_VNNI : ARITHMETIC_INT16;
  Job job = {p, task, arithmetic, .strips_per_block = pieces_of(p->m, TILE_ROWS)};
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
