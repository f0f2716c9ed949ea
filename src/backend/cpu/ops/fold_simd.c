// The reductions of fold.h on vectors of float64, whatever the dtype.
#include "backend/cpu/ops/reduce.h"
#include "backend/cpu/simd/maths.h"

enum { LANES = DOUBLES_LANES, CHAINS = 4 };  // independent sums, which hide the latency of an addition

enum { STEP = CHAINS * LANES };

// A Partial in each lane.
typedef struct Partials {
  Doubles total, pivot, deviations;
  Doubles excess;  // what rounding has added to a total of squares or powers
} Partials;

// What a loop is specialised for. `dtype` is that of the lines as they are read.
typedef struct Fold {
  Reduction reduction;
  Accumulator accumulator;
  tycho_dtype dtype;
  double parameter;
} Fold;

PORTABLE double element_at(Fold fold, const void *line, int64_t i) {
  switch (fold.dtype) {
    case TYCHO_FLOAT64: return ((const double *)line)[i];
    case TYCHO_FLOAT32: return ((const float *)line)[i];
    case TYCHO_FLOAT16: return float16_widen(((const uint16_t *)line)[i]);
    default: return bfloat16_widen(((const uint16_t *)line)[i]);
  }
}

PORTABLE Doubles elements_at(Fold fold, const void *line, int64_t start) {
  const void *first = (const char *)line + start * dtype_size(fold.dtype);
  if (fold.dtype == TYCHO_FLOAT64) return doubles_load(first);
#if VECTOR_BYTES == 64
  if (fold.dtype == TYCHO_FLOAT32) return _mm512_cvtps_pd(_mm256_loadu_ps(first));
  __m128i codes = _mm_loadu_si128(first);
  return _mm512_cvtps_pd(fold.dtype == TYCHO_FLOAT16
                             ? _mm256_cvtph_ps(codes)
                             : (__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(codes), 16));
#elif VECTOR_BYTES == 32
  if (fold.dtype == TYCHO_FLOAT32) return _mm256_cvtps_pd(_mm_loadu_ps(first));
  __m128i codes = _mm_loadl_epi64(first);
  return _mm256_cvtps_pd(fold.dtype == TYCHO_FLOAT16
                             ? _mm_cvtph_ps(codes)
                             : (__m128)_mm_unpacklo_epi16(_mm_setzero_si128(), codes));
#else
  return (Doubles){element_at(fold, first, 0), element_at(fold, first, 1)};
#endif
}

// Past the end of the line its last element repeats.
PORTABLE Doubles elements_before(Fold fold, const void *line, int64_t start, int64_t end) {
  if (start + LANES <= end) return elements_at(fold, line, start);
  Doubles x = {0};
#pragma GCC unroll 8
  for (int i = 0; i < LANES; i++) x[i] = element_at(fold, line, least_of(start + i, end - 1));
  return x;
}

PORTABLE Doubles terms_of(Fold fold, Doubles x) {
#define MAGNITUDE(x) doubles_fabs(x)
#define NONZERO(x) doubles_select((x) != 0, doubles_splat(1), (Doubles){0})
#define TERMS(name, accumulator, term, result) \
  if (fold.reduction == REDUCE_##name) return term;
  FOR_EACH_FOLD(TERMS)
  return x;
}

// fold_weight. Beside the pivot's weight of 1 nothing below exp(-700) counts, and an underflow would be slow.
PORTABLE Doubles weights_of(Fold fold, Doubles terms, Doubles pivot) {
  Doubles ratio = terms / pivot, weights = ratio * ratio, shifted = terms - pivot;
  if (fold.accumulator == ACCUMULATE_EXPONENTIALS)
    weights = doubles_exp(doubles_select(shifted < -700, doubles_splat(-700), shifted));
  if (fold.accumulator == ACCUMULATE_POWERS) weights = doubles_pow(ratio, doubles_splat(fold.parameter));
  return doubles_select(terms == pivot, doubles_splat(1), weights);
}

// Kahan's compensated sum. The roundings of many similar weights would add up, and the root of a norm whose
// order is below 1 magnifies them. No weight is infinite.
PORTABLE void add_weights(Partials *partials, Doubles weights) {
  Doubles addend = weights - partials->excess, total = partials->total + addend;
  partials->excess = (total - partials->total) - addend;
  partials->total = total;
}

// fold_step, with the deviations.
PORTABLE void add_elements(Fold fold, Partials *partials, Doubles x) {
  Doubles terms = terms_of(fold, x), deviations = terms - partials->pivot;
  switch (fold.accumulator) {
    case ACCUMULATE_ADD: partials->total += terms; break;
    case ACCUMULATE_MULTIPLY: partials->total *= terms; break;
    case ACCUMULATE_LARGEST:
      partials->total =
          doubles_select((terms > partials->total) | ~(terms <= HUGE_VAL), terms, partials->total);
      break;
    case ACCUMULATE_MOMENTS:
      partials->total = doubles_multiply_add(deviations, deviations, partials->total);
      partials->deviations += deviations;
      break;
    case ACCUMULATE_EXPONENTIALS: partials->total += weights_of(fold, terms, partials->pivot); break;
    default: add_weights(partials, weights_of(fold, terms, partials->pivot)); break;
  }
}

// Passes over NaN, which spoils the total anyway.
PORTABLE void raise_pivot(Fold fold, Partials *partials, Doubles x) {
  Doubles terms = terms_of(fold, x);
  partials->pivot = doubles_select(terms > partials->pivot, terms, partials->pivot);
}

// Of no terms yet. `first` are the first elements to come.
PORTABLE Partials partials_before(Fold fold, Doubles first) {
  Partial nothing = partial_of_nothing(fold.accumulator);
  Doubles pivot =
      fold.accumulator == ACCUMULATE_MOMENTS ? terms_of(fold, first) : doubles_splat(nothing.pivot);
  return (Partials){doubles_splat(nothing.total), pivot, {0}, {0}};
}

PORTABLE Doubles largest_term(Fold fold, const void *line, int64_t length, Partials start) {
  Partials chains[CHAINS] = {start, start, start, start};
  int64_t i = 0;
  for (; i + STEP <= length; i += STEP) {
#pragma GCC unroll 4
    for (int64_t c = 0; c < CHAINS; c++)
      raise_pivot(fold, &chains[c], elements_at(fold, line, i + c * LANES));
  }
  for (; i < length; i += LANES) raise_pivot(fold, &chains[0], elements_before(fold, line, i, length));
  double largest = -HUGE_VAL;
#pragma GCC unroll 4
  for (int c = 0; c < CHAINS; c++)
    start.pivot = doubles_select(chains[c].pivot > start.pivot, chains[c].pivot, start.pivot);
  for (int lane = 0; lane < LANES; lane++)
    largest = start.pivot[lane] > largest ? start.pivot[lane] : largest;
  return doubles_splat(largest);
}

// Partials that share their pivot merge by the operation that made their totals.
PORTABLE void join_lanes(Fold fold, Partials *partials, Partials other) {
  partials->deviations += other.deviations;
  add_elements(
      (Fold){REDUCE_SUM, is_plain(fold.accumulator) ? fold.accumulator : ACCUMULATE_ADD, fold.dtype, 0},
      partials, other.total);
}

PORTABLE Partial fold_line(Fold fold, const void *line, int64_t length) {
  Partials start = partials_before(fold, doubles_splat(element_at(fold, line, 0)));
  if (follows_largest(fold.accumulator)) start.pivot = largest_term(fold, line, length, start);
  Partials chains[CHAINS] = {start, start, start, start};
  int64_t i = 0;
  for (; i + STEP <= length; i += STEP) {
#pragma GCC unroll 4
    for (int64_t c = 0; c < CHAINS; c++)
      add_elements(fold, &chains[c], elements_at(fold, line, i + c * LANES));
  }
  for (; i + LANES <= length; i += LANES) add_elements(fold, &chains[0], elements_at(fold, line, i));
  if (i < length) {
    Partials rest = start;
    add_elements(fold, &rest, elements_before(fold, line, i, length));
    static const double LANE_NUMBERS[] = {0, 1, 2, 3, 4, 5, 6, 7};
    DoublesMask present = doubles_load(LANE_NUMBERS) < (double)(length - i);
    rest.total = doubles_select(present, rest.total, start.total);
    rest.deviations = doubles_select(present, rest.deviations, start.deviations);
    join_lanes(fold, &chains[1], rest);
  }
  join_lanes(fold, &chains[0], chains[1]);
  join_lanes(fold, &chains[2], chains[3]);
  join_lanes(fold, &chains[0], chains[2]);
  Partials all = start;
#pragma GCC unroll 8
  for (int lane = 0; lane < LANES; lane++) {
    Partials one = {
        doubles_splat(chains[0].total[lane]), start.pivot, doubles_splat(chains[0].deviations[lane]), {0}};
    join_lanes(fold, &all, one);
  }
  return (Partial){all.total[0], start.pivot[0], (double)length, all.deviations[0]};
}

PORTABLE void take_elements(Fold fold, bool for_pivots, Partials *partials, Doubles x) {
  if (for_pivots) {
    raise_pivot(fold, partials, x);
  } else {
    add_elements(fold, partials, x);
  }
}

// One pass over the lines of a tile across rows, which finds the pivots or else adds.
PORTABLE void sweep_across(Fold fold, Partials *columns, const Tile *tile, bool for_pivots, double *buffer) {
  int64_t width = tile->line.length;
  for (int64_t number = 0; number < tile->lines; number++) {
    const void *line = line_read(tile_line(tile, number), fold.dtype, buffer);
    Partials *column = columns;
    int64_t i = 0;
#pragma GCC unroll 2
    for (; i + LANES <= width; i += LANES)
      take_elements(fold, for_pivots, column++, elements_at(fold, line, i));
    if (i < width) take_elements(fold, for_pivots, column, elements_before(fold, line, i, width));
  }
}

PORTABLE void fold_as(Fold fold, ReduceState *states, const Tile *tile, double *buffer, Partials *columns) {
  int64_t length = tile->line.length;
  if (!tile->across) {
    for (int64_t row = 0; row < tile->lines; row++)
      states[row].partial = fold_line(fold, line_read(tile_line(tile, row), fold.dtype, buffer), length);
    return;
  }
  const void *first = line_read(tile->line, fold.dtype, buffer);
  for (int64_t i = 0; i < length; i += LANES)
    columns[i / LANES] = partials_before(fold, elements_before(fold, first, i, length));
  if (follows_largest(fold.accumulator)) sweep_across(fold, columns, tile, true, buffer);
  sweep_across(fold, columns, tile, false, buffer);
  for (size_t i = 0; i < (size_t)length; i++) {
    const Partials *column = &columns[i / LANES];
    size_t lane = i % LANES;
    states[i].partial =
        (Partial){column->total[lane], column->pivot[lane], (double)tile->lines, column->deviations[lane]};
  }
}

// Lines of other dtypes are first converted to float32. That would double the time of a mere sum of halves.
PORTABLE void fold_any(Reduction reduction, ReduceState *states, const Tile *tile, double parameter) {
  double buffer[LINE_CAPACITY];
  Partials columns[GROUP_CAPACITY / LANES];
  Accumulator accumulator = fold_accumulator(reduction);
  bool reads_halves =
      VECTOR_BYTES > 16 && (accumulator == ACCUMULATE_ADD || accumulator == ACCUMULATE_MOMENTS);
#define FOLD_AS(dtype) \
  fold_as((Fold){reduction, accumulator, dtype, parameter}, states, tile, buffer, columns)
  if (tile->line.dtype == TYCHO_FLOAT64) {
    FOLD_AS(TYCHO_FLOAT64);
  } else if (reads_halves && tile->line.dtype == TYCHO_FLOAT16) {
    FOLD_AS(TYCHO_FLOAT16);
  } else if (reads_halves && tile->line.dtype == TYCHO_BFLOAT16) {
    FOLD_AS(TYCHO_BFLOAT16);
  } else {
    FOLD_AS(TYCHO_FLOAT32);
  }
}

// A function for each reduction keeps the compiler quick.
#define DEFINE_FOLD(name, ...)                                                       \
  static void fold_##name(ReduceState *states, const Tile *tile, double parameter) { \
    fold_any(REDUCE_##name, states, tile, parameter);                                \
  }
FOR_EACH_FOLD(DEFINE_FOLD)

void SIMD(fold_tile)(ReduceState *states, const Tile *tile, Reduction reduction, double parameter) {
#define ENTRY(name, ...) fold_##name,
  static void (*const FOLDS[])(ReduceState *, const Tile *, double) = {FOR_EACH_FOLD(ENTRY)};
  FOLDS[reduction](states, tile, parameter);
}
