// Packing the operands of packed_simd.c: blocks of b into panels, and tiles of a into strips.
#ifndef TYCHO_BACKEND_CPU_PACKING_H
#define TYCHO_BACKEND_CPU_PACKING_H

#include "backend/cpu/gemm/microkernel.h"
#include "backend/cpu/ops/tiles.h"
#include "backend/cpu/simd/transpose.h"

enum {
  LANES = FLOATS_LANES,
  DEPTH = 256,     // the most rows of a panel
  MARKS = DEPTH,   // the row after those
  ROWS_AHEAD = 8,  // of a prefetch
};

// The blocks of k have about equal depth, since a short one costs as much to store as a long one.
static inline int64_t block_depth(int64_t k, int64_t deepest) {
  enum { STEP = 32 };  // a cache line of a half type
  return pieces_of(pieces_of(k, STEP), pieces_of(k, deepest)) * STEP;
}

// Row-major, with zeros up to a whole vector. The last row also keeps panels in different sets of the cache.
typedef struct Panel {
  PanelRow rows[DEPTH + 1];
} Panel;

// The steps count bytes.
typedef struct Matrix {
  char *data;
  tycho_dtype dtype;
  int64_t row_step, column_step;
} Matrix;

static inline Matrix matrix_from(Matrix x, int64_t row, int64_t column) {
  x.data += row * x.row_step + column * x.column_step;
  return x;
}

static inline Plane plane_of(Matrix x, int64_t rows, int64_t columns) {
  return (Plane){{x.data, x.dtype, x.column_step, columns}, x.row_step, rows};
}

// The panels of a block. In chains, every fourth row comes first, and so on, so that each chain reads one
// stretch.
typedef struct Panels {
  Panel *items;
  bool in_chains;
} Panels;

PORTABLE Floats *place_in(Panels panels, int64_t row, int64_t column) {
  size_t place = (size_t)row % QUAD * (panels.in_chains ? DEPTH / QUAD : 1) +
                 (size_t)row / QUAD * (panels.in_chains ? 1 : QUAD);
  return &panels.items[(size_t)column / PANEL].rows[place][(size_t)column % PANEL / LANES];
}

// These two pack whole vectors of columns, and return how many rows they did. Here the rows are contiguous.
PORTABLE int64_t pack_rows(tycho_dtype dtype, Panels panels, Matrix b, int64_t depth, int64_t columns) {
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
PORTABLE int64_t pack_columns(tycho_dtype dtype, Panels panels, Matrix b, int64_t depth, int64_t columns) {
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
static inline void pack_edge(Panels panels, Matrix b, int64_t row, int64_t rows, int64_t column,
                             int64_t columns) {
  int64_t chains = panels.in_chains ? QUAD : 1;
  for (int64_t chain = 0; columns && chain < least_of(chains, rows); chain++) {
    int64_t count = pieces_of(rows - chain, chains);
    Matrix some = matrix_from(b, row + chain, column);
    some.row_step *= chains;
    Plane place = {run_of(place_in(panels, row + chain, column), TYCHO_FLOAT32, columns), sizeof(PanelRow),
                   count};
    plane_convert(place, plane_of(some, count, columns));
  }
}

__attribute__((noinline, unused)) static void pack_block(Panels panels, Matrix b, int64_t depth,
                                                         int64_t columns) {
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
static inline Strip pack_tile(float *buffer, Matrix a, int64_t rows, int64_t depth) {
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
static inline void prefetch_tile(Matrix a, int64_t rows, int64_t depth) {
  enum { CACHE_LINE = 64 };
  for (int64_t i = 0; i < rows && a.column_step == dtype_size(a.dtype); i++) {
    for (int64_t at = 0; at < depth * a.column_step; at += CACHE_LINE)
      __builtin_prefetch(matrix_from(a, i, 0).data + at, 0, 2);
  }
}

// Pairs. Their operands lie along k, and are packed as if each word were a float32.

// The even bytes of a column's words come first, and then its odd ones. So do those of a row of a tile.
static inline void widen_int8_block(Panels panels, int64_t words, int64_t columns) {
  for (int64_t j = 0; j < columns; j += LANES) {
    for (int64_t p = 0; p < words; p++) {
      *place_in(panels, words + p, j) = pairs_from_int8(*place_in(panels, p, j), true);
      *place_in(panels, p, j) = pairs_from_int8(*place_in(panels, p, j), false);
    }
  }
}

PORTABLE Floats load_words(Matrix a, int64_t row, int64_t start, int64_t words) {
  const char *first = matrix_from(a, row, start).data;
  return words - start < LANES ? floats_load_some_as(first, TYCHO_FLOAT32, words - start)
                               : floats_load(first);
}

static inline Strip pack_int8_tile(float *buffer, Matrix a, int64_t rows, int64_t words) {
  for (int64_t i = 0; i < rows; i++) {
    UNROLLED for (int64_t odd = 0; odd < 2; odd++) {
      for (int64_t p = 0; p < words; p += LANES)
        floats_store(buffer + i * DEPTH + odd * words + p, pairs_from_int8(load_words(a, i, p, words), odd));
    }
  }
  return (Strip){buffer, rows, DEPTH, 1};
}

// Marks the columns of each panel that hold a tiny bfloat16, and says whether there are any.
static inline bool mark_tiny_columns(Panels panels, int64_t words, int64_t columns) {
  bool has_any = false;
  for (int64_t j = 0; j < columns; j += LANES) {
    FloatsBits tiny = {0};
    for (int64_t p = 0; p < words; p++) tiny |= find_tiny_bfloat16(*place_in(panels, p, j));
    *place_in((Panels){panels.items, false}, MARKS, j) = (Floats)(tiny != 0);
    has_any |= floats_any(tiny != 0);
  }
  return has_any;
}

static inline bool is_marked(const Panel *panel, int64_t columns) {
  FloatsBits marks = {0};
  for (int64_t v = 0; v * LANES < columns; v++) marks |= (FloatsBits)panel->rows[MARKS][v];
  return floats_any((FloatsMask)marks);
}

// Sets a bit of `tiny_rows` for each row that holds one.
static inline Strip pack_bfloat16_tile(float *buffer, unsigned *tiny_rows, Matrix a, int64_t rows,
                                       int64_t words) {
  *tiny_rows = 0;
  for (int64_t i = 0; i < rows; i++) {
    FloatsBits tiny = {0};
    for (int64_t p = 0; p < words; p += LANES) {
      Floats x = load_words(a, i, p, words);
      tiny |= find_tiny_bfloat16(x);
      floats_store(buffer + i * DEPTH + p, x);
    }
    *tiny_rows |= (unsigned)floats_any(tiny != 0) << i;
  }
  return (Strip){buffer, rows, DEPTH, 1};
}

#endif
