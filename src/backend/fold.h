// The reductions of floats, as both backends compute them. Each maps an element to a term, accumulates the
// terms, and makes its result from what was accumulated. A backend deals the elements out among partial
// results in any way, and merges those.
#ifndef TYCHO_BACKEND_FOLD_H
#define TYCHO_BACKEND_FOLD_H

#include <math.h>
#include <stdbool.h>

#include "base/portable.h"

// X(constant, accumulator, term, result). A term is an expression of the element `x`, which is a double, or
// on the CPU a vector of them. A result is an expression of the Partial `p` and of the task's `parameter`.
#define FOR_EACH_FOLD(X)                                                         \
  X(SUM, ADD, x, p.total)                                                        \
  X(MEAN, ADD, x, p.total / p.count)                                             \
  X(PROD, MULTIPLY, x, p.total)                                                  \
  X(VAR, MOMENTS, x, partial_variance(p, parameter))                             \
  X(STD, MOMENTS, x, sqrt(partial_variance(p, parameter)))                       \
  X(LOGSUMEXP, EXPONENTIALS, x, p.pivot + log(p.total))                          \
  X(NORM_0, ADD, NONZERO(x), p.total)                                            \
  X(NORM_1, ADD, MAGNITUDE(x), p.total)                                          \
  X(NORM_2, ADD, (x * x), sqrt(p.total))                                         \
  X(NORM_2_SCALED, SQUARES, MAGNITUDE(x), p.pivot *sqrt(p.total))                \
  X(NORM_POSITIVE, POWERS, MAGNITUDE(x), p.pivot *pow(p.total, 1 / parameter))   \
  X(NORM_NEGATIVE, POWERS, -MAGNITUDE(x), -p.pivot *pow(p.total, 1 / parameter)) \
  X(NORM_MAX, LARGEST, MAGNITUDE(x), p.total)                                    \
  X(NORM_MIN, LARGEST, -MAGNITUDE(x), -p.total)

typedef enum Reduction {
#define CONSTANT(name, accumulator, term, result) REDUCE_##name,
  FOR_EACH_FOLD(CONSTANT)
#undef CONSTANT
  // These work on an element's bits, and so take every dtype. Sums, means and products take integers too.
  REDUCE_MAX,
  REDUCE_MIN,
  REDUCE_ARGMAX,
  REDUCE_ARGMIN,
  REDUCE_COUNT_NONZERO,
  REDUCE_ANY,
  REDUCE_ALL,
} Reduction;

// What the `total` of a Partial is.
typedef enum Accumulator {
  ACCUMULATE_ADD,
  ACCUMULATE_MULTIPLY,
  ACCUMULATE_LARGEST,  // or NaN
  // The sum of (term - pivot)^2. The pivot is a term or near the mean, so a large mean cancels no digits.
  ACCUMULATE_MOMENTS,
  // In the rest the pivot is the largest term so far, so that nothing overflows, as in an online softmax.
  ACCUMULATE_EXPONENTIALS,  // the sum of exp(term - pivot)
  ACCUMULATE_SQUARES,       // the sum of (term / pivot)^2
  ACCUMULATE_POWERS,        // the sum of (term / pivot)^parameter
} Accumulator;

// What is known of `count` terms.
typedef struct Partial {
  double total, pivot, count;
  double deviations;  // for moments, the sum of (term - pivot)
} Partial;

PORTABLE Accumulator fold_accumulator(Reduction reduction) {
#define ACCUMULATOR(name, accumulator, term, result) \
  if (reduction == REDUCE_##name) return ACCUMULATE_##accumulator;
  FOR_EACH_FOLD(ACCUMULATOR)
#undef ACCUMULATOR
  return ACCUMULATE_ADD;
}

PORTABLE double fold_term(Reduction reduction, double x) {
#define MAGNITUDE(x) fabs(x)
#define NONZERO(x) ((x) != 0 ? 1.0 : 0.0)
#define TERM(name, accumulator, term, result) \
  if (reduction == REDUCE_##name) return term;
  FOR_EACH_FOLD(TERM)
#undef TERM
#undef NONZERO
#undef MAGNITUDE
  return x;
}

// Whether the total alone says all.
PORTABLE_CONSTEXPR bool is_plain(Accumulator accumulator) {
  return accumulator < ACCUMULATE_MOMENTS;
}

PORTABLE_CONSTEXPR bool follows_largest(Accumulator accumulator) {
  return accumulator >= ACCUMULATE_EXPONENTIALS;
}

PORTABLE Partial partial_of_nothing(Accumulator accumulator) {
  double total = accumulator == ACCUMULATE_MULTIPLY ? 1 : accumulator == ACCUMULATE_LARGEST ? -HUGE_VAL : 0;
  Partial partial = {total, follows_largest(accumulator) ? -HUGE_VAL : 0, 0, 0};
  return partial;
}

// For an accumulator that follows the largest term. The pivot itself weighs 1 even if it is 0 or infinite.
PORTABLE double fold_weight(Accumulator accumulator, double term, double pivot, double parameter) {
  double ratio = term / pivot;
  double weight = accumulator == ACCUMULATE_EXPONENTIALS ? exp(term - pivot)
                  : accumulator == ACCUMULATE_SQUARES    ? ratio * ratio
                                                         : pow(ratio, parameter);
  return term == pivot ? 1 : weight;
}

// The total with one more term.
PORTABLE double fold_step(Accumulator accumulator, double total, double term, double pivot,
                          double parameter) {
  switch (accumulator) {
    case ACCUMULATE_ADD: return total + term;
    case ACCUMULATE_MULTIPLY: return total * term;
    case ACCUMULATE_LARGEST: return ((term > total) | (term != term)) ? term : total;
    case ACCUMULATE_MOMENTS: return total + (term - pivot) * (term - pivot);
    default: return total + fold_weight(accumulator, term, pivot, parameter);
  }
}

// The total, as it would be with a pivot that is no lower.
PORTABLE double total_at_pivot(Accumulator accumulator, Partial p, double pivot, double parameter) {
  if (p.pivot == pivot || p.total == 0) return p.total;
  return p.total * fold_weight(accumulator, p.pivot, pivot, parameter);
}

PORTABLE Partial moments_about(Partial p, double pivot) {
  double shift = p.pivot - pivot, deviations = p.deviations + p.count * shift;
  Partial moved = {p.total + shift * (p.deviations + deviations), pivot, p.count, deviations};
  return moved;
}

PORTABLE Partial partial_merge(Accumulator accumulator, Partial a, Partial b, double parameter) {
  if (a.count == 0) return b;
  if (b.count == 0) return a;
  if (accumulator == ACCUMULATE_MOMENTS) {
    // The pivot need only be near the mean, which spares a division of doubles.
    double mean =
        a.pivot + (a.deviations + moments_about(b, a.pivot).deviations) * (1 / (float)(a.count + b.count));
    a = moments_about(a, mean);
    b = moments_about(b, mean);
    a.total += b.total;
    a.deviations += b.deviations;
  } else if (follows_largest(accumulator)) {
    Partial lower = a.pivot < b.pivot ? a : b, higher = a.pivot < b.pivot ? b : a;
    a.total = higher.total + total_at_pivot(accumulator, lower, higher.pivot, parameter);
    a.pivot = higher.pivot;
  } else {
    a.total = fold_step(accumulator, a.total, b.total, 0, parameter);
  }
  a.count += b.count;
  return a;
}

PORTABLE double partial_variance(Partial p, double correction) {
  if (p.count <= correction) return NAN;
  // Finite terms whose squares overflow have an infinite variance, and an infinite term has none.
  bool overflows = p.total == HUGE_VAL && fabs(p.deviations) < HUGE_VAL;
  return overflows ? p.total : (p.total - p.deviations * (p.deviations / p.count)) / (p.count - correction);
}

PORTABLE double fold_result(Reduction reduction, Partial p, double parameter) {
#define RESULT(name, accumulator, term, result) \
  if (reduction == REDUCE_##name) return result;
  FOR_EACH_FOLD(RESULT)
#undef RESULT
  return NAN;
}

#endif
