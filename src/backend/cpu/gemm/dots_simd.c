// Dot products, a panel of b at a time.
//
// A range of b is divided into as many parts as a tile has rows of b, and each tile takes the next row of
// every part. Memory is then read in a few long sequential streams, which is up to twice as fast as reading
// neighbouring rows side by side.
//
// A sum has one quad of a vector, whose lanes are its four *chains*. They are added up at the end of each
// block of k. packed_simd.c can add in the same order at little cost, and that makes products
// batch-invariant.
#include "backend/cpu/gemm/dots.h"
#include "backend/cpu/gemm/packing.h"

enum {
  QUADS = LANES / QUAD,
  VECTORS = QUADS == 1 ? 4 : 2,  // of a tile, which come in pairs
  COLUMNS = VECTORS * QUADS,
  MOST_ROWS = QUADS == 4 ? 8 : 4,
  QUAD_BYTES = 16,
  BYTES_AHEAD = 1024,  // of a prefetch
};

typedef struct DotsTile {
  const char *a[MOST_ROWS];  // rows past the last repeat it
  const char *b[COLUMNS];
  int64_t ahead;  // so many bytes after each row of b lies one to prefetch
} DotsTile;

// Of a block of k.
typedef struct Sums {
  Floats chains[MOST_ROWS][VECTORS];
  FloatsBits tiny[VECTORS];  // see find_tiny_bfloat16
} Sums;

// Sums stay in registers only if no function gets their address, and no assignment takes them whole.
PORTABLE void copy_sums(int rows, Sums *target, const Sums *source) {
  UNROLLED for (int v = 0; v < VECTORS; v++) {
    target->tiny[v] = source->tiny[v];
    UNROLLED for (int i = 0; i < rows; i++) target->chains[i][v] = source->chains[i][v];
  }
}

static const Sums ZEROS;

// Adds the products with one quad of each row of b, from the element `p` on. The first three arguments must
// be constants.
PORTABLE void add_quads(tycho_dtype dtype, Arithmetic arithmetic, int rows, Sums *sums, const DotsTile *tile,
                        int64_t p) {
  int64_t halves = dtype == TYCHO_FLOAT32 ? 1 : 2;
  Floats words[VECTORS];
  UNROLLED for (int64_t v = 0; v < VECTORS; v++) {
    words[v] = load_quads(tile->b + v * QUADS, 1, p * dtype_size(dtype));
    if (arithmetic == ARITHMETIC_BFLOAT16) sums->tiny[v] |= find_tiny_bfloat16(words[v]);
  }
  UNROLLED for (int64_t half = 0; half < halves; half++) {
    UNROLLED for (int i = 0; i < rows; i++) {
      Floats x = splat_quad(tile->a[i] + (p + half * QUAD) * (int64_t)sizeof(float));
      UNROLLED for (int v = 0; v < VECTORS; v++) sums->chains[i][v] =
          words_multiply_add(arithmetic, x, floats_from_quads(words[v], dtype, half), sums->chains[i][v]);
    }
  }
}

// The same for the last elements of the rows, which fill no quad. Their padding multiplies to -0, which
// changes no sum.
__attribute__((noinline)) static void add_ends(Arithmetic arithmetic, Sums *sums, const Dots *dots,
                                               const DotsTile *tile, int64_t start) {
  int64_t size = dtype_size(dots->b_dtype), count = dots->k - start;
  uint32_t a[MOST_ROWS][2 * QUAD];
  char b[COLUMNS][QUAD_BYTES] = {0};
  DotsTile ends;
  for (int i = 0; i < MOST_ROWS; i++) {
    for (int p = 0; p < 2 * QUAD; p++) a[i][p] = dots->uses_bf16 ? 0x80008000 : 0x80000000;
    ends.a[i] = memcpy(a[i], tile->a[i] + start * (int64_t)sizeof(float), (size_t)count * sizeof(float));
  }
  for (int j = 0; j < COLUMNS; j++)
    ends.b[j] = memcpy(b[j], tile->b[j] + start * size, (size_t)(count * size));
  WITH_FLOAT_DTYPE(dots->b_dtype, add_quads, HAS_EXTENSIONS ? arithmetic : ARITHMETIC_FLOATS, MOST_ROWS, sums,
                   &ends, 0);
}

// The rows take turns, so that each line of the cache is asked for once.
PORTABLE void prefetch_ahead(tycho_dtype dtype, const DotsTile *tile, int64_t p) {
  int64_t offset = p * dtype_size(dtype);
  UNROLLED for (size_t j = 0; j < COLUMNS; j += QUAD)
      __builtin_prefetch(tile->b[j + (size_t)offset / QUAD_BYTES % QUAD] + offset + tile->ahead, 0, 2);
}

PORTABLE void sum_block(tycho_dtype dtype, Arithmetic arithmetic, int rows, Sums *sums, const Dots *dots,
                        const DotsTile *tile, int64_t p, int64_t end) {
  int64_t size = dtype_size(dtype), step = QUAD_BYTES / size;
  copy_sums(rows, sums, &ZEROS);
  int64_t whole = end - (end - p) % step;
  for (; p < whole; p += step) {
    prefetch_ahead(dtype, tile, p);
    add_quads(dtype, arithmetic, rows, sums, tile, p);
  }
  if (p == end) return;
  Sums copy = ZEROS;
  copy_sums(rows, &copy, sums);
  add_ends(arithmetic, &copy, dots, tile, p);
  copy_sums(rows, sums, &copy);
}

// All lanes of a quad become what any of them has.
PORTABLE FloatsBits across_quads(FloatsBits bits) {
  RETURN_BY_LANES(FloatsBits, bits[i] | bits[i ^ 1] | bits[i ^ 2] | bits[i ^ 3]);
}

// As in packed_simd.c, a row or a column with a tiny bfloat16 in this block is summed without the BF16
// instruction.
__attribute__((noinline)) static void redo_tiny(Sums *sums, int rows, const Dots *dots, const DotsTile *tile,
                                                int64_t start, int64_t end) {
  FloatsBits any = {0}, in_rows[MOST_ROWS] = {0};
  for (int i = 0; i < rows; i++) {
    for (int64_t p = start; p < end; p += LANES)
      any |= in_rows[i] |= find_tiny_bfloat16(
          load_words((Matrix){(char *)tile->a[i], .column_step = sizeof(float)}, 0, p, end));
  }
  for (int v = 0; v < VECTORS; v++) any |= sums->tiny[v];
  if (!floats_any(any != 0)) return;
  Sums widened;
  sum_block(TYCHO_FLOAT32, ARITHMETIC_WIDENED, MOST_ROWS, &widened, dots, tile, start, end);
  for (int i = 0; i < rows; i++) {
    for (int v = 0; v < VECTORS; v++) {
      FloatsMask is_tiny = across_quads(sums->tiny[v] | (uint32_t)floats_any(in_rows[i] != 0)) != 0;
      sums->chains[i][v] = floats_select(is_tiny, widened.chains[i][v], sums->chains[i][v]);
    }
  }
}

// Lanes 0 and 1 of each quad become the totals of that quad of `x` and of `y`, as (0 + 2) + (1 + 3).
PORTABLE Floats add_chains(Floats x, Floats y) {
  Floats halves = interleave(x, y, false) + interleave(x, y, true), swapped = {0};
  UNROLLED for (int i = 0; i < LANES; i++) swapped[i] = halves[i ^ 2];
  return halves + swapped;
}

typedef Floats Totals[MOST_ROWS][VECTORS / 2];

PORTABLE void multiply_rows(tycho_dtype dtype, Arithmetic arithmetic, int rows, Totals totals,
                            const Dots *dots, const DotsTile *tile, int64_t depth) {
  ROLLED for (int64_t start = 0; start < dots->k; start += depth) {
    int64_t end = least_of(start + depth, dots->k);
    Sums sums, copy;
    sum_block(dtype, arithmetic, rows, &sums, dots, tile, start, end);
    if (arithmetic == ARITHMETIC_BFLOAT16) {
      copy_sums(rows, &copy, &sums);
      redo_tiny(&copy, rows, dots, tile, start, end);
      copy_sums(rows, &sums, &copy);
    }
    UNROLLED for (int i = 0; i < rows; i++) {
      UNROLLED for (int64_t v = 0; v < VECTORS / 2; v++) {
        Floats terms = add_chains(sums.chains[i][2 * v], sums.chains[i][2 * v + 1]) * dots->alpha;
        totals[i][v] = start ? totals[i][v] + terms : terms;
      }
    }
  }
}

PORTABLE void multiply_as(tycho_dtype dtype, Arithmetic arithmetic, int64_t rows, Totals totals,
                          const Dots *dots, const DotsTile *tile, int64_t depth) {
  if (rows == 1) multiply_rows(dtype, arithmetic, 1, totals, dots, tile, depth);
  if (rows == 2) multiply_rows(dtype, arithmetic, 2, totals, dots, tile, depth);
  if (rows == 3 || rows == 4) multiply_rows(dtype, arithmetic, 4, totals, dots, tile, depth);
  if (rows > 4 && MOST_ROWS > 4) multiply_rows(dtype, arithmetic, MOST_ROWS, totals, dots, tile, depth);
}

// Inlined, it would lose registers to its caller.
__attribute__((noinline)) static void multiply_tile(int64_t rows, Totals totals, const Dots *dots,
                                                    const DotsTile *tile, int64_t depth) {
  if (HAS_EXTENSIONS && dots->uses_bf16) {
    multiply_as(TYCHO_FLOAT32, ARITHMETIC_BFLOAT16, rows, totals, dots, tile, depth);
  } else {
    WITH_FLOAT_DTYPE(dots->b_dtype, multiply_as, ARITHMETIC_FLOATS, rows, totals, dots, tile, depth);
  }
}

void SIMD(dots_panels)(const void *context, int64_t begin, int64_t end) {
  const Dots dots = *(const Dots *)context;
  int64_t size = dtype_size(dots.b_dtype), row_bytes = dots.k * size, depth = block_depth(dots.k, DEPTH);
  int64_t first = begin * DOTS_PANEL, stop = least_of(end * DOTS_PANEL, dots.n),
          spacing = pieces_of(stop - first, COLUMNS);
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): k is not 0
  DotsTile tile = {.ahead = row_bytes > BYTES_AHEAD ? BYTES_AHEAD : BYTES_AHEAD / row_bytes * dots.b_pitch};
  for (int64_t column = first; column < first + spacing; column++) {
    for (int64_t j = 0; j < COLUMNS; j++)
      tile.b[j] = dots.b + least_of(column + j * spacing, stop - 1) * dots.b_pitch;
    for (int64_t row = 0; row < dots.m; row += MOST_ROWS) {
      int64_t rows = least_of(MOST_ROWS, dots.m - row);
      for (int64_t i = 0; i < MOST_ROWS; i++)
        tile.a[i] = dots.a + (row + least_of(i, rows - 1)) * dots.a_pitch;
      Totals totals;
      multiply_tile(rows, totals, &dots, &tile, depth);
      for (int64_t i = 0; i < rows; i++) {
        float *out = dots.out + (row + i) * dots.out_pitch;
        UNROLLED for (int64_t j = 0; j < COLUMNS; j++) {
          if (column + j * spacing < stop)
            out[(column + j * spacing) * dots.out_step] =
                totals[i][j / QUADS / 2][j % QUADS * QUAD + j / QUADS % 2];
        }
      }
    }
  }
}
