// cumsum and cumprod. A row is scanned in order, and the compiler vectorises the loop across rows.
#include "backend/cpu/ops/row_kernels.h"
#include "backend/cpu/simd/vectors.h"

// Defines a scan of elements of `dtype`, whose running totals have the type `Total`. Adding to -0 changes no
// float, not even -0.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and an operator
#define DEFINE_SCAN(name, dtype, Element, Total, nothing, join, stored)                            \
  static void name(const Tile *out, const Tile *x) {                                               \
    Element buffer[LINE_CAPACITY];                                                                 \
    Total totals[GROUP_CAPACITY] = {0};                                                            \
    for (int64_t i = 0; i < tile_rows(x); i++) totals[i] = nothing;                                \
    for (int64_t number = 0; number < x->lines; number++) {                                        \
      for (int64_t start = 0; start < x->line.length; start += LINE_CAPACITY) {                    \
        Run target = row_part(tile_line(out, number), start, LINE_CAPACITY);                       \
        const Element *items =                                                                     \
            line_read(row_part(tile_line(x, number), start, LINE_CAPACITY), dtype, buffer);        \
        Element *results = line_place(target, dtype, buffer);                                      \
        if (x->across) {                                                                           \
          for (int64_t i = 0; i < target.length; i++) totals[i] join items[i];                     \
          for (int64_t i = 0; i < target.length; i++) results[i] = stored((Element)totals[i]);     \
        } else {                                                                                   \
          Total total = totals[number];                                                            \
          for (int64_t i = 0; i < target.length; i++) results[i] = (Element)(total join items[i]); \
          /* A NaN lasts to the end of its row. */                                                 \
          for (int64_t i = 0; isnan((double)total) && i < target.length; i++)                      \
            results[i] = stored(results[i]);                                                       \
          totals[number] = total;                                                                  \
        }                                                                                          \
        line_write(target, dtype, results);                                                        \
      }                                                                                            \
    }                                                                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_SCAN(add_floats, TYCHO_FLOAT32, float, double, -0.0, +=, float_without_payload)
DEFINE_SCAN(multiply_floats, TYCHO_FLOAT32, float, double, 1, *=, float_without_payload)
DEFINE_SCAN(add_doubles, TYCHO_FLOAT64, double, double, -0.0, +=, without_payload)
DEFINE_SCAN(multiply_doubles, TYCHO_FLOAT64, double, double, 1, *=, without_payload)
DEFINE_SCAN(add_integers, x->line.dtype, uint64_t, uint64_t, 0, +=, (uint64_t))
DEFINE_SCAN(multiply_integers, x->line.dtype, uint64_t, uint64_t, 1, *=, (uint64_t))

void SIMD(scan_tile)(const void *context, const Tile *out, const Tile *x) {
  bool multiplies = ((const ScanTask *)context)->multiplies;
  switch (dtype_working(x->line.dtype)) {
    case TYCHO_FLOAT32: (multiplies ? multiply_floats : add_floats)(out, x); break;
    case TYCHO_FLOAT64: (multiplies ? multiply_doubles : add_doubles)(out, x); break;
    default: (multiplies ? multiply_integers : add_integers)(out, x); break;
  }
}
